"""Signals from the kind of file. A penalty gives way when the query asks for that kind."""

import re

import numpy as np

from codemate.retrieval.chunking.languages import SymbolKind
from codemate.retrieval.chunking.roles import Role, is_code
from codemate.retrieval.ranking.candidates import PACKAGE_FILES, Candidates
from codemate.retrieval.ranking.scoring import relative
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.tables import table

_SMALL_SHARE = 0.09
_AUTOMATION_SHARE = 0.7  # CI and hooks name every tool that they run, and set up none.
_MANIFESTS = frozenset({"pyproject", "package", "Cargo", "go", "pom", "composer", "Gemfile"})


def asked_for(pool: Candidates) -> Array:
    """it is the kind of file that the query asks for"""
    roles = pool.features.roles[pool.files]
    values = np.isin(roles, list(pool.query.wanted)).astype(float)
    for row in np.flatnonzero(values):
        if roles[row] == Role.DOCS and is_code(pool.paths[row]):
            values[row] = 0  # A sample among the docs is no page.
        elif roles[row] == Role.CONFIG and _is_automation(pool.paths[row]):
            values[row] = 1 if _is_automation(pool.query.title) else _AUTOMATION_SHARE
    return values


def package_file(pool: Candidates) -> Array:
    """it is the front file of a package"""
    fronts = PACKAGE_FILES | _MANIFESTS if Role.CONFIG in pool.query.wanted else PACKAGE_FILES
    return np.array([path.rpartition("/")[2].partition(".")[0] in fronts for path in pool.paths])


def is_test(pool: Candidates) -> Array:
    """it is a test, and none was asked for"""
    return _unasked(pool, Role.TEST)


def is_example(pool: Candidates) -> Array:
    """it is an example, or a copy of another project"""
    return _unasked(pool, Role.EXAMPLE, Role.VENDORED)


def is_prose(pool: Candidates) -> Array:
    """it is documentation, and none was asked for"""
    return _unasked(pool, Role.DOCS, Role.CHANGELOG)


def is_data(pool: Candidates) -> Array:
    """it is configuration, markup or data, and none was asked for"""
    return _unasked(pool, Role.CONFIG, Role.MARKUP, Role.DATA)


def is_aside(pool: Candidates) -> Array:
    """it lies outside the main folders of source, as scripts and tools do"""
    snapshot = pool.snapshot
    is_source = pool.features.roles == Role.SOURCE
    shares = relative(np.bincount(snapshot.top_folders, snapshot.file_lengths * is_source))
    is_small = shares[snapshot.top_folders[pool.files]] < _SMALL_SHARE
    return np.asarray(is_small & is_source[pool.files])


def file_size(pool: Candidates) -> Array:
    """the file's size"""
    return np.asarray(np.log1p(pool.snapshot.file_lengths[pool.files]) / 8)


def path_depth(pool: Candidates) -> Array:
    """how deep it lies, compared with the other matches"""
    depths = np.array([path.count("/") for path in pool.paths])
    return np.asarray(
        np.tanh((depths - np.average(depths, weights=pool.first_guess**4 + 1e-9)) / 2)
    )


def declares_only(pool: Candidates) -> Array:
    """how few of its definitions are functions with a body"""
    snapshot = pool.snapshot
    is_function = snapshot.column("symbol.kind") == SymbolKind.FUNCTION
    functions = np.bincount(snapshot.symbol_files, is_function, len(snapshot.paths))[pool.files]
    return np.asarray(1 - functions / (snapshot.column("file.symbols")[pool.files] + 1))


def _is_automation(text: str) -> bool:
    return bool(re.search(table("words")["automation"], text, re.VERBOSE | re.IGNORECASE))


def _unasked(pool: Candidates, *roles: Role) -> Array:
    unasked = [role for role in roles if role not in pool.query.wanted]
    is_named = pool.features.named_files[pool.files] * (len(pool.query.words) <= 8)
    return np.asarray(np.isin(pool.features.roles[pool.files], unasked) * (1 - is_named))
