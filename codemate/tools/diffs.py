"""Writes a file's change as a unified diff."""

import difflib
import re

from codemate.tools.approval import FileChange

# difflib is quadratic at its worst; past this many lines, only what differs is given to it.
_QUICK_LINES = 2_000
_CONTEXT = 3
_HUNK_START = re.compile(r"(?<=[-+])\d+")


def unified_diff(change: FileChange) -> str:
    before, after = lines_with_ends(change.before or ""), lines_with_ends(change.after or "")
    skipped = 0
    if len(before) > _QUICK_LINES:
        skipped = max(_shared(before, after) - _CONTEXT, 0)
        before, after = before[skipped:], after[skipped:]
        tail = max(_shared(before[_CONTEXT:][::-1], after[_CONTEXT:][::-1]) - _CONTEXT, 0)
        before, after = before[: len(before) - tail], after[: len(after) - tail]
    written = [
        "--- /dev/null\n" if change.before is None else f"--- a/{change.path}\n",
        "+++ /dev/null\n" if change.after is None else f"+++ b/{change.path}\n",
    ]
    for line in list(difflib.unified_diff(before, after, n=_CONTEXT))[2:]:
        if line.startswith("@@"):
            written.append(_HUNK_START.sub(lambda start: str(int(start[0]) + skipped), line))
        else:
            written.append(
                line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
            )
    return "".join(written)


def count_changes(diff: str) -> str:
    """The lines added and removed, as `+3 -1`."""
    marks = [line[:1] for line in diff.split("\n")[2:]]
    return f"+{marks.count('+')} -{marks.count('-')}"


def lines_with_ends(text: str) -> list[str]:
    """`str.splitlines` would also break at form feeds and lone carriage returns."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _shared(first: list[str], second: list[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
