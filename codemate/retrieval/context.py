"""Chooses what a model is shown of a repository, within a number of tokens."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from codemate.models.tokens import count_tokens
from codemate.retrieval.outline import important_files
from codemate.retrieval.passage import Passage
from codemate.retrieval.reading.languages import suffix_of
from codemate.retrieval.searching import PassageReader
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.store.snapshot import Snapshot

_GAP_LINES = 8  # Sending so few lines costs less than opening another passage.
_BYTES_PER_TOKEN = 5  # Above any real text, so that this check rules out no repository that fits.
_FRONT_PAGE = re.compile(
    r"readme(?:\.\w+)?|pyproject\.toml|package\.json|cargo\.toml|go\.mod|composer\.json", re.I
)


def whole_files(
    root: Path, snapshot: Snapshot, files: Array, first: Sequence[Passage], tokens: int
) -> list[Passage] | None:
    """All of the files in the mask `files`, those of `first` leading; None if they do not fit."""
    if snapshot.column("file.bytes")[files].sum() > tokens * _BYTES_PER_TOKEN:
        return None
    reader = PassageReader(root, snapshot)
    passages: list[Passage] = []
    for file in np.flatnonzero(files).tolist():
        path = snapshot.paths[file]
        if suffix_of(path) == "ipynb":
            passages += filter(None, map(reader.chunk, snapshot.chunks_of(file)))
        elif lines := reader.lines(path):
            passages.append(reader.span(path, 1, len(lines)))
    if sum(map(cost, passages)) > tokens:
        return None
    scores = {passage.path: passage.score for passage in reversed(first)}
    passages = [replace(passage, score=scores.get(passage.path, 0.0)) for passage in passages]
    return sorted(passages, key=lambda passage: (passage.path not in scores, -passage.score))


def introduction(root: Path, snapshot: Snapshot, files: Array) -> Iterator[Passage]:
    """What a newcomer would read first: the README, the manifest, and how the main files open."""
    reader = PassageReader(root, snapshot)
    pages = [
        file
        for file in np.flatnonzero(files).tolist()
        if _FRONT_PAGE.fullmatch(snapshot.paths[file].rpartition("/")[2])
    ]
    depths = {file: snapshot.paths[file].count("/") for file in pages}
    for file in sorted(pages, key=lambda file: "readme" not in snapshot.paths[file].lower()):
        if depths[file] == min(depths.values()):
            count = 5 if "readme" in snapshot.paths[file].lower() else 1
            yield from filter(None, map(reader.chunk, snapshot.chunks_of(file)[:count]))
    kinds = snapshot.column("symbol.kind")
    starts, ends = snapshot.column("symbol.start"), snapshot.column("symbol.end")
    for file in important_files(snapshot, files, 12):
        rows = snapshot.symbols_of(file)
        main = min(rows, key=lambda row: (kinds[row], starts[row] - ends[row]), default=None)
        chunk = snapshot.chunks_of(file)[0] if main is None else snapshot.symbol_chunks[main]
        yield from filter(None, [reader.chunk(chunk)])


def fit_passages(
    root: Path, snapshot: Snapshot, ranked: Iterable[Passage], tokens: int
) -> list[Passage]:
    """As many as fit, best first, with neighbours merged. The best is cut short if it must be."""
    reader = PassageReader(root, snapshot)
    chosen: list[Passage] = []
    for passage in ranked:
        touching = [other for other in chosen if _are_neighbours(passage, other)]
        merged = _merge(reader, [*touching, passage]) if touching else passage
        if not chosen:
            merged = _cut(merged, tokens)
        added = cost(merged) - sum(map(cost, touching))
        if added <= tokens:
            tokens -= added
            place = chosen.index(touching[0]) if touching else len(chosen)
            chosen = [other for other in chosen if other not in touching]
            chosen.insert(place, merged)
    return chosen


def cost(passage: Passage) -> int:
    return count_tokens(passage.numbered()) + 1


def _are_neighbours(first: Passage, second: Passage) -> bool:
    gap = max(first.start_line, second.start_line) - min(first.end_line, second.end_line) - 1
    return first.path == second.path and gap <= _GAP_LINES


def _merge(reader: PassageReader, passages: Sequence[Passage]) -> Passage:
    start = min(passage.start_line for passage in passages)
    end = max(passage.end_line for passage in passages)
    best = passages[0]
    return replace(reader.span(best.path, start, end), score=best.score, symbol=best.symbol)


def _cut(passage: Passage, tokens: int) -> Passage:
    lines = passage.text.split("\n")
    while len(lines) > 1 and cost(passage) > tokens:
        lines = lines[: len(lines) * 4 // 5]
        end = passage.start_line + len(lines) - 1
        passage = replace(passage, end_line=end, text="\n".join(lines))
    return passage
