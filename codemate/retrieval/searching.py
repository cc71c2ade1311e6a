"""Answers a query from one snapshot, with passages read from the disk."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from codemate.retrieval.passage import Passage
from codemate.retrieval.ranking.evidence import Evidence
from codemate.retrieval.ranking.ranker import rank
from codemate.retrieval.ranking.relevance import relevance
from codemate.retrieval.reading.source import chunk_text, read_lines
from codemate.retrieval.results import Found
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.store.snapshot import Snapshot
from codemate.workspace.secrets import redact


def files_under(snapshot: Snapshot, under: str) -> Array:
    """A mask of the live files in the folder, or that are the file, `under`."""
    if not under:
        return snapshot.live["file"]
    folder = f"{under}/"
    inside = [path.startswith(folder) or path == under for path in snapshot.paths]
    mask: Array = snapshot.live["file"] & np.array(inside, bool)
    return mask


def best_passages(root: Path, evidence: Evidence, wanted: int, files: Array) -> Iterator[Found]:
    snapshot = evidence.snapshot
    lines_of = cache(partial(read_lines, root))
    for hit in rank(evidence, wanted, files):
        path = snapshot.paths[snapshot.chunk_files[hit.chunk]]
        start, end = (int(snapshot.column(f"chunk.{edge}")[hit.chunk]) for edge in ("start", "end"))
        lines = lines_of(path)
        if start <= len(lines):  # The file may have shrunk in the last few milliseconds.
            text = without_secrets(chunk_text(lines, start, end))
            symbol = snapshot.string("chunk.symbol", hit.chunk)
            passage = Passage(path, start, min(end, len(lines)), text, hit.score, symbol)
            yield Found(passage, hit.reasons, relevance(evidence, hit.chunk))


def without_secrets(text: str) -> str:
    """Files that hold keys are not indexed; this catches the odd password, line by line."""
    return text if redact(text) == text else "\n".join(map(redact, text.split("\n")))
