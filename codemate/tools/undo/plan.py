"""Plans the way back from a list of steps: a turn's for undo, or an undo's for redo."""

import os
import stat
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Literal

from codemate.tools.undo.state import (
    Contested,
    FileState,
    FileStep,
    examine,
    misspelled,
    net_steps,
    parents,
    stamp,
    stamped_size,
    status_at,
    unkept,
)
from codemate.workspace.caches import is_cache

LossReason = Literal["ignored", "unkept", "blocked"]


@dataclass(frozen=True)
class Move:
    """A rename, which needs no copy of the file."""

    source: str
    target: str
    state: FileState


@dataclass
class UndoPlan:
    """What taking back some steps would do, and what it would not."""

    reversals: list[FileStep] = field(default_factory=list)  # From what is there to what was.
    moves_back: list[Move] = field(default_factory=list)
    moves_aside: list[Move] = field(default_factory=list)  # Only copies that are in the way.
    left: list[str] = field(default_factory=list)  # Only copies that stay where they are.
    lost: dict[str, LossReason] = field(default_factory=dict)  # What cannot be restored.
    disputed: list[str] = field(default_factory=list)  # It overwrites others' changes to these.
    doubtful: list[str] = field(default_factory=list)  # The user may have saved these in a command.
    kept: list[str] = field(default_factory=list)  # It leaves others' changes to these.
    stashes: list[str] = field(default_factory=list)  # Entries to put back.
    staging: list[FileStep] = field(default_factory=list)  # What it changes in git's index.
    warnings: list[str] = field(default_factory=list)  # What else it does not cover.
    ran_commands: bool = False
    inherited: bool = False  # The steps are another conversation's, of which this one is a copy.

    @property
    def files(self) -> list[str]:
        """The paths that it changes, folders aside."""
        return [step.path for step in self.steps if not step.is_folder]

    @property
    def steps(self) -> list[FileStep]:
        """All that the plan does, in a form that can be taken back in its turn."""
        moves = (*self.moves_aside, *self.moves_back)
        departures = (FileStep(move.source, move.state, None) for move in moves)
        arrivals = (FileStep(move.target, None, move.state) for move in moves)
        return net_steps([*departures, *self.reversals, *arrivals])


def plan_reversal(
    root: Path, steps: Sequence[FileStep], contested: Contested, spared: Collection[str] = ()
) -> UndoPlan:
    """The `spared` paths are left as they are."""
    return _Planner(root, steps, contested, spared).finish()


def free_name(root: Path, name: str) -> str:
    """Where to put something that is in the way at `name`."""
    names = (f"{name}.kept" if number == 1 else f"{name}.kept{number}" for number in count(1))
    return next(name for name in names if not os.path.lexists(root / name))


class _Planner:
    """Compares steps with what is on disk now."""

    def __init__(
        self, root: Path, steps: Sequence[FileStep], contested: Contested, spared: Collection[str]
    ) -> None:
        self._root = root
        self._force = contested == "force"
        self._plan = UndoPlan()
        self._arrived = {step.after.digest for step in steps if step.arrived and step.after}

        copied = net_steps(step for step in steps if not step.is_ignored)
        self._current = {step.path: examine(root, step.path)[0] for step in copied}
        self._current |= dict.fromkeys(misspelled(root, self._current))
        # An edit stores the file even if it is ignored, which covers the commands after it.
        first = {step.path: step for step in reversed(steps)}
        ignored = net_steps(s for s in steps if s.is_ignored and first[s.path].is_ignored)
        pending = [step for step in (*copied, *ignored) if not self._holds(step.path, step.before)]

        self._contested = {step.path for step in pending if self._is_contested(step)}
        self._watched = {step.path for step in steps if step.watched}
        kept = {*spared, *(self._contested if contested == "keep" else ())}
        self._plan.kept = [step.path for step in copied if step.path in kept]
        pending = [step for step in pending if step.path not in kept]
        self._pending = sorted(pending, key=lambda step: step.path)
        self._to_folders = {s.path for s in pending if s.before and s.before.kind == "folder"}
        self._sources: dict[str, str] = {}  # By the target of each move back.
        self._deleted_stems: set[str] = set()  # Of what was deleted and cannot be restored.
        self._deleted_sizes: set[int] = set()

    def finish(self) -> UndoPlan:
        if self._force:
            self._clear_ways()
        self._find_renames()
        vacated = set(self._sources.values())
        moved = (self._current.get(source) for source in vacated)
        self._arrived -= {state.digest for state in moved if state}
        for step in self._pending:
            travels = not vacated.isdisjoint(parents(step.path))
            if not (step.is_ignored or travels or step.path in self._plan.lost):
                self._reverse(step, None if step.path in vacated else self._current[step.path])
        touched = {step.path for step in self._plan.steps}
        self._plan.disputed = sorted(self._contested & touched)
        self._plan.doubtful = self._doubtful()
        return self._plan

    def _doubtful(self) -> list[str]:
        """The files that were written during a command, and whose content the plan takes away."""
        steps = self._plan.reversals
        staying = {step.after.digest for step in steps if step.after}
        return [
            step.path
            for step in steps
            if step.path in self._watched and step.path not in self._contested
            if step.before and step.before.kind == "file" and step.before.digest not in staying
        ]

    def _clear_ways(self) -> None:
        """Move aside each file or link that stands where a folder is needed."""
        copied = [step for step in self._pending if not step.is_ignored]
        needed = {up for step in copied if step.before for up in parents(step.path)}
        for path in sorted(needed - {step.path for step in copied if step.before}):
            if not _is_folder_or_missing(self._root, path):
                self._move_aside(path)
                self._to_folders.add(path)
                self._pending = [step for step in self._pending if step.path != path]

    def _move_aside(self, path: str) -> None:
        state = unkept(os.lstat(self._root / path))
        self._plan.moves_aside.append(Move(path, free_name(self._root, path), state))

    def _find_renames(self) -> None:
        """What has no copy is moved back if it is still somewhere, and is lost otherwise."""
        wanted = [(s, s.before) for s in self._pending if s.before and s.before.has_no_copy]
        places: dict[str, str] = {}
        above = {folder for step, _ in wanted for folder in parents(step.path)}
        for step in self._pending if wanted else ():
            if step.path not in above and (status := status_at(self._root, step.path)):
                places |= dict.fromkeys(_stamps(status), step.path)
        used: set[str] = set()
        for step, before in wanted:
            source = places.get(before.digest)
            if folder := next((up for up in parents(step.path) if up in self._sources), None):
                if not self._holds(self._sources[folder] + step.path[len(folder) :], before):
                    self._lose(step, before)
            elif source and used.isdisjoint([source, *parents(source)]) and self._is_free(step):
                state = unkept(os.lstat(self._root / source))
                self._plan.moves_back.append(Move(source, step.path, state))
                self._sources[step.path] = source
                used.add(source)
            else:
                self._lose(step, before)

    def _lose(self, step: FileStep, before: FileState) -> None:
        if step.is_ignored and (is_cache(step.path) or is_cache(f"{step.path}/")):
            return
        self._plan.lost[step.path] = "ignored" if step.is_ignored else "unkept"
        if step.after is None:
            self._deleted_stems.add(_stem(step.path))
            self._deleted_sizes.add(stamped_size(before))

    def _reverse(self, step: FileStep, current: FileState | None) -> None:
        path, plan = step.path, self._plan
        wanted = None if path in self._sources else step.before
        if wanted and not self._has_way(path):
            plan.lost[path] = "blocked"
            return
        if current and self._is_only_copy(step, current):
            if not step.before:
                plan.left.append(path)
                return
            self._move_aside(path)
            current = None
        if current != wanted:
            plan.reversals.append(FileStep(path, current, wanted))

    def _is_only_copy(self, step: FileStep, current: FileState) -> bool:
        """Whether a file cannot be stored, or may be all that is left of one that was not."""
        if current.kind == "folder" or current.has_no_copy or self._force:
            return current.has_no_copy
        if step.arrived or current.digest in self._arrived:
            return True
        if step.after and step.after.has_no_copy:
            return True
        if not (step.watched and step.before is None and self._deleted_stems):
            return False
        # A copy has the size of a deleted file, and a conversion or an archive has its name.
        size = os.lstat(self._root / step.path).st_size
        return _stem(step.path) in self._deleted_stems or (size > 0 and size in self._deleted_sizes)

    def _is_contested(self, step: FileStep) -> bool:
        if step.is_ignored:
            return not step.certain
        if FileStep(step.path, self._current[step.path], step.before).is_folder:
            return False
        return not (step.certain and self._holds(step.path, step.after))

    def _holds(self, path: str, state: FileState | None) -> bool:
        if path in self._current and not (state and state.has_no_copy):
            return self._current[path] == state
        status = status_at(self._root, path)
        return state.digest in _stamps(status) if state and status else not (state or status)

    def _is_free(self, step: FileStep) -> bool:
        """Whether a file can be moved back to the step's path without overwriting anything."""
        if step.is_ignored:
            clear = status_at(self._root, step.path) is None
        else:
            current = self._current[step.path]
            clear = current is None or current.kind in ("file", "link")
        return clear and self._has_way(step.path)

    def _has_way(self, path: str) -> bool:
        """Whether all that is above `path` is a folder, or will be."""
        return all(
            folder in self._to_folders or _is_folder_or_missing(self._root, folder)
            for folder in parents(path)
        )


def _is_folder_or_missing(root: Path, name: str) -> bool:
    status = status_at(root, name)
    return status is None or stat.S_ISDIR(status.st_mode)


def _stamps(status: os.stat_result) -> tuple[str, str]:
    """The stamp, and its form in version 1 of the store, which had no inode."""
    return stamp(status), stamp(status).rpartition("-")[0]


def _stem(path: str) -> str:
    return PurePosixPath(path).name.lstrip(".").partition(".")[0]
