"""Masks credentials, and recognises the files that usually hold them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path, PurePath

from codemate.workspace import placeholders
from codemate.workspace.assignments import assigned_credentials, is_configuration
from codemate.workspace.credentials import (
    Credential,
    is_key_file,
    is_random,
    is_stock_password,
    shaped_credentials,
)
from codemate.workspace.patches import patches
from codemate.workspace.placeholders import PLACEHOLDER, unmask
from codemate.workspace.quoting import quoting_at
from codemate.workspace.text import SENTENCE

REDACTED = "[redacted]"

_SECRET_FILES = re.compile(
    r"""(?:^|/)(?:
        \.env(?:[._-][^/]*)? | [^/]+\.env | \.envrc | \.dev\.vars | [._]netrc | \.npmrc | \.pypirc
      | \.pgpass | \.my\.cnf | \.s3cfg | \.vault-token | \.htpasswd | \.git-credentials
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][\w-]+)? | deploy[-_]key | kubeconfig
      | [^/]*\.(?:pem|key|ppk|p12|pfx|jks|keystore|kdbx|tfvars(?:\.json)?|tfstate(?:\.\d+)?)
      | \.?(?:secrets?|credentials?)\.(?:json|ya?ml|toml|ini|txt)
      | (?:service[-_]account|client_secret)[^/]*\.json | codemate/keys\.toml | mcp-tokens\.toml
      | \.aws/credentials | \.docker/config\.json | \.kube/config | gh/hosts\.yml | \.ssh/.*
    )(?:\.(?:bak|backup|old|orig|save)|~)?$""",
    re.VERBOSE | re.IGNORECASE,
)
_TEMPLATE = re.compile(r"(?:[._-](?:example|sample|template|dist)|\.pub)$", re.IGNORECASE)
_OPENING_BYTES = 8_000
_WORD_OR_PATH = re.compile(r"[A-Za-z_-]{,19}|[a-z_-]+|\d+|(?:[/~]|[A-Z]:\\)[\w./\\ -]*")
_SECRET_VARIABLE = re.compile(r"API_?KEY|ACCESS_KEY|SECRET|TOKEN$|PASSWORD", re.IGNORECASE)
_NAMED = re.compile(
    r"""^[ \t"-]*+ (?= ([A-Za-z][\w.-]{5,60}+) "?[ \t]*[:=] )
      | (?i:user|name|db|database|host|image) "?[ \t]*+ [:=>] [ \t"']*+
        ([a-z][\w.-]{5,60}+) (?![^\s"',:<])
    """,
    re.VERBOSE | re.MULTILINE | re.ASCII,
)

# A sentence that gives a credential's value, such as "the db password is hunter2".
_STATED = r"""
    (?: (?P<password> pass(?:word|wd|phrase|code) | pwd | (?<![a-z])(?:pw|(?-i:PIN)) | _pass(?==)
                    | 密码|密碼|口令|パスワード|暗証番号 )
      | secret(?:[ _-]?(?:access[ _-]?)?key)? | token
      | (?:\bthe\ |\bmy\ |(?<=[^\0-~]))key(?=\W+(?:is\ )?[a-z\d]{20})
      | (?:api|access|account|private|license|signing|encryption)[ _-]?key
      | [密秘]钥|令牌|トークン|シークレット|秘密鍵|(?:API\ ?|アクセス|ライセンス)キー )
    (?:\s+(?:for|of|to|on|in)(?:\s+[\w.-]+){1,4}?)?
    ["'`]? \s*
    (?P<link> (?:is|was|has\ been)\ (?:changed|set|reset)\ to | is\ now | is\b\s*:? | 's | [:=]
            | (?:[改换设][成为]|是|为)了? | [はを] | \s )
    \s* ["'`「“]? (?P<value> (?<=「)[^」\s]{4,} | [!#-&(-+\--_a-~]{4,} )
"""
# A password that its place gives away: after a user's name, in a command, before "is the password".
_PLACED = r"""
    \b(?:log\ ?in|sign\ in|credentials?|creds)\b [^.\n]{0,20}? \s [\w.@-]+ (?::|\ /\ )
        (?=\S*[a-z])(?=\S*\d) [^\s/$<{]{6,} (?!\S)
  | \bcurl\b [^\n]{0,200}? \s(?:-u|--user)\ ["']?[\w.@-]+: [^\s$<{]{4,}
  | \b(?:mysql\w*|mariadb)\b [^\n]{0,200}? \s(?-i:-p) ["']?[^\s$<{"']{4,}
  | (?<!\S) (?=\S*\d) \S{6,} \ is\ (?:the|my|our)\ (?:\w+\ ){0,2} password \W*$
"""
# What is said of a password without giving it away.
_DESCRIPTION = r"""
    \w+(?:ed|ing|able|ible|al|ory|ive|less) | \w+(?:-\w+)+ | empty|blank|unset|secret|private|weak
  | strong|wrong|invalid|valid|correct|incorrect|unknown|hidden|random|unique|short|long|none|null
  | true|false|string|text|plaintext|bcrypt|scrypt|vault|keychain|bitwarden|different|elsewhere
"""
_NOT_A_VALUE = r"""
    [$<{%(/~].* | (?:\./|\w+://).* | [A-Z][A-Z\d]*(?:_[A-Z\d]+)+ | \*+
  | [\w.]+[(\[].* | [\w-]+\.[a-z]{2,4}
  | (?i:(?:sha|aes|rsa|[hre]s|argon|pbkdf|base|oauth|utf)-?\d+\w{0,3}(?:-\w+)*)
  | (?i:1password|\d{1,3}[-+]?[a-z-]+)
"""
_PROSE = re.VERBOSE | re.IGNORECASE | re.ASCII
# A line break does not end a sentence when the words before it promise a value.
_PROMISE = re.compile(r"(?:[:：=是は]|\bis)\s{0,8}\n\s{0,8}")
_SHORTEST_SECRET = 8  # Anything shorter would also blank out ordinary words.
_MOST_LEARNED = 200  # From one text: every later text is searched for each.


def is_secrets_file(path: str | PurePath) -> bool:
    """Whether a file of this name usually holds credentials, as `.env` and `id_rsa` do."""
    name = str(path).replace("\\", "/")
    if os.name == "nt":  # It opens `.env` for `.env.` and for `.env::$DATA`.
        name = name.partition("::")[0].rstrip(". ")
    return bool(_SECRET_FILES.search(name)) and not _TEMPLATE.search(name)


@cache
def is_secret_variable(name: str) -> bool:
    return bool(_SECRET_VARIABLE.search(name))


def holds_secrets(file: Path) -> bool:
    """Whether a file is a private key or the like by its content, whatever it is called."""
    try:
        if not file.is_file() or not file.stat().st_size:  # Those of /proc may wait for ever.
            return False
        with file.open("rb") as opened:
            return is_key_file(opened.read(_OPENING_BYTES).decode("utf-8-sig", "replace"))
    except (OSError, ValueError):
        return False  # What cannot be read here cannot be sent either.


def find_secret(text: str) -> str | None:
    """The kind of the first credential in `text`, such as "an API key"."""
    masked = "a secret" if PLACEHOLDER.search(text) else None
    return next((found.kind for found in shaped_credentials(unmask(text))), masked)


def find_stated_secret(text: str) -> str | None:
    """Like `find_secret`, for prose that names a credential and gives its value.

    Code is full of look-alikes, so this is for sentences only.
    """
    text = _as_prose(text)
    stated = next((kind for kind, _ in _stated(text)), None)
    return stated or ("a password" if re.search(_PLACED, text, _PROSE) else None)


def _as_prose(text: str) -> str:
    return re.sub(r"\s{9,}", "\n", unicodedata.normalize("NFKC", text))  # Or it takes cubic time.


def _stated(text: str) -> Iterator[tuple[str, str]]:
    """The kind and the value of each."""
    for found in re.finditer(_STATED, text, _PROSE):
        value = found["value"].rstrip(".;:)!?")
        if re.fullmatch(_NOT_A_VALUE, value, re.VERBOSE):
            continue
        changes_case = len(value) >= 20 and re.search("[a-z][A-Z]{3}", value)
        if found["password"] and _is_password(value, found):
            yield "a password", found["value"].rstrip(".;:)?")
        elif changes_case or (len(value) >= 10 and any(map(str.isdigit, value))):
            yield "a key or a token", value


def without_stated_secrets(text: str) -> str:
    """Like `redact`, for prose: each sentence that states a credential also becomes `[…]`."""
    text = redact(text)
    joined = _PROMISE.sub(lambda promise: promise[0].replace("\n", " "), text)
    spans = (sentence.span() for sentence in SENTENCE.finditer(joined))
    stating = [(start, end) for start, end in spans if find_stated_secret(text[start:end])]
    return _replaced(text, stating, lambda _: " […]")


def _is_password(value: str, found: re.Match[str]) -> bool:
    before, after = found.string[: found.start("value")], found.string[found.end() :]
    is_whole_claim = found["link"].strip() and re.match(r"\s*(?:[,;。]|です|$)", after)
    if is_whole_claim and not re.fullmatch(_DESCRIPTION, value, re.VERBOSE | re.IGNORECASE):
        return True
    assigned = before.endswith(("=", '"', "'", "「", "“"))
    return len(value) >= 6 and bool(assigned or re.search(r"[\d!@#$%^&*]", value))


def register_secret(secret: str) -> None:
    """Have a secret masked that is in no variable and may have no telling shape."""
    placeholders.table.learn(_lines_of([secret]), certain=True)


def redact(text: str) -> str:
    """`text` without credentials: those known by their shape, their place or their value."""
    masked = (found.span() for found in PLACEHOLDER.finditer(text))
    spans = _merged(chain(masked, _spans(text, "", eager=True)))
    return _replaced(text, spans, lambda _: REDACTED)


def mask(text: str, path: str = "") -> str:
    """Like `redact`, for what a model must work with: each value gets its own placeholder.

    Look-alikes stay, and every line keeps its number. `path` is that of the file that `text` is
    from, if there is one. What is masked once is known from then on, wherever it turns up.
    """
    return _replaced(text, secret_spans(text, path), placeholders.table.placeholder)


def mask_message(typed: str) -> str:
    """Like `mask`, for the user's words, where "the password is hunter2" gives one away too."""
    placeholders.table.learn(
        value
        for kind, value in _stated(_as_prose(typed))
        if is_random(value)
        or (kind == "a password" and re.search(r"\d", value) and "=" not in value)
    )
    return mask(typed)


def secret_spans(text: str, path: str = "") -> list[tuple[int, int]]:
    """What `mask` replaces, in order and without overlaps."""
    spans = _merged(_spans(text, path, eager=False))
    for start, end in spans:
        placeholders.table.note_place(text[start:end], quoting_at(text, start, path))
    return spans


def _spans(text: str, path: str, *, eager: bool) -> Iterator[tuple[int, int]]:
    found = [one for one in _credentials(text, path) if eager or not one.doubtful]
    if not eager:
        spans = _merged((one.start, one.end) for one in found)
        if is_configuration(path) or is_secrets_file(path):
            placeholders.table.public_names |= _names(_replaced(text, spans, lambda _: "*"))
        counts = Counter(text[start:end] for start, end in spans[:_MOST_LEARNED])
        placeholders.table.learn(one for one in counts if not _is_open(one, counts[one], text))
        for start, end in spans[:_MOST_LEARNED] if path else ():
            if opening := text[max(start - 80, 0) : start].rpartition("\n")[2].lstrip():
                placeholders.table.learn_setting(opening, text[start:end])
    yield from ((one.start, one.end) for one in found)
    yield from placeholders.table.occurrences(text, is_file=bool(path))
    values = [os.environ.get(name, "") for name in filter(is_secret_variable, os.environ)]
    # `POSTGRES_PASSWORD=postgres` must not take that word out of every file.
    for value in _lines_of(one for one in values if _is_distinct(one, eager=eager)):
        yield from (match.span() for match in re.finditer(re.escape(value), text))


@lru_cache(maxsize=32)  # A turn's search, read and edit each go through the same file.
def _credentials(text: str, path: str) -> list[Credential]:
    return [*shaped_credentials(text), *_assigned(text, path)]


def _is_distinct(value: str, *, eager: bool) -> bool:
    if is_stock_password(value) or value in placeholders.table.public_names:
        return False
    return eager or not _WORD_OR_PATH.fullmatch(value)


def _assigned(text: str, path: str) -> Iterator[Credential]:
    """The lines of a diff are also read as those of their own file, the removed ones too."""
    for start, end, name in ((0, len(text), path), *patches(text)):
        for one in assigned_credentials(text[start:end], name, is_store=is_secrets_file(name)):
            yield one._replace(start=start + one.start, end=start + one.end)


def _names(settings: str) -> set[str]:
    """What a configuration calls its services, users and the like. Such a password is no secret."""
    names = {found[found.lastindex or 0] for found in _NAMED.finditer(settings)}
    names |= {word for name in names if name.isupper() for word in name.lower().split("_")}
    return {name for name in names if name.islower() and not is_random(name)}


def _is_open(value: str, times_masked: int, text: str) -> bool:
    """Whether a password is a word that everyone knows, or that also names a user or a database."""
    is_word = value.replace("_", "").isalpha() and len(value) < 16
    return is_stock_password(value) or (is_word and text.count(value) > times_masked)


def _lines_of(values: Iterable[str]) -> set[str]:
    lines = (line for value in values for line in value.splitlines())
    return {line for line in lines if len(line) >= _SHORTEST_SECRET and "-----" not in line}


def _merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def _replaced(text: str, spans: Iterable[tuple[int, int]], mark: Callable[[str], str]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], mark(text[start:end])]
        position = end
    return "".join([*pieces, text[position:]])
