"""Splits text into words, and gives each the concept that it names in any of the languages."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from codemate.memory.language.lexicon import lexicon, stem
from codemate.workspace.text import CJK

_LETTER = rf"[^\W{CJK}]"
_PIECES = rf"""
    (?P<quoted> `[^`\s]+` | (?<!{_LETTER})'[^'\s]+' | "[^"\s]+" )
  | (?P<katakana> [\u30a1-\u30fc]+ )
  | (?P<cjk> (?:(?![\u30a1-\u30fc]|\W)[{CJK}])+ )
  | (?P<word> (?:(?<![\w.])(?:--?|[.@$~/]{{1,3}}))? {_LETTER}+ (?:[-./:'@]{_LETTER}+)* [+\#/]* )
  | (?P<pause> [,;。、—\n()] | [.!?]+(?=\s|$) | \s-+\s )
  | (?P<symbol> : | [=!<>&|?%$\#^~]+ | [\U0001f300-\U0001faff\u2600-\u27bf] )
"""
_LONGEST_CJK, _LONGEST_PHRASE = 8, 3


class Word(NamedTuple):
    """One word of a statement."""

    text: str
    concept: str
    literal: bool = False  # It is quoted, or is a path or an identifier.

    @property
    def is_grammar(self) -> bool:
        return self.concept.startswith("~") and self.concept[1:].isalpha()


@lru_cache(maxsize=20_000)
def read_words(text: str) -> tuple[Word, ...]:
    """A Chinese character that is in no listed word stands alone, so no segmenter is needed."""
    forms, words = lexicon().forms, []
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    for piece in re.finditer(_PIECES, text, re.VERBOSE):
        if piece.lastgroup == "quoted":
            inner = piece[0][1:-1]
            known = forms.get(inner, "~")
            words.append(Word(inner, inner if known.startswith("~") else known, literal=True))
        elif piece.lastgroup == "word":
            words += _latin(piece[0])
        elif piece.lastgroup in ("cjk", "katakana"):
            words += _cjk(piece[0], is_katakana=piece.lastgroup == "katakana")
        else:
            symbol = "~pause" if piece.lastgroup == "pause" else forms.get(piece[0], piece[0])
            words.append(Word(piece[0], symbol))
    return tuple(_join_phrases(words))


def concepts(text: str) -> list[str]:
    """What `text` is about, in order, without its grammar words."""
    return [word.concept for word in read_words(text) if not word.is_grammar]


def telling_terms(text: str) -> set[str]:
    return set(concepts(text)) - lexicon().classes["light"]


def gloss(text: str) -> str:
    """A rough English rendering, word by word, of the listed Chinese and Japanese words."""
    spoken = {"~not": "don't", "~uses": "use", "~instead": "not", "~change": "now"}
    words = read_words(text)
    parts = (w.text if w.text.isascii() else spoken.get(w.concept, w.concept) for w in words)
    return " ".join(part for part in parts if part.isascii() and not part.startswith("~"))


def _latin(text: str) -> list[Word]:
    known, lower = lexicon(), text.lower()
    if lower in known.forms or lower.endswith("n't"):
        return [Word(text, known.forms.get(lower, "~not"))]
    if parts := re.fullmatch(r"([\d.]+)([a-z]{1,3})|(\w+)'s|([a-z]+)-([a-z-]+)", lower):
        return [word for part in parts.groups() if part for word in _latin(part.strip("-"))]
    if not lower.isalpha():
        return [Word(text, text.rstrip("/"), literal=True)] if text else []
    return [Word(text, known.stems.get((stem(lower),)) or stem(lower))]


def _cjk(text: str, *, is_katakana: bool) -> Iterator[Word]:
    forms, start = lexicon().forms, 0
    while start < len(text):
        ends = range(min(start + _LONGEST_CJK, len(text)), start, -1)
        listed = (text[start:end] for end in ends if text[start:end] in forms)
        found = next(listed, text[start:] if is_katakana else text[start])
        yield Word(found, forms.get(found, found))
        start += len(found)


def _join_phrases(words: list[Word]) -> Iterator[Word]:
    """Join the words of a listed phrase, such as "instead of"."""
    stems, start = [stem(word.text.lower()) for word in words], 0
    while start < len(words):
        ends = range(min(start + _LONGEST_PHRASE, len(words)), start + 1, -1)
        end = next((e for e in ends if tuple(stems[start:e]) in lexicon().stems), start + 1)
        text = " ".join(word.text for word in words[start:end])
        is_phrase = end > start + 1
        yield Word(text, lexicon().stems[tuple(stems[start:end])]) if is_phrase else words[start]
        start = end
