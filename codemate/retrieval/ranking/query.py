"""Reads a query: its words, the identifiers and files that it names, and what it asks for."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from codemate.retrieval.chunking import terms
from codemate.retrieval.chunking.roles import Role
from codemate.retrieval.chunking.terms import Terms
from codemate.retrieval.ranking.glossary import alternatives, translate
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.tables import table

MAX_CHARACTERS = 20_000
_MAX_TERMS = 400
_MAX_TITLE = 600
_ALTERNATIVE_WEIGHT = 0.5
_REPORT_WORDS = 40
_TWO_WORDS = re.compile(r"[a-z]{2} [a-z]{2,20} ")
_NAME = re.compile(r"(?<![\w$])[A-Za-z_$][\w$]*(?:(?:\.|::|#|->)[A-Za-z_$][\w$]*)*", re.ASCII)
_PATH = re.compile(
    r"(?<![\w.@+/\\-])[\w.@+/\\-]*\w\.[A-Za-z]\w{0,9}\b|(?<![\w.-])[\w.-]+(?:/[\w.-]+)+"
)
# Python's `File "a.py", line 3`, PHP's `a.php(3)`, and the `a.go:3` of nearly everything else.
_FRAME = re.compile(
    r"""(?<![\w.@+/\\-])([\w.@+/\\-]+\.[A-Za-z]\w{0,5})(?:", line |:|\(|#L)(\d{1,7})"""
)


@dataclass(frozen=True)
class Frame:
    """A place in a stack trace. `nearness` is 1 where the error was raised, and falls outward."""

    path: str
    line: int
    nearness: float


@dataclass(frozen=True)
class Query:
    """A search query, analysed.

    `weights` and the three masks run parallel to `terms`. The title is the first line. `names`
    gives each identifier the confidence, up to 1, that it is meant as code.
    """

    text: str
    title: str
    words: list[str]
    title_words: list[str]
    terms: Terms
    weights: Array
    in_title: Array
    in_prose: Array
    is_word: Array
    pairs: Terms
    names: dict[str, float]
    title_names: dict[str, float]
    paths: list[str]
    frames: list[Frame]
    wanted: frozenset[Role]
    has_code: bool


def read_query(text: str, wanted: frozenset[Role] = frozenset()) -> Query:
    """`wanted` are kinds of file that it is known to ask for, whatever its words."""
    text = text.strip()
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]}\n{text[-MAX_CHARACTERS // 2 :]}"
    title = text.partition("\n")[0][:_MAX_TITLE]
    wanted |= {role for role, asks in _requests().items() if asks.search(title)}
    if wanted and text == title:
        text = title = _without_kinds(title, wanted)
    words, title_words = content_words(text), content_words(title)
    counts = _count_terms(text, words)
    asked = np.fromiter(counts, np.uint32)[:_MAX_TERMS]
    sequence = terms.word_terms(text)
    return Query(
        text=text,
        title=title,
        words=words,
        title_words=title_words,
        terms=asked,
        weights=np.fromiter(counts.values(), np.float32)[:_MAX_TERMS],
        in_title=np.isin(asked, list(_count_terms(title, title_words))),
        in_prose=np.isin(asked, terms.text_terms(_prose(text) or title)),
        is_word=np.isin(asked, [terms.term(word) for word in set(words)]),
        pairs=np.array([*dict.fromkeys(terms.pair_terms(sequence))][: 2 * _MAX_TERMS], np.uint32),
        names=_names(text),
        title_names=_names(title),
        paths=list(dict.fromkeys(path.replace("\\", "/") for path in _PATH.findall(text))),
        frames=_frames(text),
        has_code="`" in text or "()" in text or looks_like_code(text),
        wanted=wanted,
    )


def in_english(query: Query) -> Query:
    """Its names and what it asks for are still read from its own words."""
    english = read_query(translate(query.text), query.wanted)
    names, title_names = english.names | query.names, english.title_names | query.title_names
    return replace(english, names=names, title_names=title_names, wanted=query.wanted)


def widened(query: Query, known: Callable[[Terms], Array]) -> Query:
    """In English, and with the glossary's other words for what it speaks of.

    Its Chinese and Japanese stay where the project has them too, which `known` tells for terms.
    """
    english, others = in_english(query), alternatives(query.text)
    added = dict.fromkeys(map(terms.term, others), _ALTERNATIVE_WEIGHT)
    added |= dict.fromkeys(query.terms[query.is_word & (known(query.terms) > 0)].tolist(), 1.0)
    added = {term: weight for term, weight in added.items() if term not in english.terms}
    every = np.ones(len(added), bool)
    return replace(
        english,
        title_words=english.title_words + others,
        terms=np.append(english.terms, np.fromiter(added, np.uint32)),
        weights=np.append(english.weights, np.fromiter(added.values(), np.float32)),
        in_title=np.append(english.in_title, every),
        in_prose=np.append(english.in_prose, every),
        is_word=np.append(english.is_word, every),
    )


def is_report(text: str) -> bool:
    """Whether it is long enough, as an issue or a log is, to need no other words than its own."""
    return len(content_words(translate(text[:MAX_CHARACTERS]))) > _REPORT_WORDS


def content_words(text: str) -> list[str]:
    """The words that carry meaning, or all of them when none does, as in the name `where`."""
    tokens = terms.split_tokens(text)
    words = [word for token in tokens for word in terms.split_words(token.decode())]
    return [word for word in words if not is_stop_word(word)] or words


def is_stop_word(word: str) -> bool:
    return word in _stop_words()


def looks_like_code(name: str) -> bool:
    return bool(re.search(r"[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}|_|\w\w(?:\.|::|#|->)\w|\w\.\w\w", name))


def _without_kinds(title: str, wanted: frozenset[Role]) -> str:
    """In "examples of the cart", every candidate is an example, so only the cart counts."""
    named = (table("words")["kinds"].get(role.name.lower(), "") for role in wanted)
    kinds = "|".join(" ".join(named).split())
    subject = re.sub(rf"(?<![\w./-])(?:{kinds})(?![\w/-]|\.\w)", "", title, flags=re.IGNORECASE)
    return title if all(map(is_stop_word, content_words(subject))) else subject.strip()


def _count_terms(text: str, words: list[str]) -> dict[int, float]:
    counts = Counter(map(terms.term, words))
    counts.update(terms.compound_terms(text).tolist())
    weighted = {term: 1 + math.log(count) for term, count in counts.items()}
    # "thread pool" should find `threadpool` and `ThreadPool`.
    for first, second in pairwise(content_words(text.partition("\n")[0][:_MAX_TITLE])):
        if first.isascii():
            weighted.setdefault(terms.term(first + second), 0.5)
    return weighted


def _prose(text: str) -> str:
    """The lines that read like sentences."""
    lines = (line for part in text.split("```")[::2] for line in part.split("\n"))
    return " ".join(line for line in lines if len(_TWO_WORDS.findall(line)) >= 2)


def _names(text: str) -> dict[str, float]:
    found = list(_NAME.finditer(text))
    names: dict[str, float] = {}
    for match in found:
        before, after = text[max(match.start() - 1, 0) : match.start()], text[match.end() :][:1]
        if looks_like_code(match[0]) or before == "`" or after == "(" or len(found) == 1:
            confidence = 1.0
        elif is_stop_word(match[0].lower()):
            continue
        else:
            confidence = 0.6 if match[0][0].isupper() else 0.2
        parts = re.split(r"\.|::|#|->", match[0])
        for name in (*parts, *map(".".join, pairwise(parts))):
            names[name] = max(names.get(name, 0), confidence)
    return dict(list(names.items())[: 2 * _MAX_TERMS])


def _frames(text: str) -> list[Frame]:
    found = _FRAME.findall(text)
    if "Traceback" in text or '", line ' in text:
        found.reverse()  # Python alone prints the innermost frame last.
    return [
        Frame(path.replace("\\", "/"), int(line), 1 / (1 + depth / 2))
        for depth, (path, line) in enumerate(found[:50])
    ]


@cache
def _stop_words() -> frozenset[str]:
    return frozenset(table("words")["stop"].split())


@cache
def _requests() -> dict[Role, re.Pattern[str]]:
    patterns = table("words")["asks_for"].items()
    return {Role[role.upper()]: re.compile(pattern, re.X | re.I) for role, pattern in patterns}
