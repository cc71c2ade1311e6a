"""Picks, by a cheap first guess, the few files that are worth measuring by every signal."""

from functools import cached_property

import numpy as np

from codemate.retrieval.ranking.evidence import Evidence
from codemate.retrieval.ranking.scoring import relative, top
from codemate.retrieval.reading.terms import split_words, stem
from codemate.retrieval.store.arrays import Array

COUNT = 100
# These take their folder's name.
PACKAGE_FILES = frozenset({"__init__", "index", "mod", "lib", "main"})


class Candidates:
    """`files` are numbers in the snapshot; `paths` and `first_guess` run parallel to them."""

    def __init__(
        self, evidence: Evidence, allowed: Array | None = None, count: int = COUNT
    ) -> None:
        self.evidence = evidence
        self.snapshot = evidence.snapshot
        self.query = evidence.query
        allowed = self.snapshot.live["file"] if allowed is None else allowed
        guess = _first_guess(evidence) * allowed
        meaning = evidence.best_meanings * allowed
        favour = np.sqrt(evidence.role_priors)
        picks = [
            top(guess * favour, count),
            top(guess, count // 5),
            top(meaning * favour, count // 3),
        ]
        self.files: Array = np.unique(np.concatenate(picks))
        self.paths = [self.snapshot.paths[file] for file in self.files]
        self.first_guess: Array = (guess * favour)[self.files]

    def scaled(self, values: Array, floor: float = 1e-9) -> Array:
        """The candidates' `values` as a share of the best of them, or of `floor` if that is more.

        Files that are not asked for count for less in setting the scale, or one test that repeats
        the query would flatten the differences among all the rest.
        """
        own = values[self.files]
        best = (own * self.evidence.role_priors[self.files] ** 0.25).max(initial=floor)
        return np.asarray(own / best)

    def name_shares(self, words: list[str]) -> Array:
        """The share of each file's name that `words` spell, even shortened or run together."""
        forms = {form for word in words for form in (word, stem(word)) if len(form) > 1}
        return np.array([_spelled_share(name, forms) for name in self._names])

    @cached_property
    def _names(self) -> list[list[str]]:
        names = []
        for path in self.paths:
            *folders, name = path.split("/")
            name = name.lstrip(".").partition(".")[0]
            names.append(split_words(folders[-1] if name in PACKAGE_FILES and folders else name))
        return names


def _first_guess(evidence: Evidence) -> Array:
    guess: Array = (
        evidence.word_match
        + relative(evidence.path_words.total(evidence.query.weights)) / 2
        + relative(evidence.defined) / 2
        + evidence.named_files
    )
    return guess


def _spelled_share(name: list[str], forms: set[str]) -> float:
    spelled = 0.0
    for part in name:
        if part in forms or stem(part) in forms:
            spelled += len(part)
        elif len(part) > 2 and any(form.startswith(part) for form in forms):
            spelled += len(part) * 0.8
        elif len(part) > 4:
            inside = [
                f
                for f in forms
                if len(f) > 2 and (part.startswith(f) or (len(f) > 3 and f in part))
            ]
            covered = {
                n for form in inside for n in range(part.find(form), part.find(form) + len(form))
            }
            spelled += len(covered)
    return spelled / max(sum(map(len, name)), 1)
