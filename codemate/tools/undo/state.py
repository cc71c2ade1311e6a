"""What a path holds at one moment, and the step from one such state to another."""

import hashlib
import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Literal, NamedTuple

MAX_KEPT_BYTES = 50_000_000
WATCHES = COMMAND, BACKGROUND = "command", "background"

StateKind = Literal["file", "link", "folder", "unkept", "ignored", "staged"]
PathChange = Literal["created", "changed", "deleted"]
Contents = dict[str, tuple[bytes, bytes]]  # Before and after, by path.
Contested = Literal["ask", "keep", "force"]  # What to do with changes that are not the turn's.


class FileState(NamedTuple):
    """What is at a path.

    There is no copy of an `ignored` path, or of an `unkept` file, which is too large or unreadable.
    A change to one shows, but only a rename can be undone. What is `staged` is in git's index.
    """

    kind: StateKind
    mode: int = 0
    digest: str = ""  # Of a file's bytes or a link's target; without a copy, the `stamp`.
    hard_linked: bool = False

    @property
    def has_no_copy(self) -> bool:
        return self.kind in ("unkept", "ignored")


@dataclass(frozen=True)
class FileStep:
    """One change to one path. None stands for nothing at `path`."""

    path: str
    before: FileState | None
    after: FileState | None
    certain: bool = True  # If not, it may be the user's, or another conversation's.
    watched: bool = False  # Found by comparing snapshots around a command.
    arrived: bool = False  # The content was brought from somewhere that has no copy.

    @property
    def is_ignored(self) -> bool:
        return any(state and state.kind == "ignored" for state in (self.before, self.after))

    @property
    def is_folder(self) -> bool:
        return all(state.kind == "folder" for state in (self.before, self.after) if state)


@dataclass(frozen=True)
class TurnKey:
    """Names one turn of one conversation. A copy of the conversation has the same turn ids."""

    conversation: str = ""
    turn: str = ""
    since: float = 0  # Only the steps after this time,
    until: float = inf  # and up to this one, for a turn that is divided at a steering message.
    forked_from: tuple[str, ...] = ()  # The conversations whose turns this one has as its own.


def net_steps(steps: Iterable[FileStep]) -> list[FileStep]:
    """One step for each path. It is not `certain` when someone else wrote between two steps."""
    merged: dict[str, FileStep] = {}
    for step in steps:
        earlier = merged.get(step.path)
        if earlier is None:
            merged[step.path] = step
        elif step.certain or step.after != earlier.after:
            # A step is recorded before it is taken, so one whose write failed led nowhere.
            follows = step.before in (earlier.after, earlier.before)
            merged[step.path] = replace(
                earlier,
                after=step.after,
                certain=earlier.certain and step.certain and follows,
                arrived=earlier.arrived or step.arrived,
            )
    return [step for _, step in sorted(merged.items()) if step.before != step.after]


def unbroken_runs(steps: Iterable[FileStep]) -> list[FileStep]:
    """Like `net_steps`, but a path starts afresh wherever someone else wrote in between."""
    runs: dict[str, list[FileStep]] = {}
    for step in steps:
        own = runs.setdefault(step.path, [])
        if own and step.before in (own[-1].after, own[-1].before):
            own[-1] = replace(own[-1], after=step.after)
        elif not own or step.certain or step.after != own[-1].after:
            own.append(step)
    return [run for _, own in sorted(runs.items()) for run in own if run.before != run.after]


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def stamp(status: os.stat_result) -> str:
    """Identifies a version of a file without reading it. A rename does not change it."""
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ino}"


def stamped_size(state: FileState) -> int:
    return int(state.digest.partition("-")[0] or 0)


def status_at(root: Path, name: str) -> os.stat_result | None:
    """No link is followed, at the path or above it."""
    path = root / name
    try:
        return path.lstat() if os.path.realpath(path.parent) == str(path.parent) else None
    except (FileNotFoundError, NotADirectoryError):
        return None


def examine(root: Path, name: str) -> tuple[FileState | None, bytes]:
    """The state of a path and the bytes behind its digest."""
    status = status_at(root, name)
    try:
        return read_state(str(root / name), status) if status else (None, b"")
    except FileNotFoundError:
        return None, b""


def misspelled(root: Path, names: Collection[str]) -> set[str]:
    """Of `names` that differ only in case, those that are not on disk under their own spelling.

    Windows and macOS answer to both, so a renamed file would seem to have its old name back.
    """
    counts = Counter(name.casefold() for name in set(names))
    twins = (name for name in names if counts[name.casefold()] > 1 and status_at(root, name))
    return {name for name in twins if (root / name).name not in os.listdir((root / name).parent)}


def read_state(path: str, status: os.stat_result) -> tuple[FileState | None, bytes]:
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISDIR(status.st_mode):
        return FileState("folder", mode), b""
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(path))
        return FileState("link", 0, digest_of(target)), target
    if not stat.S_ISREG(status.st_mode):
        return None, b""  # A socket or a pipe holds nothing to put back.
    if status.st_size > MAX_KEPT_BYTES:
        return unkept(status), b""
    try:
        with open(path, "rb", buffering=0) as file:
            content = file.read()
    except PermissionError:
        return unkept(status), b""
    return FileState("file", mode, digest_of(content), status.st_nlink > 1), content


def unkept(status: os.stat_result) -> FileState:
    return FileState("unkept", 0, stamp(status))
