"""Lists a project's files: tracked ones, and untracked ones that are not ignored."""

import logging
import os
import stat
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from codemate.errors import CodemateError
from codemate.workspace.git import GitError, feed_git, run_git, split_paths
from codemate.workspace.ignore import Matcher, matcher, read_patterns
from codemate.workspace.project import Project

log = logging.getLogger(__name__)

MAX_FILES = 500_000
# Outside git, nothing says which folders are the user's own work.
FOREIGN_FOLDERS = frozenset({"node_modules", "__pycache__", "site-packages"})
_OWN_HIDDEN_FOLDERS = frozenset({".github", ".gitlab", ".circleci", ".ci"})


def list_files(project: Project) -> list[str]:
    """Sorted paths relative to the root, with forward slashes. No link among them leaves it."""
    return sorted(file_statuses(project))


def file_statuses(project: Project) -> dict[str, os.stat_result]:
    """What `list_files` lists, in no order, each with its own status and not its target's."""
    return {
        path: status
        for path, status in scan_files(project)
        if stat.S_ISREG(status.st_mode) or _is_link_to_own_file(project.root, path)
    }


def scan_files(project: Project) -> Iterator[tuple[str, os.stat_result]]:
    """Each file and link on disk with its status, those of submodules too, in a stable order."""
    root, folders = project.root, project.folders
    own = tuple(
        f"{folder.relative_to(root).as_posix()}/"
        for folder in (folders.cache.resolve(), folders.data.resolve())
        if folder.is_relative_to(root)
    )
    found = _scan(root, "", in_git=project.git_folder is not None)
    yield from islice((entry for entry in found if not entry[0].startswith(own)), MAX_FILES)
    if next(found, None):
        raise CodemateError(
            f"{root} holds over {MAX_FILES:,} files.",
            "Start codemate in one project's folder, or list what is not yours in .gitignore.",
        )


def ignored_among(root: Path, paths: Collection[str]) -> set[str]:
    """Those that git ignores, whether they exist or not. Blocks."""
    if paths:
        with suppress(GitError):  # It also fails when there are none, and outside a repository.
            listed = (f"./{path}\0" for path in paths)  # A leading colon would mean something.
            found = split_paths(feed_git(root, listed, "check-ignore", "-z", "--stdin"))
            return {path.removeprefix("./") for path in found}
    return set()


def _scan(root: Path, prefix: str, *, in_git: bool) -> Iterator[tuple[str, os.stat_result]]:
    folder = os.path.join(root, prefix)
    for name in _names(Path(folder), in_git=in_git):
        try:
            status = os.lstat(folder + name)
        except OSError:
            continue  # Deleted, or left out of a sparse checkout.
        if stat.S_ISDIR(status.st_mode):
            # Git lists a submodule, or a repository cloned inside another, as one entry.
            if os.path.lexists(os.path.join(folder, name, ".git")):
                yield from _scan(root, f"{prefix}{name.rstrip('/')}/", in_git=True)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield prefix + name, status


def _names(folder: Path, *, in_git: bool) -> Iterator[str]:
    if not in_git:
        yield from _walk(folder, "", ())
        return
    list_ = partial(run_git, folder, "ls-files", "-z")
    with ThreadPoolExecutor(1, "codemate-untracked") as pool:
        # Git has to walk the tree for these, and meanwhile the caller can look at the others.
        untracked = pool.submit(list_, "--others", "--exclude-standard")
        try:
            tracked = list_("--cached")
        except GitError as error:
            log.info("Walking the folder instead of asking git: %s", error)
            yield from _walk(folder, "", ())
            return
        # A file in a merge conflict is listed once for each side.
        yield from (name for name in dict.fromkeys(split_paths(tracked)) if name != "./")
        yield from (name for name in split_paths(untracked.result()) if name != "./")


def _walk(root: Path, prefix: str, rules: tuple[tuple[str, Matcher], ...]) -> Iterator[str]:
    """`rules` are the .gitignore files above, each with the folder that it speaks of."""
    try:
        entries = sorted(os.scandir(root / prefix), key=lambda entry: entry.name)
        if patterns := read_patterns(root / prefix / ".gitignore"):
            rules = (*rules, (prefix, matcher(patterns)))
    except (OSError, CodemateError) as error:
        log.info("Leaving out the folder %s: %s", root / prefix, error)
        return
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        path = prefix + entry.name + ("/" if is_folder else "")
        if entry.name == ".git" or any(ignores(path[len(base) :]) for base, ignores in rules):
            continue
        if not is_folder:
            yield path
        elif not is_foreign(entry):
            yield from _walk(root, path, rules)


def is_foreign(folder: os.DirEntry[str]) -> bool:
    return (
        folder.name in FOREIGN_FOLDERS
        or (folder.name.startswith(".") and folder.name not in _OWN_HIDDEN_FOLDERS)
        or os.path.exists(os.path.join(folder.path, "pyvenv.cfg"))
    )


def _is_link_to_own_file(root: Path, path: str) -> bool:
    target = Path(os.path.realpath(root / path))
    return target.is_relative_to(root) and target.is_file()
