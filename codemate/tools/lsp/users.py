"""Finds the files that are likely to use what an edit changed."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from codemate.retrieval.chunking.terms import exact_term
from codemate.retrieval.store.snapshot import Snapshot
from codemate.tools.files.diffs import differences
from codemate.tools.lsp.languages import ServedLanguage, language_of

FIRST_USERS = 8  # How many of the likely ones are checked at once.

_NAME = re.compile(r"[^\W\d]\w*")
_FIELD = re.compile(r"\.(\w+)\s*[:=]")  # A method can define one by assigning to it.


@dataclass(frozen=True)
class OutlineEntry:
    """Something that a file defines. Lines count from 0."""

    name: str
    name_line: int
    lines: range
    is_function: bool


def words(text: str) -> set[str]:
    return set(_NAME.findall(text))


def module_name(path: str) -> str:
    """The last word by which other files import it."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "index", "mod") else file.stem


def changed_names(
    before: str, after: str, definitions: Sequence[OutlineEntry], language: ServedLanguage
) -> set[str]:
    """The names whose meaning may have changed for other files. `definitions` are of `before`."""
    lines = before.split("\n")
    changed = [one.old for one in differences(lines, after.split("\n"))]
    fields = {name for old in changed for at in old for name in _FIELD.findall(lines[at])}
    if not language.infers_results:
        bodies = [_body(one, lines) for one in definitions if one.is_function]
        changed = [
            old
            for old in changed
            if not any(body.start <= old.start and old.stop <= body.stop for body in bodies)
        ]
    removed = fields | words(" ".join(lines[at] for old in changed for at in old))
    touched = (
        one.name
        for one in definitions
        if any(old.start < one.lines.stop and one.lines.start < old.stop for old in changed)
    )
    return (removed - words(after)) | words(" ".join(touched))


def _body(function: OutlineEntry, lines: Sequence[str]) -> range:
    """The lines after the one on which its parameters end."""
    depth = 0
    for at in range(function.name_line, min(function.lines.stop, len(lines))):
        depth += lines[at].count("(") - lines[at].count(")")
        if depth <= 0:
            return range(at + 1, function.lines.stop)
    return range(0)


def is_defined(snapshot: Snapshot, name: str) -> bool:
    return bool(_find(snapshot, "defines", name))


def mentioning(snapshot: Snapshot, language: ServedLanguage, name: str) -> list[str]:
    """The language's files that have `name` as a word."""
    paths = (snapshot.paths[file] for file in _find(snapshot, "mentions", name))
    return [path for path in paths if language_of(path) is language]


def likely_users(
    snapshot: Snapshot, language: ServedLanguage, names: Mapping[str, Collection[str]]
) -> list[str]:
    """The files that have any of the `names` that changed in each path, the likeliest first.

    A rare name counts most, and so does naming the module or its package.
    """
    scores: dict[str, float] = {}
    for path, changed in names.items():
        module = {module_name(path), PurePosixPath(path).parent.name}
        for name in [*changed, *module]:
            paths = mentioning(snapshot, language, name)
            for user in paths if name in changed else scores.keys() & paths:
                scores[user] = scores.get(user, 0) + math.log1p(len(snapshot.paths) / len(paths))
    return sorted(scores.keys() - names.keys(), key=lambda user: (-scores[user], user))


def _find(snapshot: Snapshot, field: str, name: str) -> list[int]:
    terms = np.array([exact_term(name)], np.uint32)
    return snapshot.find(field, terms).documents.tolist() if snapshot.segments else []
