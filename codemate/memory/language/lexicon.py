"""Loads the word lists and patterns in this folder."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache

from codemate.retrieval import stemming
from codemate.runtime.resources import data_table, data_text


@dataclass(frozen=True)
class Family:
    """Alternatives that exclude each other."""

    members: frozenset[str]
    subjects: frozenset[str]  # The things that take only one of them.
    implied: frozenset[str]  # What goes without saying once a member is named.


@dataclass(frozen=True)
class Lexicon:
    """The words that statements are read with. A grammar word's concept starts with ~."""

    forms: dict[str, str]  # The concept of each spelling.
    stems: dict[tuple[str, ...], str]  # The same, for a word or a phrase in any inflection.
    families: dict[str, list[Family]]
    classes: dict[str, frozenset[str]]


@cache
def lexicon() -> Lexicon:
    grammar = data_table(__package__, "grammar.toml")
    groups = [(f"~{role}", spellings.split()) for role, spellings in grammar["roles"].items()]
    listed = [line.split(":", 1) for line in _lines("families.txt")]
    spelled = " ".join((*_lines("concepts.txt"), *(members for _, members in listed))).split()
    groups += [(one.split("|")[0], one.split("|")) for one in spelled]

    forms: dict[str, str] = {}
    stems: dict[tuple[str, ...], str] = {}
    for concept, spellings in groups:
        for spelling in spellings:
            forms.setdefault(spelling, concept)
            # Grammar words are listed in each form: "called" is one, and "calls" is not.
            if spelling.isascii() and ("-" in spelling or not concept.startswith("~")):
                stems.setdefault(tuple(map(stem, spelling.split("-"))), concept)

    def named(words: str) -> frozenset[str]:
        return frozenset(forms.get(word) or stem(word) for word in re.findall(r"[^\s|?]+", words))

    families = defaultdict(list)
    for subjects, members in listed:
        family = Family(named(members), named(subjects), named(subjects.partition("?")[0]))
        for member in family.members:
            families[member].append(family)
    classes = {name: named(words) for name, words in grammar["classes"].items()}
    return Lexicon(forms, stems, dict(families), classes)


@cache
def pattern(name: str) -> re.Pattern[str]:
    """One of the expressions in `patterns.toml`. `<name>` inside one stands for another."""
    return re.compile(_source(name), re.VERBOSE | re.IGNORECASE | re.ASCII | re.DOTALL)


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    return stemming.stem(word) if word.isalpha() else word


def _source(name: str) -> str:
    source = data_table(__package__, "patterns.toml")[name].replace(r"\W", r"(?u:\W)")
    return re.sub(r"(?<!\?P)<([a-z_]+)>", lambda found: f"(?:{_source(found[1])}\n)", source)


def _lines(name: str) -> list[str]:
    return re.findall(r"^[^#\n].*", data_text(__package__, name), re.MULTILINE)
