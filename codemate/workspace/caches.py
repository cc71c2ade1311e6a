"""Recognises the caches, logs and build output that tools leave in a project."""

from functools import cache, lru_cache
from pathlib import Path

from codemate.workspace.ignore import Matcher, matcher


def is_cache(path: str) -> bool:
    """Whether `path` is a cache, or is inside one. A folder's path ends with a slash."""
    return _matcher("caches.txt")(path)


@lru_cache(10_000)
def is_generated(path: str) -> bool:
    """Like `is_cache`, and for logs, dependencies and build output too."""
    return is_cache(path) or _matcher("generated.txt")(path)


@cache
def _matcher(name: str) -> Matcher:
    return matcher(Path(__file__).with_name(name).read_text("utf-8").splitlines())
