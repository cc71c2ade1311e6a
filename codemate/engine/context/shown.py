"""Keeps track of the code that a model has been shown: which lines, of which version of a file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from codemate.engine.conversation.sent import STALE, Known
from codemate.errors import CodemateError
from codemate.retrieval.passage import Passage
from codemate.tools.files.view import view_of
from codemate.workspace.text import digest, file_digest, read_text

_REPEATED_LINES = 5  # Leaving out so few, such as a skeleton's, would only shred what is new.


def observe(root: Path, passages: Iterable[Passage]) -> Known:
    """What a model knows once it has been shown `passages`. Blocks on the disk."""
    topics, files = {}, {}
    ranges: dict[str, list[list[int]]] = {}
    for path, group in groupby(sorted(passages, key=lambda one: one.path), lambda one: one.path):
        files[path], text = file_digest(root / path), ""
        with suppress(CodemateError):  # No lines of a file that cannot be read count as shown.
            text = read_text(root / path, lossy=True) if files[path] else ""
        view = cache(partial(view_of, path, text))
        for passage in (run for one in group for run in one.runs()):
            span = slice(passage.start_line - 1, passage.end_line)
            if any(_lines(passage) == view(with_secrets=raw).lines[span] for raw in (True, False)):
                ranges.setdefault(path, []).append([passage.start_line, passage.end_line])
            else:  # An unsaved buffer, or a line that was cut short.
                topics[_topic(passage)] = digest(passage.text)
    return Known(topics, files, ranges)


def changed_files(root: Path, known: Known) -> list[str]:
    """The files that have changed without the model being told. Blocks on the disk."""
    shown = known.files.items()
    return [path for path, was in shown if was != STALE and file_digest(root / path) != was]


def as_stale(paths: Iterable[str]) -> Known:
    return Known(files=dict.fromkeys(paths, STALE))


def stale_files(known: Known) -> list[str]:
    return [path for path, shown in known.files.items() if shown == STALE]


def unseen(passage: Passage, known: Known) -> Iterator[Passage]:
    """The parts of `passage` that the model has not been shown. `known` holds no changed file."""
    if known.topics.get(_topic(passage)) == digest(passage.text):
        return
    lines, ranges = _lines(passage), known.lines.get(passage.path, ())
    if not ranges or len(lines) != passage.end_line - passage.start_line + 1:
        yield passage
        return

    def is_new(number: int) -> bool:
        return not any(first <= number <= last for first, last in ranges)

    def filled(numbers: Iterable[int]) -> list[int]:
        return [n for n in numbers if lines[n - passage.start_line].strip()]

    if any(map(is_new, filled(passage.line_numbers))):
        runs = ((new, list(run)) for new, run in groupby(passage.line_numbers, is_new))
        kept = [n for new, run in runs if new or len(run) <= _REPEATED_LINES for n in run]
        edges = filled(kept)
        yield passage.keeping(n for n in kept if edges[0] <= n <= edges[-1])


def _lines(passage: Passage) -> list[str]:
    lines = passage.text.split("\n")
    ends_in_newline = len(lines) > passage.end_line - passage.start_line + 1 and not lines[-1]
    return lines[:-1] if ends_in_newline else lines


def _topic(passage: Passage) -> str:
    return f"passage:{passage.location}"
