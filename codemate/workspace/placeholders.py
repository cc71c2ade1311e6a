"""The table of masked values: each has a placeholder of its own, such as `[redacted:3f9a1c2e]`.

A placeholder is a keyed hash of its value. So it is the same after a restart, though no value is
ever stored, and nobody without the user's key can test a guess against it.
"""

import hmac
import logging
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from codemate.errors import CodemateError
from codemate.workspace.atomic import write_atomic
from codemate.workspace.folders import user_folders
from codemate.workspace.quoting import Quoting

log = logging.getLogger(__name__)

PLACEHOLDER = re.compile(r"\[redacted:[0-9a-f]{8}\]")

_SHORTEST_KNOWN = 6
_SHORTEST_PHRASE = 12
_NAMES_A_SECRET = re.compile(r"(?=.*(?i:pass|secret|token|key))[a-z][\w.-]*")
_STAND_IN = re.compile(r"[A-Za-z]+[-_]?1234?5?6?")
_WHOLE_LINE = re.compile(r"""^[ \t]*+["']?([^\n"']{1,200}?)["']?[ \t\r]*+$""", re.MULTILINE)


class SecretTable:
    """The values that this process has come across. Threads share it, and it only grows."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}  # By placeholder.
        self._distinct: dict[str, str] = {}  # With the pattern that finds each.
        self._certain: set[str] = set()
        self._plain: set[str] = set()
        self._settings: set[tuple[str, str]] = set()  # Such as `("password: ", "sunshine")`.
        self._places: dict[str, list[Quoting]] = {}  # The kinds that each value was seen in.
        self.public_names: set[str] = set()  # Of folders, services and users.

    def placeholder(self, value: str) -> str:
        key, digest = _key(user_folders().data), value.encode(errors="replace")
        while True:  # More than once only when two values have the same eight digits.
            digest = hmac.digest(key, digest, "sha256")
            placeholder = f"[redacted:{digest[:4].hex()}]"
            if self._values.setdefault(placeholder, value) == value:
                return placeholder

    def value(self, placeholder: str) -> str | None:
        return self._values.get(placeholder)

    def note_place(self, value: str, place: Quoting) -> None:
        if place not in (places := self._places.setdefault(value, [])):
            places.append(place)

    def spelling(self, value: str, place: Quoting) -> str | None:
        """`value`, which is as some file wrote it, as `place` needs it; None if it cannot be."""
        seen = self._places.get(value, [])
        if place in seen:
            return value
        meant = next((one.meaning(value) for one in seen if one != Quoting()), value)
        return place.spelling(meant)

    def learn(self, values: Iterable[str], *, certain: bool = False) -> None:
        """Have `occurrences` find them from now on."""
        for value in values:
            if len(value) < _SHORTEST_KNOWN:
                continue
            self.placeholder(value)
            if certain:
                self._certain.add(value)
            if certain or _is_mixed(value):
                self._distinct[value] = re.escape(value)
            elif len(value) >= _SHORTEST_PHRASE and not _NAMES_A_SECRET.fullmatch(value):
                self._distinct[value] = rf"(?a)(?<![\w/-]){re.escape(value)}(?![\w/-])"
            else:
                self._plain.add(value)

    def learn_setting(self, opening: str, value: str) -> None:
        """Have `occurrences` find a value, however plain, where output quotes its line."""
        self._settings.add((opening, value))

    def occurrences(self, text: str, *, is_file: bool) -> Iterator[tuple[int, int]]:
        """Mere words count only where they are not part of a name, and a short one only alone."""
        for value, pattern in self._distinct.copy().items():
            if value in text and value not in self.public_names:
                for found in re.finditer(pattern, text):
                    if value in self._certain or not _is_sample_id(found):
                        yield found.span()
        for opening, value in () if is_file else self._settings.copy():
            if (line := opening + value) in text:
                ends = (found.end() for found in re.finditer(rf"{re.escape(line)}(?![\w.(])", text))
                yield from ((end - len(value), end) for end in ends)
        if not is_file and any(value in text for value in self._plain.copy()):
            plain = self._plain - self.public_names
            yield from (line.span(1) for line in _WHOLE_LINE.finditer(text) if line[1] in plain)


table = SecretTable()


def unmask(text: str) -> str:
    """`text` with the value of each placeholder that is in the table."""
    return PLACEHOLDER.sub(lambda found: table.value(found[0]) or found[0], text)


def _is_sample_id(found: re.Match[str]) -> bool:
    """Whether it is one like `test123` in a path or a URL. `admin/admin123` is still a login."""
    before = found.string[max(found.start() - 100, 0) : found.start()]
    return bool(_STAND_IN.fullmatch(found[0]) and re.search(r"/[^\s/]+/\Z", before))


def _is_mixed(value: str) -> bool:
    """Whether its digits or signs set it apart from the words and names of code."""
    if _NAMES_A_SECRET.fullmatch(value) and len(re.findall(r"\d", value)) < 3:
        return False
    has_both = re.search(r"[A-Za-z]", value) and re.search(r"[^A-Za-z_. -]", value)
    return bool(has_both) and len(value) > _SHORTEST_KNOWN


@cache
def _key(folder: Path) -> bytes:
    file, key = folder / "placeholders.key", os.urandom(32)
    try:
        if not (file.exists() and file.stat().st_size):
            write_atomic(file, key, private=True)
        return file.read_bytes()
    except (OSError, CodemateError) as error:
        log.warning("Placeholders will change at the next start: %s", error)
        return key
