"""Loads the word lists and patterns in this folder."""

import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

CJK = "\u3040-\u30ff\u3400-\u9fff々"


@dataclass(frozen=True)
class Family:
    """Alternatives that exclude each other, and the `topics` that naming one of them implies.

    The members of a `qualifies` family, such as languages, more often say where a rule holds.
    """

    members: frozenset[str]
    topics: frozenset[str]
    qualifies: bool


@dataclass(frozen=True)
class Lexicon:
    """`forms` and `stems` map a spelling to its concept. A grammar word's concept starts with ~."""

    forms: dict[str, str]
    stems: dict[tuple[str, ...], str]
    families: dict[str, list[Family]]
    classes: dict[str, frozenset[str]]


@cache
def lexicon() -> Lexicon:
    grammar = _table("grammar")
    groups = [(f"~{role}", spellings.split()) for role, spellings in grammar["roles"].items()]
    groups += [(line.split()[0], line.split()) for line in _lines("concepts.txt")]
    families = defaultdict(list)
    for line in _lines("families.txt"):
        topics, _, listed = line.partition(":")
        members = [member.split("|") for member in listed.split()]
        groups += [(spellings[0], spellings) for spellings in members]
        family = Family(
            frozenset(spellings[0] for spellings in members),
            frozenset(topics.removeprefix("?").split()),
            qualifies=topics.startswith("?"),
        )
        for member in family.members:
            families[member].append(family)

    forms: dict[str, str] = {}
    stems: dict[tuple[str, ...], str] = {}
    for concept, spellings in groups:
        for spelling in spellings:
            forms.setdefault(spelling, concept)
            if spelling.isascii():
                stems.setdefault(tuple(map(stem, spelling.split("-"))), concept)
    classes = {name: frozenset(words.split()) for name, words in grammar["classes"].items()}
    return Lexicon(forms, stems, dict(families), classes)


@cache
def pattern(name: str) -> re.Pattern[str]:
    """One of the expressions in `patterns.toml`. `<name>` inside one stands for another."""
    return re.compile(_source(name), re.VERBOSE | re.IGNORECASE | re.ASCII | re.DOTALL)


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    if len(word) < 4 or not word.isascii() or not word.isalpha():
        return word
    return str(_stemmer().analyze(word)[0])


@cache
def _stemmer() -> Any:
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer("english")).build()


def _source(name: str) -> str:
    source = _table("patterns")[name]
    return re.sub(r"(?<!\?P)<([a-z_]+)>", lambda found: f"(?:{_source(found[1])}\n)", source)


@cache
def _table(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text("utf-8"))


def _lines(name: str) -> list[str]:
    lines = (files(__package__) / name).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("# ")]
