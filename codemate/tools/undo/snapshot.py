"""Records a project's files, to find out afterwards what a command changed."""

import json
import logging
import os
import stat
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate, islice
from pathlib import Path

from codemate.errors import CodemateError
from codemate.tools.undo.state import (
    FileState,
    FileStep,
    StateKind,
    parents,
    read_state,
    stamp,
    unkept,
)
from codemate.tools.undo.store import UndoStore
from codemate.workspace.atomic import is_draft
from codemate.workspace.caches import is_generated
from codemate.workspace.git import GitError, run_git, split_paths
from codemate.workspace.ignore import matcher, read_patterns

log = logging.getLogger(__name__)

MAX_ENTRIES = 200_000
MAX_NEW_BYTES = 1_000_000_000
MAX_IGNORED_ENTRIES = 5_000  # Inside ignored folders. Past it, such a folder counts as one path.
SMALL_FOLDER_ENTRIES = 200  # Up to this, it is an ordinary folder that holds only ignored files.
# Ignored files, such as `.env`, are kept within these limits.
SMALL_FILE_BYTES, MAX_SMALL_BYTES, MAX_SMALL_FILES = 10_000_000, 50_000_000, 1_000
_IGNORED_WITHOUT_GIT = ("node_modules/", ".venv/", "venv/", ".*_cache/", ".tox/")

# A state's fields, then a signature: while that still matches, the path need not be read again.
SnapshotEntry = tuple[StateKind, int, str, bool, str]
IsIgnored = Callable[[str, bool], bool]
# In place of an ignored path's signature, when a change to the path itself is of no interest.
_LISTED, _GENERATED = "listed", "generated"


@dataclass(frozen=True)
class TreeSnapshot:
    """The state of a project's files at one moment."""

    entries: dict[str, SnapshotEntry] = field(default_factory=dict)
    started: int = 0  # In nanoseconds, as a file's times are.
    finished: int = 0
    head: str = ""
    stashes: list[str] = field(default_factory=list)

    def state(self, name: str) -> FileState | None:
        return FileState(*self.entries[name][:-1]) if name in self.entries else None

    def to_json(self) -> str:
        return json.dumps(vars(self), separators=(",", ":"), check_circular=False)

    @classmethod
    def from_json(cls, text: str) -> "TreeSnapshot":
        stored = json.loads(text)
        entries = {name: tuple(entry) for name, entry in stored.pop("entries").items()}
        for name in stored.pop("ignored", ()):  # Version 1 listed them apart, with no stamp.
            entries[name] = ("ignored", 0, "", False, _GENERATED)
        return cls(entries, **stored)


def take_snapshot(
    root: Path,
    store: UndoStore,
    known: TreeSnapshot,
    skipped: frozenset[str],
    *,
    follow: bool = False,
) -> TreeSnapshot:
    """Stores each file that counts and differs from `known`. `skipped` are left out.

    To `follow` a snapshot is to keep to its view of what is ignored, whatever .gitignore says now:
    otherwise a file that stops being ignored would look new.
    """
    snapshot, room = TreeSnapshot(started=time.time_ns()), MAX_NEW_BYTES
    followed = known if follow else TreeSnapshot()
    ignored: dict[str, os.stat_result] = {}
    opened: set[str] = set()
    walk = _walk(root, skipped, followed, ignored, opened)
    found = list(walk if follow else islice(walk, MAX_ENTRIES + 1))
    if len(found) > MAX_ENTRIES and not follow:
        raise CodemateError(f"The project has over {MAX_ENTRIES:,} paths that are not ignored.")
    found += [(name, ignored.pop(name)) for name in _small_files(ignored, opened, followed)]
    for name, status in found:
        signature = f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size} {status.st_ino}"
        entry = known.entries.get(name)
        if entry and entry[-1] == signature:
            snapshot.entries[name] = entry
            continue
        try:
            fits = status.st_size <= room or not stat.S_ISREG(status.st_mode)
            state, content = read_state(f"{root}/{name}", status) if fits else (unkept(status), b"")
        except FileNotFoundError:
            continue  # It went away between the listing and the reading.
        if state:
            store.keep(state, content)
            room -= len(content)
            # A file written within one tick of the file system's clock could change again unseen.
            settled = is_before(max(status.st_mtime_ns, status.st_ctime_ns), snapshot.started)
            snapshot.entries[name] = (*state, signature if settled else "")
    snapshot.entries.update(_ignored_entries(root, skipped, followed, ignored))
    return snapshot


def steps_between(before: TreeSnapshot, after: TreeSnapshot) -> list[FileStep]:
    steps = []
    for name in sorted({name for name, _ in before.entries.items() ^ after.entries.items()}):
        step = FileStep(name, before.state(name), after.state(name), watched=True)
        quiet = step.before and step.after and before.entries[name][-1] in (_LISTED, _GENERATED)
        if step.before != step.after and not quiet:
            steps.append(step)
    return steps


def is_before(file_time: int, moment: int) -> bool:
    """Whether a file's time is earlier by more than a tick of its file system's clock."""
    tick = 2_000_000_000 if file_time % 1_000_000_000 == 0 else 20_000_000
    return file_time < moment - tick


def _walk(
    root: Path,
    skipped: frozenset[str],
    followed: TreeSnapshot,
    ignored: dict[str, os.stat_result],
    opened: set[str],
) -> Iterator[tuple[str, os.stat_result]]:
    """Each path that counts, with its status. The topmost that do not are noted in `ignored`.

    A small ignored folder, such as `.vscode`, counts all the same, and is noted in `opened`.
    """
    # What was ignored stays so under a new name: it may be far too much to copy.
    renamable = {entry[2] for entry in followed.entries.values() if entry[0] == "ignored"}
    pending = [("", _ignored_in(root, ""))]
    while pending:
        prefix, is_ignored = pending.pop()
        found = _listing(f"{root}/{prefix}", skipped)
        if ".git" in found and not _is_repository(root / prefix):
            del found[".git"]
        elif ".git" in found and prefix:
            is_ignored = _ignored_in(root, prefix)
        if not prefix and ".codemate" in found and _is_empty_folder(root / ".codemate"):
            del found[".codemate"]  # The sandbox's placeholder, which a running command needs.
        is_in_opened = prefix in opened
        for own_name, status in found.items():
            name, is_folder = prefix + own_name, stat.S_ISDIR(status.st_mode)
            if entry := followed.entries.get(name):
                left_out = entry[0] == "ignored"
            elif is_draft(own_name):
                continue
            elif own_name in (".git", "__pycache__") or (
                is_folder and renamable and stamp(status) in renamable
            ):
                left_out = True
            else:
                left_out = is_in_opened or is_ignored(name, is_folder)
                if followed.entries and not left_out:  # Git names nothing in an ignored folder.
                    left_out = any(is_ignored(folder, True) for folder in parents(name))
                if left_out and is_folder and _is_small_folder(root, name, skipped):
                    left_out = False
                    opened.add(f"{name}/")
            if left_out:
                ignored[name] = status
                continue
            yield name, status
            if is_folder:
                pending.append((f"{name}/", is_ignored))


def _is_small_folder(root: Path, name: str, skipped: frozenset[str]) -> bool:
    if is_generated(name.rpartition("/")[2] + "/"):
        return False
    return next(islice(_inside(root, name, skipped), SMALL_FOLDER_ENTRIES, None), None) is None


def _small_files(
    ignored: dict[str, os.stat_result], opened: set[str], followed: TreeSnapshot
) -> list[str]:
    """The ignored files to keep a copy of: the smallest, and those of ignored folders last."""
    ranked = sorted(
        (name[: name.rfind("/") + 1] in opened, status.st_size, name)
        for name, status in ignored.items()
        if status.st_size <= SMALL_FILE_BYTES and not stat.S_ISDIR(status.st_mode)
        if name not in followed.entries and not is_generated(name.rpartition("/")[2])
    )[:MAX_SMALL_FILES]
    totals = [*accumulate(size for _, size, _ in ranked)]
    return [name for *_, name in ranked[: bisect_right(totals, MAX_SMALL_BYTES)]]


def _ignored_entries(
    root: Path, skipped: frozenset[str], followed: TreeSnapshot, topmost: dict[str, os.stat_result]
) -> Iterator[tuple[str, SnapshotEntry]]:
    """An entry for each of the `topmost` ignored paths, and for what is inside while that fits."""
    room = MAX_IGNORED_ENTRIES
    for name, status in sorted(topmost.items()):
        entry = _ignored_entry(name, status)
        if entry[-1] == _LISTED:
            inside = _inside(root, name, skipped)
            was_listed = name in followed.entries and followed.entries[name][-1] == _LISTED
            # A folder that was listed is listed again, or its files would seem to be gone.
            limit = MAX_ENTRIES if was_listed else min(max(room, 0), MAX_IGNORED_ENTRIES // 2)
            entries = list(islice(inside, limit + 1))
            room -= len(entries)
            if len(entries) <= limit or was_listed:
                yield from entries
            else:
                entry = (*entry[:-1], "")
        yield name, entry


def _inside(
    root: Path, folder: str, skipped: frozenset[str]
) -> Iterator[tuple[str, SnapshotEntry]]:
    pending = [folder]
    while pending:
        folder = pending.pop()
        for own_name, status in _listing(f"{root}/{folder}/", skipped).items():
            name = f"{folder}/{own_name}"
            entry = _ignored_entry(name, status)
            yield name, entry
            if entry[-1] == _LISTED:
                pending.append(name)


def _ignored_entry(name: str, status: os.stat_result) -> SnapshotEntry:
    is_folder = stat.S_ISDIR(status.st_mode)
    if is_generated(name.rpartition("/")[2] + ("/" if is_folder else "")):
        return ("ignored", 0, stamp(status), False, _GENERATED)
    return ("ignored", 0, stamp(status), False, _LISTED if is_folder else "")


def _listing(folder: str, skipped: frozenset[str]) -> dict[str, os.stat_result]:
    """`folder` ends with a separator. Not `scandir`, whose status has no inode on Windows."""
    found = {}
    try:
        for name in os.listdir(folder):
            try:
                if (path := folder + name) not in skipped:
                    found[name] = os.lstat(path)
            except FileNotFoundError:
                continue  # It went away after the listing.
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        log.info("Left out of the checkpoint: %s", error)
    return found


def _is_empty_folder(path: Path) -> bool:
    return os.path.isdir(path) and not _listing(f"{path}/", frozenset())


def _is_repository(folder: Path) -> bool:
    """The sandbox holds the place of `.git` with an empty folder."""
    return os.path.isfile(folder / ".git") or os.path.exists(folder / ".git" / "HEAD")


def _ignored_in(root: Path, prefix: str) -> IsIgnored:
    """Tells whether a path is ignored, for the repository or the plain folder at `prefix`."""
    # After a command that made no new path, nothing is asked, and git need not run.
    rules = cache(partial(_read_ignored, root, prefix))
    return lambda name, is_folder: rules()(name, is_folder)


def _read_ignored(root: Path, prefix: str) -> IsIgnored:
    folder = root / prefix
    if _is_repository(folder):
        try:
            listed = run_git(folder, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
        except GitError as error:
            log.warning("Reading .gitignore instead of asking git: %s", error)
        else:
            names = {prefix + path.rstrip("/") for path in split_paths(listed)}
            # Git also lists a folder that merely holds nothing but ignored files, before them.
            # One that ignores its own .gitignore, as caches and virtual environments do, is meant.
            holders = {name.rpartition("/")[0] for name in names}
            names -= {holder for holder in holders if f"{holder}/.gitignore" not in names}
            return lambda name, _: name in names
    matches = matcher([*_IGNORED_WITHOUT_GIT, *read_patterns(folder / ".gitignore")])
    return lambda name, is_folder: matches(name.removeprefix(prefix) + ("/" if is_folder else ""))
