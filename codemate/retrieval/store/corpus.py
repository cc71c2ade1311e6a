"""Works out the terms of many texts at once.

Python only numbers each token, and analyses each distinct one. numpy does the rest.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import count
from zlib import crc32

import numpy as np

from codemate.retrieval.chunking.terms import analysed, pair_terms, split_tokens, unpack
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.store.postings import Occurrences, distinct, spread_out


class Corpus:
    """Texts, numbered as they are added. Add them all before asking for any terms."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._numbers: dict[bytes, int] = defaultdict(count().__next__)
        self._stream: list[int] = []
        self._sizes: list[int] = []
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        tokens = split_tokens(text)
        self._stream += map(self._numbers.__getitem__, tokens)
        self._sizes.append(len(tokens))

    def terms(self) -> Occurrences:
        """Those of words, and those of compounds."""
        compounds = self._expand([compounds for _, compounds in self._analysed])
        return Occurrences(
            np.concatenate([self._words.terms, compounds.terms]),
            np.concatenate([self._words.documents, compounds.documents]),
        )

    def pairs(self, wanted: Array) -> Occurrences:
        """Of neighbouring words, in the texts that the mask `wanted` allows."""
        terms, texts = self._words
        kept = (texts[1:] == texts[:-1]) & wanted[texts[1:]]
        return Occurrences(pair_terms(terms)[kept], texts[1:][kept])

    def identifiers(self, wanted: Array) -> Occurrences:
        """The exact terms of the texts that the mask `wanted` allows: by text, each once."""
        exact = np.fromiter(map(crc32, self._numbers), np.uint32, len(self._numbers))
        tokens, texts = self._tokens
        kept = wanted[texts]
        (texts, terms), _ = distinct(texts[kept], exact[tokens[kept]])
        return Occurrences(terms, texts)

    @cached_property
    def _tokens(self) -> tuple[Array, Array]:
        """The number of each token in turn, and that of its text."""
        texts = np.repeat(np.arange(len(self._sizes), dtype=np.uint32), self._sizes)
        return np.fromiter(self._stream, np.intp, len(self._stream)), texts

    @cached_property
    def _analysed(self) -> list[tuple[bytes, bytes]]:
        return analysed(self._numbers)

    @cached_property
    def _words(self) -> Occurrences:
        return self._expand([words for words, _ in self._analysed])

    def _expand(self, packed: list[bytes]) -> Occurrences:
        """Each token in turn replaced by its terms, which `packed` has by the token's number."""
        tokens, texts = self._tokens
        sizes = np.fromiter(map(len, packed), np.intp, len(packed)) // 4
        own = sizes[tokens]
        places = spread_out((np.cumsum(sizes) - sizes)[tokens], own)
        return Occurrences(unpack(b"".join(packed))[places], np.repeat(texts, own))
