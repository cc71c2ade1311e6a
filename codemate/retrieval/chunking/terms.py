"""Turns text into terms: 32-bit hashes of words, with identifiers split and words stemmed.

Runs of terms travel as packed bytes, which Python joins and numpy reads at the speed of C.
"""

import re
import struct
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from codemate.retrieval.stemming import stem

Terms = NDArray[np.uint32]

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_FIRST_CJK = "\u2e80"
_ASCII_PARTS = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SCRIPT_RUNS = re.compile(rf"([{_CJK}]+)|([^\W{_CJK}]+)")
_SEPARATORS = bytes(
    code if code > 127 or chr(code).isalnum() or chr(code) == "_" else 32 for code in range(256)
)
_CHARACTERS_AND_NAMES = re.compile(r"[\u3400-\u9fff]|[A-Za-z_]\w{3,}", re.ASCII)
_pack_one = struct.Struct("=I").pack
_LONGEST_NAME = 80  # Anything longer is encoded data.
_CACHE_SIZE = 400_000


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


def term(word: str) -> int:
    """The term of a lower-case word."""
    return crc32(stem(word).encode())


def exact_term(name: str) -> int:
    """The term of an identifier, letter for letter."""
    return crc32(name.encode("utf-8", "replace"))


def unpack(packed: bytes) -> Terms:
    return np.frombuffer(packed, np.uint32)


def analysed(tokens: Iterable[bytes]) -> list[tuple[bytes, bytes]]:
    """For each token, the packed terms of its words, in order, and those of its compounds.

    A compound is an identifier of several words, the same for `url_map`, `URLMap` and `urlmap`.
    """
    return list(map(_analyse, tokens))


def word_terms(text: str) -> Terms:
    return unpack(b"".join(words for words, _ in analysed(split_tokens(text))))


def compound_terms(text: str) -> Terms:
    return unpack(b"".join(compounds for _, compounds in analysed(split_tokens(text))))


def text_terms(text: str) -> Terms:
    """Of words and compounds alike."""
    return unpack(b"".join(chain.from_iterable(analysed(split_tokens(text)))))


def pair_terms(words: Terms) -> Terms:
    """A term for each two neighbouring words."""
    return words[:-1] * np.uint32(0x9E3779B1) + words[1:]


@lru_cache(_CACHE_SIZE)
def _analyse(written: bytes) -> tuple[bytes, bytes]:
    token = written.decode()
    # Most tokens are one word, which is far quicker to tell than to split them.
    if token.isalpha() and token[1:].islower() and (token.isascii() or max(token) < _FIRST_CJK):
        return _pack_one(term(token.casefold())), b""
    words = split_words(token)
    packed = b"".join(map(_packed_term, words))
    if token.isascii():
        return packed, _pack_one(term("".join(words))) if len(words) > 1 else b""
    # One Chinese character is often a word, and a name may touch Chinese text without a space.
    found = _CHARACTERS_AND_NAMES.findall(token)
    return packed, b"".join(
        _analyse(one.encode())[1] if one.isascii() else _packed_term(one) for one in found
    )


@lru_cache(_CACHE_SIZE)
def _packed_term(word: str) -> bytes:
    return _pack_one(term(word))
