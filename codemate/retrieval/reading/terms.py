"""Turns text into terms: 32-bit hashes of words, with identifiers split and words stemmed.

Runs of terms travel as packed bytes, which Python joins and numpy reads at the speed of C.
"""

import re
import struct
import unicodedata
from array import array
from collections.abc import Callable, Iterable
from functools import cache
from zlib import crc32

import numpy as np
import tantivy
from numpy.typing import NDArray

Terms = NDArray[np.uint32]

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_ASCII_PARTS = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SCRIPT_RUNS = re.compile(rf"([{_CJK}]+)|([^\W{_CJK}]+)")
_SEPARATORS = bytes(
    code if code > 127 or chr(code).isalnum() or chr(code) == "_" else 32 for code in range(256)
)
_CHARACTERS_AND_NAMES = re.compile(r"[\u3400-\u9fff]|[A-Za-z_]\w{3,}", re.ASCII)
_pack_one = struct.Struct("=I").pack
_LONGEST_NAME = 80  # Anything longer is encoded data.
_MEMO_SIZE = 400_000


def split_tokens(text: str) -> list[bytes]:
    """Identifiers, numbers and runs of other scripts, exactly as written."""
    return text.encode("utf-8", "replace").translate(_SEPARATORS).split()


def split_words(token: str) -> list[str]:
    """`parseHTTPHeader` gives parse, http, header. Chinese and Japanese give overlapping pairs."""
    if token.isascii():
        return [] if len(token) > _LONGEST_NAME else [*map(str.lower, _ASCII_PARTS.findall(token))]
    words = []
    for unspaced, spaced in _SCRIPT_RUNS.findall(unicodedata.normalize("NFKC", token)):
        if unspaced:
            words += [unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1))]
        else:
            words += split_words(spaced) if spaced.isascii() else [spaced.casefold()]
    return words


def stem(word: str) -> str:
    return _stemmer().analyze(word)[0] if len(word) > 3 and word.isascii() else word


def term(word: str) -> int:
    """The term of a lower-case word."""
    return crc32(stem(word).encode())


def exact_term(name: str) -> int:
    """The term of an identifier, letter for letter."""
    return crc32(name.encode("utf-8", "replace"))


def pack(terms: Iterable[int]) -> bytes:
    return array("I", terms).tobytes()


def unpack(packed: bytes) -> Terms:
    return np.frombuffer(packed, np.uint32)


def word_terms(tokens: Iterable[bytes]) -> bytes:
    """The term of each word in `tokens`, in order."""
    return b"".join(map(_WORDS.__getitem__, tokens))


def compound_terms(tokens: Iterable[bytes]) -> bytes:
    """A term for each identifier of several words, the same for `url_map`, `URLMap`, `urlmap`."""
    return b"".join(map(_COMPOUNDS.__getitem__, tokens))


def text_terms(text: str) -> bytes:
    tokens = split_tokens(text)
    return word_terms(tokens) + compound_terms(tokens)


def pair_terms(words: Terms) -> Terms:
    """A term for each two neighbouring words."""
    return words[:-1] * np.uint32(0x9E3779B1) + words[1:]


class _Memo(dict[bytes, bytes]):
    """A cache whose hits run no Python code, which `functools.cache` cannot match for speed."""

    def __init__(self, compute: Callable[[str], bytes]) -> None:
        self._compute = compute

    def __missing__(self, token: bytes) -> bytes:
        if len(self) > _MEMO_SIZE:
            self.clear()
        self[token] = packed = self._compute(token.decode())
        return packed


def _is_one_word(token: str) -> bool:
    """Most tokens are, and this is far quicker to tell than by splitting them."""
    return token.isalpha() and token[1:].islower() and (token.isascii() or max(token) < "\u2e80")


def _words(token: str) -> bytes:
    if _is_one_word(token):
        return _pack_one(term(token.casefold()))
    return b"".join([_WORD_TERMS[word.encode()] for word in split_words(token)])


def _compounds(token: str) -> bytes:
    if _is_one_word(token):
        return b""
    if token.isascii():
        words = split_words(token)
        return _pack_one(term("".join(words))) if len(words) > 1 else b""
    # One Chinese character is often a word, and a name may touch Chinese text without a space.
    found = _CHARACTERS_AND_NAMES.findall(token)
    return b"".join([_compounds(one) if one.isascii() else _pack_one(term(one)) for one in found])


_WORD_TERMS = _Memo(lambda word: _pack_one(term(word)))
_WORDS = _Memo(_words)
_COMPOUNDS = _Memo(_compounds)


@cache
def _stemmer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    return builder.filter(tantivy.Filter.stemmer("english")).build()
