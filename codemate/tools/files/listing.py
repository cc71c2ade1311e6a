"""Finds the files that a file, folder or glob stands for, and sums up a long list of them."""

import logging
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from codemate.errors import CodemateError
from codemate.tools.permissions.paths import ResolvedPath, locate
from codemate.workspace.caches import is_cache
from codemate.workspace.git import GitError, run_git, split_paths
from codemate.workspace.globs import MAX_EXPANSIONS, MAX_GLOB_CHARACTERS, expand_braces
from codemate.workspace.ignore import matcher
from codemate.workspace.project import Project
from codemate.workspace.tree import file_statuses

log = logging.getLogger(__name__)

MAX_WALKED = 50_000  # Files below a folder that is ignored, or outside the project.
MAX_WILDCARDS = 12


def check_glob(glob: str) -> None:
    """Refuse one that is over a limit."""
    fix = "Write a simpler one, like src/**/*.py."
    if len(glob) > MAX_GLOB_CHARACTERS:
        raise CodemateError(f"The glob is over {MAX_GLOB_CHARACTERS:,} characters long.", fix)
    for expanded in expand_braces(glob):
        if re.search(r"(?<!\\)\{[^{}]*(?:,|\d\.\.\d)[^{}]*\}", expanded):
            raise CodemateError(f"The glob has over {MAX_EXPANSIONS:,} alternatives.", fix)
        if len(re.findall(r"\*+", expanded)) > MAX_WILDCARDS:
            raise CodemateError(f"The glob is over the limit of {MAX_WILDCARDS} wildcards.", fix)


def own_files(project: Project, place: ResolvedPath) -> dict[str, os.stat_result]:
    """The project's files that are not ignored, when `place` may be among them."""
    return file_statuses(project) if place.inside and not project.is_too_broad else {}


def files_at(project: Project, place: ResolvedPath, listed: Iterable[str]) -> list[str]:
    """Those of the `listed` files at `place`. Naming a folder that has none reaches all in it."""
    if os.path.isfile(place.path):
        return [place.name]
    folder = next(one for one in (place.path, *place.path.parents) if os.path.isdir(one))
    name = locate(project.root, folder).name
    prefix = "" if name == "." else f"{name.rstrip('/')}/"
    glob = place.name.removeprefix(prefix) if folder != place.path else ""
    if glob and not re.search(r"[*?\[{]", glob) and "/" in place.name:
        return []
    under = sorted(path.removeprefix(prefix) for path in listed if path.startswith(prefix))
    if not under and (prefix or (project.is_too_broad and not glob)):
        under = sorted(islice(_walk(folder), MAX_WALKED + 1))
        if len(under) > MAX_WALKED:
            raise CodemateError(f"{name} holds over {MAX_WALKED:,} files.", "Name a folder in it.")
    if glob:
        under = _matching(under, glob, at_any_depth="/" not in place.name)
    return [prefix + path for path in under]


def ignored_at(project: Project, place: ResolvedPath) -> list[str]:
    """The topmost paths below the folder `place` that git ignores, less caches."""
    if not (project.git_folder and place.inside and os.path.isdir(place.path)):
        return []
    listing = ("ls-files", "-z", "-oi", "--exclude-standard", "--directory", "--full-name")
    try:
        names = split_paths(run_git(place.path, *listing))
    except GitError as error:
        log.info("Git cannot say what it ignores: %s", error)
        return []
    return [name for name in names if not is_cache(name) and name.rstrip("/") != place.name]


def by_folder(paths: Sequence[str]) -> list[str]:
    """The entries of the folder that holds all of `paths`, with a count for each subfolder."""
    shared = posixpath.commonpath(paths) if len(paths) > 1 else ""
    prefix = f"{shared}/" if shared else ""
    entries = Counter("".join(path.removeprefix(prefix).partition("/")[:2]) for path in paths)
    folders = [f"{prefix}{name} ({count} files)" for name, count in entries.items() if "/" in name]
    return [*folders, *(prefix + name for name in entries if "/" not in name)]


def _matching(paths: Sequence[str], glob: str, *, at_any_depth: bool) -> list[str]:
    """`{a,b}` means either. Brackets that some path holds, as in `[locale]`, mean themselves."""

    def literal_if_real(brackets: re.Match[str]) -> str:
        is_real = any(brackets[0] in path for path in paths)
        return brackets[0].replace("[", "\\[") if is_real else brackets[0]

    glob = re.sub(r"(?<![\\\[])\[++[^\]/]*+\]+", literal_if_real, glob)
    matches = matcher(("**/" if at_any_depth else "/") + one for one in expand_braces(glob))
    return [path for path in paths if matches(path)]


def _walk(folder: Path) -> Iterator[str]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in names)
