"""The whitespace mistakes that models make when they quote code.

Each takes a hunk's marked lines and returns them as a model would write them.
"""

import re
import textwrap
from collections.abc import Callable, Sequence
from functools import partial

Lines = Sequence[tuple[str, str]]


def old_and_new(lines: Lines) -> tuple[str, str]:
    old = "".join(text for mark, text in lines if mark != "+")
    return old, "".join(text for mark, text in lines if mark != "-")


def _each_indent(change: Callable[[str], str], lines: Lines) -> Lines:
    indent = re.compile(r"^[ \t]*(?=\S)")
    return [(mark, indent.sub(lambda found: change(found[0]), text)) for mark, text in lines]


def _without_returns(lines: Lines) -> Lines:
    return [(mark, text.replace("\r\n", "\n")) for mark, text in lines]


def _with_returns(lines: Lines) -> Lines:
    return [(mark, re.sub(r"\r?\n", "\r\n", text)) for mark, text in lines]


def _trimmed(lines: Lines) -> Lines:
    """Only in unchanged lines: a change to the trailing spaces would be lost for any tool."""
    return [(m, re.sub(r"[ \t]+(?=\r?$)", "", text) if m == " " else text) for m, text in lines]


def _padded(lines: Lines) -> Lines:
    return [(mark, re.sub(r"(?=\r?\n)", " ", text, count=1)) for mark, text in lines]


def _moved_left(lines: Lines) -> Lines:
    filled = [text.rstrip() for _, text in lines if text.strip()] or [""]
    margin = len(filled[0]) - len(textwrap.dedent("\n".join(filled)).split("\n")[0])
    return _each_indent(lambda indent: indent[margin:], lines)


def _moved_right(lines: Lines) -> Lines:
    margin = "\t" if any(text.startswith("\t") for _, text in lines) else "    "
    return _each_indent(lambda indent: margin + indent, lines)


def _from_first_word(lines: Lines) -> Lines:
    if lines[0][0] != " " or not lines[0][1].strip():
        return lines
    return [(" ", lines[0][1].lstrip()), *lines[1:]]


def _without_blank_context(lines: Lines) -> Lines:
    """Only between two unchanged lines: beside a change, the side that it was on would be lost."""
    marks = [" ", *(mark for mark, _ in lines), " "]
    return [
        line
        for index, line in enumerate(lines)
        if line[1].strip() or _beside_change(lines, marks, index)
    ]


def _beside_change(lines: Lines, marks: Sequence[str], index: int) -> bool:
    start = end = index
    while start > 0 and not lines[start - 1][1].strip():
        start -= 1
    while end + 1 < len(lines) and not lines[end + 1][1].strip():
        end += 1
    return set(marks[start : end + 3]) != {" "}


MISTAKES: dict[str, Callable[[Lines], Lines]] = {
    "as committed": lambda lines: lines,
    "LF for CRLF": _without_returns,
    "CRLF for LF": _with_returns,
    "4 spaces for a tab": partial(_each_indent, lambda indent: indent.expandtabs(4)),
    "2 spaces for a tab": partial(_each_indent, lambda indent: indent.replace("\t", "  ")),
    "a tab for 4 spaces": partial(_each_indent, lambda indent: indent.replace("    ", "\t")),
    "moved to the margin": _moved_left,
    "moved right": _moved_right,
    "indents doubled": partial(_each_indent, lambda indent: indent.replace(" ", "  ")),
    "first line not indented": _from_first_word,
    "trailing spaces dropped": _trimmed,
    "trailing spaces added": _padded,
    "blank lines dropped": _without_blank_context,
}
