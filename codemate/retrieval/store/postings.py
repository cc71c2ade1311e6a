"""An inverted index in four arrays: for each term, where it occurs and how often."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from codemate.retrieval.chunking.terms import Terms
from codemate.retrieval.store.arrays import Array


@dataclass(frozen=True)
class Matches:
    """Parallel arrays: term number `asked` of a query occurs `counts` times in `documents`."""

    asked: Array
    documents: Array
    counts: Array

    def where(self, kept: Array) -> "Matches":
        return Matches(self.asked[kept], self.documents[kept], self.counts[kept])

    def grouped(self, owners: Array) -> "Matches":
        """The same matches counted by owner, such as the file of each chunk."""
        if not len(self.asked):
            return self
        owned = owners[self.documents]
        changes = (owned[1:] != owned[:-1]) | (self.asked[1:] != self.asked[:-1])
        firsts = np.flatnonzero(np.concatenate([[True], changes]))
        return Matches(self.asked[firsts], owned[firsts], np.add.reduceat(self.counts, firsts))


class Occurrences(NamedTuple):
    """Parallel arrays: a term, and the number of a document that it occurs in."""

    terms: Terms
    documents: Array


def invert(name: str, found: Occurrences, size: int) -> dict[str, Array]:
    """The arrays of the field `name`, which has `size` documents."""
    (terms, documents), counts = distinct(*found)
    starts = _run_bounds(terms)
    return {
        f"{name}.terms": terms[starts[:-1]],
        f"{name}.starts": starts.astype(np.int32),
        f"{name}.documents": documents.astype(np.min_scalar_type(size)),
        f"{name}.counts": counts.clip(max=255).astype(np.uint8),
        f"{name}.lengths": np.bincount(found.documents, minlength=size).astype(np.int32),
    }


def distinct(firsts: Array, seconds: Array) -> tuple[tuple[Array, Array], Array]:
    """The distinct pairs of two parallel arrays of 32 bits, in order, and how often each occurs."""
    pairs = firsts.astype(np.uint64)
    pairs <<= np.uint64(32)
    pairs |= seconds
    pairs.sort()
    bounds = _run_bounds(pairs)
    pairs = pairs[bounds[:-1]]
    return ((pairs >> np.uint64(32)).astype(np.uint32), pairs.astype(np.uint32)), np.diff(bounds)


def _run_bounds(values: Array) -> Array:
    """Where each run of equal values starts, and then where the last one ends."""
    is_bound = np.ones(len(values) + 1, bool)
    is_bound[1:-1] = values[1:] != values[:-1]
    return np.flatnonzero(is_bound)


class Postings:
    """One field of one segment. Its documents are numbered from `first`."""

    def __init__(self, arrays: Mapping[str, Array], name: str, first: int = 0) -> None:
        self._terms = arrays[f"{name}.terms"]
        self._starts = arrays[f"{name}.starts"]
        self._documents = arrays[f"{name}.documents"]
        self._counts = arrays[f"{name}.counts"]
        self._first = first

    def find(self, terms: Terms) -> Matches:
        """Ordered by term, then by document."""
        starts, sizes = self._spans(terms)
        places = spread_out(starts, sizes)
        return Matches(
            np.repeat(np.arange(len(terms)), sizes),
            self._documents[places].astype(np.int64) + self._first,
            self._counts[places].astype(np.float32),
        )

    def frequencies(self, terms: Terms) -> Array:
        """How many documents hold each term."""
        return self._spans(terms)[1]

    def _spans(self, terms: Terms) -> tuple[Array, Array]:
        starts = self._starts[self._terms.searchsorted(terms, "left")]
        return starts, self._starts[self._terms.searchsorted(terms, "right")] - starts


def spread_out(starts: Array, sizes: Array) -> Array:
    """`range(start, start + size)` for each pair, end to end."""
    places: Array = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return places + np.arange(len(places))
