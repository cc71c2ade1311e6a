"""Ranks memories for a request by relevance, use and recency."""

import math
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise

from codemate.memory.language.lexicon import lexicon
from codemate.memory.language.relation import implied_by
from codemate.memory.language.words import concepts
from codemate.memory.record import Memory
from codemate.retrieval.tables import table
from codemate.workspace.text import CJK

# Weights, in standard deviations of similarity.
_WORDS = 1.5
_USE = 0.1
_RECENCY = 0.15
_HALF_LIFE_SECONDS = 30 * 86_400
# The weight of a term that is only implied, as "test" is by pytest.
_IMPLIED = 0.5
# The cosine at which a memory counts as used, even with no word in common.
_RELEVANT = 0.5
_LONGEST_REQUEST = 3_000


@dataclass(frozen=True)
class Ranked:
    """A memory in a ranking."""

    memory: Memory
    score: float
    relevant: bool  # It bears on the request, and so counts as used.


def rank(
    request: str, memories: Sequence[Memory], similarities: Sequence[Sequence[float]] = ()
) -> list[Ranked]:
    """Best first. `similarities` holds a row of cosines for each model that is ready."""
    if not memories:
        return []
    matches = match_words(shorten(request), [searchable(memory) for memory in memories])
    best = max(*matches, math.log(len(memories) + 1))
    rows = [_standardise(row) for row in similarities]
    meanings = [sum(column) / len(rows) for column in zip(*rows, strict=True)]
    closest = [max(column) for column in zip(*similarities, strict=True)]
    present = time.time()
    ranked = []
    for at, memory in enumerate(memories):
        age = max(present - memory.moment, 0)
        score = _WORDS * matches[at] / best + (meanings[at] if rows else 0)
        score += _USE * math.log1p(min(memory.uses, 20)) + _RECENCY / 2 ** min(
            age / _HALF_LIFE_SECONDS, 50
        )
        relevant = matches[at] >= 0.4 * best or bool(rows and closest[at] >= _RELEVANT)
        ranked.append(Ranked(memory, score, relevant))
    return sorted(ranked, key=lambda found: found.score)[::-1]


def shorten(request: str) -> str:
    """The two ends of a long paste: the question is at one, and an error's message at the other."""
    half = _LONGEST_REQUEST // 2
    return request if len(request) <= _LONGEST_REQUEST else f"{request[:half]}\n{request[-half:]}"


def searchable(memory: Memory) -> str:
    """Its text, and those of its keywords that add to it. Words and meaning are matched on this."""
    return _with_keywords(memory.text, memory.keywords)


@lru_cache(maxsize=20_000)
def _with_keywords(text: str, keywords: tuple[str, ...]) -> str:
    more = [word for word in keywords if word.casefold() not in text.casefold()]
    return f"{text} ({', '.join(more)})" if more else text


def match_words(request: str, texts: Sequence[str]) -> list[float]:
    """BM25 without term counts, which mean little in one sentence."""
    if not texts:
        return []
    asked = _terms(request)
    held = [_terms(text) for text in texts]
    common = [asked.keys() & terms.keys() for terms in held]
    frequency = Counter(term for terms in common for term in terms)
    idf = {
        term: asked[term] * math.log(1 + (len(held) + 1) / (count + 0.5))
        for term, count in frequency.items()
    }
    average = sum(map(len, held)) / len(held) or 1
    return [
        sum(idf[term] * terms[term] for term in shared) / (0.7 + 0.3 * len(terms) / average)
        for terms, shared in zip(held, common, strict=True)
    ]


@lru_cache(maxsize=20_000)
def _terms(text: str) -> dict[str, float]:
    """Each term with its weight."""
    known = lexicon()
    said = [concept.lower() for concept in concepts(text) if not _is_stop_word(concept)]
    terms = dict.fromkeys(implied_by(set(said)), _IMPLIED)
    for name in re.findall(r"\w*(?:[a-z][A-Z]|[A-Za-z][_./-][A-Za-z])[\w./-]*", text, re.ASCII):
        parts = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
        terms |= dict.fromkeys(concepts(parts), 0.8)
    for concept in said:
        is_letter = len(concept) == 1 and concept not in known.classes["languages"]
        slight = is_letter or concept in known.classes["light"]
        terms[concept] = 0.25 if slight else 1.0
    for first, second in pairwise(said):
        if _is_character(first) and _is_character(second):
            terms[first + second] = 0.7
    return terms


def _is_stop_word(concept: str) -> bool:
    """Such a word can change what a statement means, but says nothing of what it is about."""
    return concept in _stop_words() or "\u3041" <= concept[0] <= "\u309f"


@cache
def _stop_words() -> frozenset[str]:
    return frozenset(concepts(table("words")["stop"]))


def _is_character(concept: str) -> bool:
    return len(concept) == 1 and not concept.isascii() and bool(re.match(f"[{CJK}]", concept))


def _standardise(row: Sequence[float]) -> list[float]:
    mean = sum(row) / len(row)
    # A few memories say little about the spread, so it has a floor.
    spread = max(math.sqrt(sum((value - mean) ** 2 for value in row) / len(row)), 0.05)
    return [(value - mean) / spread for value in row]
