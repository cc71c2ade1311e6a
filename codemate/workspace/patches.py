"""Finds which file each part of a text is from, where the text holds git's diffs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PATCH = re.compile(
    r"""^diff\ --git\ .{1,1000}?\ "?\w/(?P<path>.+?)"?\r?\n
        (?P<body> (?: (?: [-+\ @\\] | (?:index|new|old|deleted|rename|copy|\w*similarity)\ )
                      .*+ \n? )*+ )
    """,
    re.VERBOSE | re.MULTILINE,
)


class Patch(NamedTuple):
    """Where the changes to one file are in a text, less their first line."""

    start: int
    end: int
    path: str


def patches(text: str) -> Iterator[Patch]:
    for found in _PATCH.finditer(text) if "diff --git " in text else ():
        yield Patch(*found.span("body"), _unquoted(found["path"]))


def _unquoted(path: str) -> str:
    """Git writes each byte outside ASCII in octal."""
    written = path.encode(errors="replace")
    plain = re.sub(rb"\\([0-3][0-7]{2})", lambda byte: bytes([int(byte[1], 8)]), written)
    return plain.decode(errors="replace")
