"""Changes the entries of a memory file in its own text, so that its comments stay."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from codemate.memory.record import Memory
from codemate.memory.store.toml_format import HEADER, entry_text, stored_values, value_text

_STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*\''''
_COMMENT = re.compile(rf"{_STRING}|(#[^\n]*)", re.DOTALL)
# An entry begins with the comments that stand right above it.
_PIECE = re.compile(
    rf"""(?P<above>(?:^[ \t]*\#[^\n]*\n)*+)
    (?P<header>[ \t]*\[\[[ \t]*memor(?:y|ies)[ \t]*\]\])?(?(header)|(?:{_STRING}|\#[^\n]*|.|\Z))""",
    re.DOTALL | re.MULTILINE | re.VERBOSE | re.IGNORECASE,
)


def own_comments(text: str) -> list[str]:
    """Those that `render` would not write again."""
    return [one for one in _COMMENT.findall(text) if one.strip() not in ("", HEADER)]


def rewritten(text: str, old: Sequence[Memory], new: Sequence[Memory]) -> str:
    """`text`, which holds `old`, changed to hold `new`. Raises ValueError for another layout."""
    text = text if text.endswith("\n") else f"{text}\n"
    starts = [piece.start() for piece in _PIECE.finditer(text) if piece["header"]]
    top, *entries = (text[a:b] for a, b in zip([0, *starts], [*starts, None], strict=True))
    wanted = {memory.id: memory for memory in new}
    parts = []
    for memory, entry in zip(old, entries, strict=True):
        if memory.id in wanted:
            parts.append((memory.id, _updated(entry, memory, wanted[memory.id])))
        else:
            parts.append(("", "".join(f"{comment}\n" for comment in own_comments(entry))))

    held, following = {memory.id for memory in old}, None
    for memory in reversed(new):
        if memory.id not in held:
            at = next((at for at, part in enumerate(parts) if part[0] == following), len(parts))
            parts.insert(at, (memory.id, entry_text(memory)))
        following = memory.id
    pieces = (top, *(entry for _, entry in parts))
    return "\n\n".join(piece.strip("\n") for piece in pieces if piece.strip()) + "\n"


def _updated(entry: str, old: Memory, new: Memory) -> str:
    if old == new:
        return entry
    import tomlkit

    document = tomlkit.parse(entry)
    (table,) = next(iter(document.values()))
    _update(table, stored_values(old), stored_values(new))
    return tomlkit.dumps(document)


def _update(table: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    """Touches only the values that differ, as a comment goes with the value that it stands in."""
    import tomlkit

    spellings = {key.lower(): key for key in table} | {key: key for key in table}
    for name in (old.keys() - new.keys()) & spellings.keys():
        del table[spellings[name]]
    for name, value in new.items():
        key, before = spellings.get(name, name), old.get(name)
        if isinstance(before, dict) and isinstance(value, dict) and not _is_one_line(table[key]):
            _update(table[key], before, value)
        # What was left out is inferred from the text, and the text may have changed.
        elif key not in table or value != before:
            table[key] = tomlkit.value(value_text(value))


def _is_one_line(item: Any) -> bool:
    from tomlkit.items import InlineTable

    return isinstance(item, InlineTable) and "\n" not in item.as_string()
