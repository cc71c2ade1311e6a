"""Works out how a model's indentation maps to the file's, so that new lines can follow it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

_TAB_WIDTHS = (4, 2, 8, 3)


@dataclass(frozen=True)
class Reindent:
    """Multiplies an indent's columns by `scale`, adds `shift`, and writes tabs or spaces."""

    tabs: bool
    tab_width: int
    scale: float = 1
    shift: int = 0

    def __call__(self, indent: str) -> str | None:
        columns = int(len(indent.expandtabs(self.tab_width)) * self.scale) + self.shift
        if columns < 0:
            return None
        tabs, spaces = divmod(columns, self.tab_width) if self.tabs else (0, columns)
        return "\t" * tabs + " " * spaces


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def map_indents(
    pairs: Sequence[tuple[str, str]], wanted: Sequence[str], text: str
) -> dict[str, str] | None:
    """The file's indent for each of the model's `wanted` ones; None when that would be a guess.

    `pairs` hold the model's indent and the real one for each line that it quoted from `text`.
    """
    known = dict(pairs)
    if len(known) != len(set(pairs)):
        return None
    missing = [indent for indent in wanted if indent not in known]
    written = [*known, *wanted]
    in_spaces = not any("\t" in indent for indent in written)
    tabs = any("\t" in real for real in known.values()) or (
        not any(known.values()) and _is_tab_indented(text)
    )
    if not missing:
        return known
    if not (tabs and in_spaces) and (moved := _moved(known, missing, tabs=tabs)) is not None:
        return known | moved
    for reindent in _candidates(known, written, text, tabs=tabs):
        mapped = {indent: real for indent in written if (real := reindent(indent)) is not None}
        if len(mapped) == len(set(written)):
            return mapped | known
    return None


def _moved(known: dict[str, str], missing: Sequence[str], *, tabs: bool) -> dict[str, str] | None:
    """For text in the file's own style that was moved left or right as a block."""
    if all(written == real for written, real in known.items()):
        return {indent: indent for indent in missing}
    if not tabs:
        return None
    written, real = min(known.items())
    added, dropped = real.removesuffix(written), written.removesuffix(real)
    if all(added + written == real for written, real in known.items()):
        return {indent: added + indent for indent in missing}
    if all(written == dropped + real for written, real in known.items()) and all(
        indent.startswith(dropped) for indent in missing
    ):
        return {indent: indent.removeprefix(dropped) for indent in missing}
    return None


def _candidates(
    known: dict[str, str], written: Sequence[str], text: str, *, tabs: bool
) -> Iterator[Reindent]:
    """The mappings that explain every quoted line, the likeliest first."""
    in_tabs = any("\t" in indent for indent in written)
    own_step = _step(len(indent) for indent in written if "\t" not in indent)
    file_step = _step(len(indent_of(line)) for line in text.split("\n") if line.strip())
    likeliest = file_step if in_tabs else own_step
    widths = sorted(_TAB_WIDTHS, key=lambda width: width != likeliest)
    guesses = [Reindent(tabs, width) for width in widths if any(known)]
    if not tabs and not in_tabs and any(known) and own_step and file_step:
        guesses.append(Reindent(tabs, widths[0], scale=file_step / own_step))
    for width in widths:
        first, real = next(iter(known.items()), ("", ""))
        shift = len(real.expandtabs(width)) - len(first.expandtabs(width))
        guesses.append(Reindent(tabs, width, shift=shift))
    for guess in guesses:
        mapped = ((guess(indent), real) for indent, real in known.items())
        width = guess.tab_width
        if all(a is not None and a.expandtabs(width) == b.expandtabs(width) for a, b in mapped):
            yield guess


def _step(widths: Iterable[int]) -> int:
    """The usual rise from one line to the next; 0 when there is none."""
    rises = Counter(abs(after - before) for before, after in pairwise(widths))
    return next((rise for rise, _ in rises.most_common() if rise > 1), 0)


def _is_tab_indented(text: str) -> bool:
    return text.count("\n\t") > text.count("\n  ")
