"""Tells how a value must be written at a place in a file, so that a secret can move unseen."""

import html
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

_Escape = Literal["", "backslash", "doubling", "percent", "entity"]

_FORMATS = {
    "shell": r"\.(?:ba|z)?sh$|^Dockerfile|^\.envrc$",
    "env": r"^\.env|\.env$",
    "compose": r"compose[\w.-]*\.ya?ml$",
    "yaml": r"\.ya?ml$",
    "xml": r"\.(?:xml|config|plist|html)$",
    "toml": r"\.toml$",
    "sql": r"\.sql$",
    "properties": r"\.properties$",
    "interpolating": r"\.(?:php|pl|kts?|gradle|groovy|dart)$",
    "code": r"\.(?:py|[cm]?[jt]sx?|jsonc?|vue|go|rs|java|scala|rb|cs|swift|[ch](?:pp)?|exs?|tf)$",
}
_OPEN_QUOTE = r"""(?:\\.|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|`[^`]*+`|[^"'`])*+(["'`]?)"""
_YAML_PLAIN = r"""^[-?:,\[\]{}#&*!|>'"%@` ]|: | #|[: ]$|^0\d+$"""
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Quoting(NamedTuple):
    """The rules of one kind of place."""

    escaped: str = ""  # A pattern for the characters that need an `escape` there,
    escape: _Escape = ""
    forbidden: str = ""  # and one for what cannot be written there at all.

    def meaning(self, written: str) -> str:
        """The value that a program reads."""
        readers: dict[_Escape, Callable[[str], str]] = {
            "": str,
            "backslash": lambda text: re.sub(r"\\(u[\da-fA-F]{4}|.)", self._unescaped, text),
            "doubling": lambda text: re.sub(rf"({self.escaped})\1", r"\1", text),
            "percent": unquote,
            "entity": html.unescape,
        }
        return readers[self.escape](written)

    def spelling(self, value: str) -> str | None:
        """What to write for a program to read `value`; None if nothing will do."""
        if self.forbidden and re.search(self.forbidden, value):
            return None
        writers: dict[_Escape, Callable[[str], str]] = {
            "": str,
            "backslash": lambda text: re.sub(self.escaped, r"\\\g<0>", text),
            "doubling": lambda text: re.sub(self.escaped, r"\g<0>\g<0>", text),
            "percent": lambda text: quote(text, safe=""),
            "entity": html.escape,
        }
        return None if "\n" in value else writers[self.escape](value)

    def _unescaped(self, found: re.Match[str]) -> str:
        if found[1][1:]:
            return chr(int(found[1][1:], 16))
        is_escape = found[1] == "/" or re.fullmatch(self.escaped, found[1])
        return found[1] if is_escape else _CONTROLS.get(found[1], found[0])


# By format and quote. Programs disagree about the escapes of `.env`, so it gets none.
_RULES = {
    ("shell", ""): Quoting(forbidden=r"[^\w@%+=:,./!^-]"),
    ("shell", "'"): Quoting(forbidden="'"),
    ("shell", '"'): Quoting(r'[\\"$`]', "backslash"),
    ("env", ""): Quoting(forbidden=r"""[\s#$"'`\\]"""),
    ("env", "'"): Quoting(forbidden=r"'|\\\\|\\$"),
    ("env", '"'): Quoting(r'[\\"]', "backslash", r"[$`]"),
    ("compose", ""): Quoting(r"\$", "doubling", _YAML_PLAIN),
    ("compose", "'"): Quoting("[$']", "doubling"),
    ("compose", '"'): Quoting(r"\$", "doubling", r'[\\"]'),
    ("yaml", ""): Quoting(forbidden=_YAML_PLAIN),
    ("yaml", "'"): Quoting("'", "doubling"),
    ("yaml", '"'): Quoting(r'[\\"]', "backslash"),
    ("toml", "'"): Quoting(forbidden="'"),
    ("toml", '"'): Quoting(r'[\\"]', "backslash"),
    ("sql", "'"): Quoting("'", "doubling"),
    ("interpolating", "'"): Quoting(r"[\\']", "backslash"),
    ("interpolating", '"'): Quoting(r'[\\"$]', "backslash"),
    ("code", "'"): Quoting(r"[\\']", "backslash"),
    ("code", '"'): Quoting(r'[\\"]', "backslash", r"[#$]\{"),
    ("code", "`"): Quoting(forbidden=r"[\\`]|\$\{"),
}


def quoting_at(text: str, position: int, path: str) -> Quoting:
    """For a value that starts there. An unknown format takes everything as it is written."""
    before = text[max(position - 500, 0) : position].rpartition("\n")[2]
    name = PurePosixPath(path).name
    kind = next((kind for kind, pattern in _FORMATS.items() if re.search(pattern, name)), "")
    if re.search(r"://[^\s/:@]*:\Z|://\S*[?&]\w+=\Z", before):
        return Quoting(escape="percent")
    if kind == "xml" and before.endswith("CDATA["):
        return Quoting(forbidden="]]>")
    if kind == "xml":
        attribute = re.search(r"""=(["'])[^"'>]*\Z""", before)
        return Quoting(f"[&<{attribute[1] if attribute else ''}]", "entity")
    if kind == "properties":
        return Quoting(r"\\", "backslash")
    opened = re.match(_OPEN_QUOTE, before)
    mark, prefix = (opened[1], before[: opened.start(1)]) if opened else ("", "")
    if mark and kind == "code" and re.search(r"(?:\b[rR][bf]?|@)\Z", prefix):
        return Quoting(forbidden=rf"{mark}|\\$")  # A raw string.
    if mark and kind == "code" and re.search(r"(?:\bf|\$)\Z", prefix):
        return _RULES[kind, mark]._replace(forbidden="[{}]")
    return _RULES.get((kind, mark), Quoting())
