"""Finds what is close to a query in meaning, first making the vectors that it most needs."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from codemate.retrieval.outline import importance
from codemate.retrieval.ranking.features import Neighbours, QueryFeatures
from codemate.retrieval.ranking.scoring import relative, top
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.vectors.cards import (
    by_path,
    card_files,
    card_keys,
    card_texts,
    query_input,
    wanted_cards,
)

if TYPE_CHECKING:
    from codemate.retrieval.vectors.vectors import Vectors

# A search makes at most so many vectors, which take about a second. A limit on their number, and
# none on their time, gives the same answer on a busy machine.
_MOST_CARDS, _MOST_FILES = 350, 250
_NEIGHBOURS = 100
_UNRELATED = 0.1  # Any two texts are about this similar.


def neighbours(
    vectors: "Vectors", lines: Callable[[str], Sequence[str]], features: QueryFeatures, files: Array
) -> Neighbours | None:
    """Among the files that the mask `files` allows, and of those the kinds that are asked for.

    Until nearly all have vectors, only the likeliest are compared, whatever else the store holds.
    Another model than the built-in one may be too slow for that, and then gives None.
    """
    snapshot, keys = features.snapshot, card_keys(features.snapshot)
    if (asked := files & features.is_sought).any():
        files = asked
    cards = wanted_cards(snapshot)
    cards = cards[files[card_files(snapshot)[cards]]]
    is_missing = ~np.isin(keys, vectors.nearest().keys)
    is_whole = bool(is_missing[cards].sum() <= _MOST_CARDS)
    if not is_whole:
        if not vectors.is_built_in:
            return None
        cards = _likeliest(features, files)
    texts: dict[int, str] = {}
    for path, own in by_path(snapshot, cards[is_missing[cards]]).items():
        texts |= card_texts(path, lines(path), own, masked=vectors.is_hosted)
    vector = vectors.embed_now(query_input(features.query.text), texts)

    margins, is_chunk = np.zeros(len(keys)), cards < len(snapshot.chunk_files)
    for kind in (cards[is_chunk], cards[~is_chunk]):
        places, similarities = vectors.nearest().search(vector, keys[kind], _NEIGHBOURS)
        floor = max(similarities.min(initial=1), _UNRELATED)
        margins[kind[places]] = (similarities - floor).clip(0)
    of_chunks, of_files = np.split(margins, [len(snapshot.chunk_files)])
    return Neighbours(of_chunks, of_files, is_whole)


def _likeliest(features: QueryFeatures, files: Array) -> Array:
    """The cards of the chunks with most of the query's words, and of such files or central ones."""
    snapshot = features.snapshot
    odds = relative(features.word_match * files) + relative(importance(snapshot, files))
    best = top(odds, _MOST_FILES)
    chunks = top(features.chunk_scores * files[snapshot.chunk_files], _MOST_CARDS - len(best))
    return np.concatenate([chunks, len(snapshot.chunk_files) + best])
