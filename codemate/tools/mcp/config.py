"""Checks one MCP server's entry, under the key names that codemate and other tools give it."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from io import StringIO
from itertools import pairwise, starmap
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from codemate.errors import CodemateError
from codemate.workspace.secrets import find_secret, is_secret_variable, register_secret
from codemate.workspace.text import read_text

_VARIABLE = re.compile(r"\$\{(?:(?:env:)?(\w+|/)|input:([\w.-]+))(?::-([^}]*))?\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_PLACE = re.compile(r"[/~.]|[A-Za-z]:\\|\w+://")  # Where a credential is kept.
_WEB_ADDRESS = re.compile(r"https?://[^/\s]", re.IGNORECASE)
_PARAMETER = re.compile(r"[?&]([^=&#]+)=([^&#]*)")
_OPAQUE = re.compile(r"(?<=[/=])(?=[\w%-]*\d)[\w%-]{20,}(?=[/?&#]|$)")
_SHORTEST_SECRET = 8
_EXPECTED = {
    "args": 'a list, such as ["--flag", "value"]',
    "timeout": "a number of seconds",
    "env": "a table of names and values",
    "headers": "a table of names and values",
    "oauth": "a table with client_id, client_secret, scopes, callback_port or redirect_uri",
    "include_tools": "a list of tools' names",
    "exclude_tools": "a list of tools' names",
}


class UnsetVariableError(CodemateError):
    """An entry names a variable that is not set."""


def _expand(value: object, info: ValidationInfo) -> object:
    """Fill in `${NAME}`, `${NAME:-default}` and the variables of VS Code."""
    root: Path = (info.context or {})["root"]
    built_in = {
        "workspaceFolder": str(root),
        "workspaceFolderBasename": root.name,
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }

    def fill(match: re.Match[str]) -> str:
        name, asked, default = match.groups()
        name = name or re.sub(r"\W", "_", asked).upper()  # VS Code would ask the user for it.
        found = built_in.get(name) or os.environ.get(name) or default
        if found is None:
            cause = f"Its {info.field_name} needs {name}, which is not set."
            raise UnsetVariableError(cause, "Export it first.")
        return found

    if isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, str) and "\0" in value:
        raise ValueError("It holds a null character.")
    return _VARIABLE.sub(fill, value) if isinstance(value, str) else value


_Text = Annotated[str, BeforeValidator(_expand)]
_Number = Annotated[float, BeforeValidator(_expand)]  # As text, `true` is no longer a number.
_Words = Annotated[list[_Text], BeforeValidator(lambda v: v.split() if isinstance(v, str) else v)]


def _named(*names: str) -> AliasChoices:
    return AliasChoices(*(name.replace("_", "") for name in names))


class _Table(BaseModel):
    """A table whose keys may be in any case style. Keys that only other tools know are ignored."""

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, table: Any) -> Any:
        return _with_plain_keys(table) if isinstance(table, dict) else table


class OAuthConfig(_Table):
    """How to sign in, for a server that does not let clients register themselves."""

    client_id: _Text = Field("", validation_alias=_named("client_id"))
    client_secret: _Text = Field("", validation_alias=_named("client_secret"), repr=False)
    scopes: _Words | None = Field(None, validation_alias=_named("scopes", "scope"))
    callback_port: int = Field(0, validation_alias=_named("callback_port"), ge=0, lt=65_536)
    redirect_uri: _Text = Field("", validation_alias=_named("redirect_uri"))


class _ServerEntry(_Table):
    """An entry as it is written."""

    command: _Text | list[_Text] = ""
    args: list[_Text] = []
    cwd: _Text = "."
    env: dict[str, _Text] = Field({}, validation_alias=_named("env", "environment"))
    env_file: _Text = Field("", validation_alias=_named("env_file"))
    url: _Text = Field("", validation_alias=_named("http_url", "url", "server_url"))
    type: object = Field("", validation_alias=_named("type", "transport"))
    headers: dict[str, _Text] = {}
    oauth: OAuthConfig | bool = Field(True, validation_alias=_named("oauth", "auth"))
    timeout: _Number | None = Field(
        None, validation_alias=_named("timeout", "tool_timeout_sec"), gt=0, lt=1e9
    )
    include_tools: list[str] = Field(
        ["*"], validation_alias=_named("include_tools", "enabled_tools")
    )
    exclude_tools: list[str] = Field([], validation_alias=_named("exclude_tools", "disabled_tools"))


@dataclass(frozen=True)
class ServerConfig:
    """A program to start (`command`, with its arguments) or a `url` to reach."""

    folder: Path
    timeout: float
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    transport: Literal["stdio", "http", "sse"] = "stdio"
    oauth: OAuthConfig | None = None  # None when the entry carries credentials, or turns it off.
    include_tools: tuple[str, ...] = ("*",)
    exclude_tools: tuple[str, ...] = ()

    def offers(self, tool: str) -> bool:
        included = any(fnmatchcase(tool, pattern) for pattern in self.include_tools)
        return included and not any(fnmatchcase(tool, pattern) for pattern in self.exclude_tools)


def parse_server(entry: object, root: Path, timeout: float) -> ServerConfig | None:
    """None for a server that is switched off."""
    if not isinstance(entry, dict):
        raise CodemateError("Its entry is not a table.", "Give it a `command` or a `url`.")
    entry = _with_plain_keys(entry)
    if str(entry.get("disabled")).lower() == "true" or str(entry.get("enabled")).lower() == "false":
        return None
    if isinstance(entry.get("tools"), list):  # Copilot's name; Codex keeps a table under it.
        entry = {"includetools": entry["tools"]} | entry
    if isinstance(entry.get("auth"), str):  # Some tools only name the method there.
        del entry["auth"]
    checked = _check(entry, root)
    common: dict[str, Any] = {
        "folder": root / os.path.expanduser(checked.cwd),
        "timeout": checked.timeout or timeout,
        "include_tools": tuple(checked.include_tools),
        "exclude_tools": tuple(checked.exclude_tools),
    }
    if not checked.url:
        env, command = _env(checked, root), _command(checked, root)
        _register_secrets([*env.items(), *_options(command)])
        return ServerConfig(command=command, env=env, **common)
    secret = checked.oauth.client_secret if isinstance(checked.oauth, OAuthConfig) else ""
    _register_secrets([*checked.headers.items(), ("client_secret", secret), ("url", checked.url)])
    if not _WEB_ADDRESS.match(checked.url):
        raise CodemateError("Its url is not a web address.", "Start it with http or https.")
    return ServerConfig(
        url=checked.url.strip(),
        headers=_headers(checked),
        transport="sse" if str(checked.type).lower() == "sse" else "http",
        oauth=_oauth(checked),
        **common,
    )


def written_secrets(entry: Mapping[str, object]) -> list[str]:
    """The names of the credentials that stand in `entry` itself, and in no variable."""
    tables = (table for table in entry.values() if isinstance(table, dict))
    pairs = [(name, str(value)) for table in tables for name, value in table.items()]
    pairs += _PARAMETER.findall(str(entry.get("url", "")))
    names = [name for name, value in pairs if "${" not in value and _secret_in(name, value)]
    return names or list(filter(None, [find_secret(json.dumps(entry, default=str))]))


def oauth_address(entry: object, root: Path) -> tuple[str, OAuthConfig] | None:
    """Where an entry signs in, even if it is switched off or its other variables are not set."""
    needed = ("url", "httpurl", "serverurl", "oauth", "auth")
    plain = _with_plain_keys(entry) if isinstance(entry, dict) else {}
    with suppress(CodemateError):
        config = parse_server({key: plain[key] for key in needed if key in plain}, root, 1)
        return (config.url, config.oauth) if config and config.oauth else None
    return None


def _register_secrets(pairs: Iterable[tuple[str, str]]) -> None:
    """An error may repeat them, and the log and the model get the error."""
    for name, value in pairs:
        secrets = [_secret_in(name, value)]
        if _WEB_ADDRESS.match(address := value.strip()):
            # Many hosted servers take a key as a part of the address that has no name.
            secrets += [
                *starmap(_secret_in, _PARAMETER.findall(address)),
                *_OPAQUE.findall(address),
            ]
        for secret in filter(None, secrets):
            register_secret(secret)


def _options(command: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each argument's name and value, from `--name value`, `--name=value` or `"Name: value"`."""
    for before, word in pairwise(command):
        if named := re.fullmatch(r"([\w-]+)(?:=|:(?!//))(.+)", word):
            yield named[1], named[2]
        elif not word.startswith("-"):
            yield before if before.startswith("-") and "=" not in before else "", word


def _secret_in(name: str, value: str) -> str:
    """The value without a scheme such as "Bearer", if its name says that it is a credential."""
    variable = name.upper().replace("-", "_")
    is_named = is_secret_variable(variable) or variable.endswith(("AUTH", "AUTHORIZATION"))
    word = value.strip().rpartition(" ")[2]
    return word if is_named and len(word) >= _SHORTEST_SECRET and not _PLACE.match(word) else ""


def _check(entry: dict[str, Any], root: Path) -> _ServerEntry:
    try:
        return _ServerEntry.model_validate(entry, context={"root": root})
    except ValidationError as error:
        written = error.errors()[0]["loc"][0]
    key = next(
        name
        for name, declared in _ServerEntry.model_fields.items()
        if written in getattr(declared.validation_alias, "choices", [name])
    )
    # Not pydantic's own text, which would quote a secret.
    expected = _EXPECTED.get(key, "text in quotes")
    raise CodemateError(f"Its `{key}` cannot be used.", f"Make it {expected}.")


def _with_plain_keys(table: Mapping[str, object]) -> dict[str, Any]:
    plain = {re.sub(r"[_-]", "", key).lower(): value for key, value in table.items()}
    return {key: value for key, value in plain.items() if value is not None}


def _command(entry: _ServerEntry, root: Path) -> tuple[str, ...]:
    words = entry.command if isinstance(entry.command, list) else [entry.command]
    if len(words) == 1 and not (shutil.which(words[0]) or os.path.exists(root / words[0])):
        words = _split(words[0])
    if not words or not words[0]:
        raise CodemateError("It has neither a command nor a url.", "Give it one of them.")
    return (os.path.expanduser(words[0]), *words[1:], *entry.args)


def _split(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.name == "nt":
        lexer.escape = ""  # A backslash is part of a path.
    try:
        return list(lexer)
    except ValueError as error:
        raise CodemateError(f"Its command cannot be read: {error}.", "Use `args`.") from error


def _env(entry: _ServerEntry, root: Path) -> dict[str, str]:
    if not entry.env_file:
        return entry.env
    from dotenv import dotenv_values

    values = dotenv_values(stream=StringIO(read_text(root / os.path.expanduser(entry.env_file))))
    return {name: value for name, value in values.items() if value is not None} | entry.env


def _headers(entry: _ServerEntry) -> dict[str, str]:
    headers = {name.strip(): value.strip() for name, value in entry.headers.items()}
    for name, value in headers.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise CodemateError(f"Its header {name} is not one line of ASCII.", "Copy it again.")
    return headers


def _oauth(entry: _ServerEntry) -> OAuthConfig | None:
    has_password = "@" in entry.url.split("/")[2]
    has_token = any(name.strip().lower() == "authorization" for name in entry.headers)
    if has_password or has_token or entry.oauth is False:
        return None
    return OAuthConfig.model_construct() if entry.oauth is True else entry.oauth
