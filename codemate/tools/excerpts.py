"""Fits lines into a token budget, and says how to get the ones left out."""

from collections.abc import Callable, Iterable, Sequence

from codemate.models.tokens import count_tokens

_NOTE_TOKENS = 60


def fitting(lines: Iterable[str], tokens: int) -> list[str]:
    """The first lines that fit in `tokens`."""
    taken = []
    for line in lines:
        tokens -= count_tokens(line) + 1
        if tokens < 0:
            break
        taken.append(line)
    return taken


def shortened(line: str, tokens: int) -> str:
    """One line without its middle, when it alone would take more than `tokens`."""
    if len(line) <= tokens // 2 or (total := count_tokens(line)) <= tokens:
        return line
    half = max(len(line) * (tokens - 15) // total // 2, 1)
    return f"{line[:half]}[… {len(line) - 2 * half:,} characters left out …]{line[-half:]}"


def without_middle(
    lines: Sequence[str], tokens: int, how_to_get: Callable[[int, int], str], first: int = 1
) -> str:
    """The start and the end of `lines`, which are numbered from `first`.

    The end gets the larger share, because that is where commands report what went wrong.
    """
    room = max(tokens - _NOTE_TOKENS, 90)
    whole = fitting(lines, tokens)
    if len(whole) == len(lines):
        return "\n".join(whole)
    head = fitting((shortened(line, room // 4) for line in lines), room // 3)
    rest = lines[len(head) :]
    tail = fitting((shortened(line, room // 4) for line in reversed(rest)), room * 2 // 3)[::-1]
    if len(tail) == len(rest):
        return "\n".join(head + tail)
    start, end = first + len(head), first + len(lines) - len(tail) - 1
    return "\n".join(
        [*head, f"[… lines {start}-{end} left out: {how_to_get(start, end)} …]", *tail]
    )
