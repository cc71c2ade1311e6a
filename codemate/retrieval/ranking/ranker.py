"""Ranks files by the weighted sum of their signals, and passages within them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from codemate.retrieval.ranking.candidates import COUNT, Candidates
from codemate.retrieval.ranking.evidence import Evidence
from codemate.retrieval.ranking.query import Query
from codemate.retrieval.ranking.scoring import best_by, relative
from codemate.retrieval.ranking.signals import SIGNALS
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.store.postings import spread_out
from codemate.retrieval.tables import table

# The words in a phrase, a long question and a report. Each signal has a weight for each.
QUERY_LENGTHS = (4, 16, 60)
# What a passage loses, in the ranker's log-odds, for trailing its file's best and for coming later.
_WEAKER_COST = 5.0
_REPEAT_COST = 1.0


@dataclass(frozen=True)
class Hit:
    """A chunk, its score, and the parts of that score by signal."""

    chunk: int
    score: float
    reasons: dict[str, float]


def rank(evidence: Evidence, wanted: int, allowed: Array | None = None) -> Iterator[Hit]:
    """The matching chunks of the files `allowed`, best first. At least `wanted` files are tried."""
    candidates = Candidates(evidence, allowed, max(COUNT, wanted))
    if not len(candidates.files):
        return
    parts = measure(candidates) * weights_for(evidence)
    sizes = evidence.snapshot.column("file.chunks")[candidates.files]
    chunks = spread_out(evidence.snapshot.first_chunks[candidates.files], sizes)
    rows, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    fits = _chunk_fits(evidence, chunks)
    order = np.lexsort((-fits, rows))
    chunks, fits, turns = chunks[order], fits[order], np.arange(len(rows)) - firsts[rows]
    lags = 1 - (fits + 1e-9) / (fits[firsts][rows] + 1e-9)
    # A file that was found by its path alone still shows its first chunk.
    kept = (fits > 0) | (turns == 0)
    chunk_of, row_of = chunks[kept], rows[kept]
    cost_of = (_WEAKER_COST * lags + _REPEAT_COST * turns)[kept]
    scores = parts.sum(axis=1)[row_of] - cost_of
    for place in np.argsort(-scores, kind="stable"):
        reasons = dict(zip(SIGNALS, parts[row_of[place]].tolist(), strict=True))
        reasons["later_passage"] = -float(cost_of[place])
        yield Hit(int(chunk_of[place]), float(scores[place]), reasons)


def measure(candidates: Candidates) -> Array:
    """One row for each candidate, one column for each signal."""
    return np.column_stack([signal(candidates) for signal in SIGNALS.values()]).astype(float)


def length_shares(query: Query) -> Array:
    """How much the query is a phrase, a long question and a report. The three add up to 1."""
    length, anchors = math.log(max(len(query.words), 1)), np.log(QUERY_LENGTHS)
    return np.array([np.interp(length, anchors, peak) for peak in np.eye(len(anchors))])


def weights_for(evidence: Evidence) -> Array:
    """The weights move from one fitted set to the other as vectors are made."""
    keywords, vectors = (
        np.array([table("weights")[name].get(signal, [0, 0, 0]) for signal in SIGNALS])
        for name in ("keywords", "vectors")
    )
    readiness = evidence.near.readiness if evidence.near else 0.0
    weights: Array = (keywords + readiness * (vectors - keywords)) @ length_shares(evidence.query)
    return weights


def _chunk_fits(evidence: Evidence, chunks: Array) -> Array:
    """How well each of `chunks` stands for its file in answer to the query."""
    snapshot, query = evidence.snapshot, evidence.query
    # In `Cart.total` the method is meant, not the class that holds it.
    owners = {name.partition(".")[0] for name in query.names if "." in name}
    meant = {name: sure / 3 if name in owners else sure for name, sure in query.names.items()}
    found, worth = evidence.definitions(meant)
    pointed = best_by(snapshot.symbol_chunks[found.documents], worth, len(snapshot.chunk_files))
    for file, line, weight in evidence.traced:
        span = snapshot.chunks_of(file)
        starts = snapshot.column("chunk.start")[span.start : span.stop]
        pointed[span.start + max(int(starts.searchsorted(line, "right")) - 1, 0)] += weight
    named = evidence.symbol_words.matches.documents
    likeness = evidence.symbol_words.total(evidence.title_weights)[named]
    names = best_by(snapshot.symbol_chunks[named], likeness, len(pointed))
    # Imports hold the words of everything below them, and explain none of it.
    files = snapshot.chunk_files[chunks]
    is_preamble = (chunks == snapshot.first_chunks[files]) & snapshot.opens_with_preamble[files]
    fits = (
        pointed[chunks]
        + relative(evidence.chunk_scores[chunks])
        + 0.3 * relative(evidence.chunk_pair_scores[chunks])
        + 0.3 * relative(names[chunks])
        + 0.7 * relative(evidence.chunk_meanings[chunks])
    )
    return np.asarray(fits * np.where(is_preamble, 0.6, 1.0))


def describe_signal(name: str) -> str:
    return SIGNALS[name].__doc__ or "" if name in SIGNALS else "the file has a better passage"
