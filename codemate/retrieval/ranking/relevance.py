"""Judges whether a passage is clearly about a message that may not be about the code at all."""

import numpy as np

from codemate.retrieval.chunking.roles import Role
from codemate.retrieval.chunking.terms import text_terms
from codemate.retrieval.ranking.features import QueryFeatures
from codemate.retrieval.ranking.query import is_stop_word

_ENOUGH_WORDS = 6  # No passage holds all of a long message.


class Relevance:
    """How well a passage answers a query.

    From 0 to 1. Ranking finds a best passage for any message; this says if it is any good.
    """

    def __init__(self, features: QueryFeatures) -> None:
        self._evidence = features
        query, matches = features.query, features.chunk_words.matches
        self._matches = matches.where(query.is_word[matches.asked])
        # A word that the repository lacks would be the rarest of all, and decide alone.
        idf = features.chunk_words.idf
        ceiling = idf[self._matches.asked].max(initial=0)
        self._importance = np.minimum(idf, ceiling) * query.is_word
        self._enough = float(np.sort(self._importance)[-_ENOUGH_WORDS:].sum())
        certain = {name: 1.0 for name, confidence in query.names.items() if confidence == 1}
        found, _ = features.definitions(certain if query.has_code else {})
        self._defining = set(features.snapshot.symbol_chunks[found.documents].tolist())

    def of(self, chunk: int) -> float:
        features, snapshot = self._evidence, self._evidence.snapshot
        file = snapshot.chunk_files[chunk]
        if chunk in self._defining or features.named_files[file] >= 0.5:
            return 1.0
        place = (
            f"{snapshot.paths[file].rpartition('.')[0]} {snapshot.string('chunk.symbol', chunk)}"
        )
        in_place = np.isin(features.query.terms, text_terms(place)) & features.query.is_word
        held = in_place.copy()
        held[self._matches.asked[self._matches.documents == chunk]] = True
        if held.sum() < 2 or all(map(is_stop_word, features.query.words)):
            return 0.0
        share = min(float(self._importance[held].sum()) / self._enough, 1) if self._enough else 0.0
        # Words in a name are what the code is about; elsewhere they may meet by chance.
        aboutness = (0.6, 0.8, 1.0)[min(int(in_place.sum()), 2)] if _is_spaced(features) else 1.0
        is_wanted = features.role_priors[file] == 1 or features.roles[file] == Role.DOCS
        return share * aboutness * (1.0 if is_wanted else 0.7)


def _is_spaced(features: QueryFeatures) -> bool:
    """Chinese and Japanese words are never in identifiers, so their absence says nothing."""
    return any(word.isascii() for word in features.query.words)
