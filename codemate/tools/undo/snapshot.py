"""Records every file that is not ignored, to find out afterwards what a command changed."""

import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from codemate.errors import CodemateError
from codemate.tools.undo.state import State, Step, read_state, unkept
from codemate.tools.undo.store import Store
from codemate.workspace.git import GitError, run_git, split_paths
from codemate.workspace.text import read_text, split_lines

log = logging.getLogger(__name__)

MAX_ENTRIES = 200_000
MAX_NEW_BYTES = 1_000_000_000
_IGNORED_WITHOUT_GIT = ("node_modules/", "__pycache__/", ".venv/", "venv/", ".*_cache/", ".tox/")

Entry = tuple[str, os.stat_result]


@dataclass(frozen=True)
class Snapshot:
    """A `signature` that still matches shows a path to be unchanged, without reading it.

    `ignored` holds the topmost ignored paths, each with what would identify it after a rename.
    """

    states: dict[str, State] = field(default_factory=dict)
    signatures: dict[str, str] = field(default_factory=dict)
    ignored: dict[str, str] = field(default_factory=dict)

    def to_json(self) -> str:
        entries = {name: (*state, self.signatures[name]) for name, state in self.states.items()}
        return json.dumps({"entries": entries, "ignored": self.ignored})

    @classmethod
    def from_json(cls, text: str) -> "Snapshot":
        stored = json.loads(text)
        entries = stored["entries"].items()
        return cls(
            {name: State(*fields[:3]) for name, fields in entries},
            {name: fields[3] for name, fields in entries},
            stored["ignored"],
        )


def take_snapshot(
    root: Path, store: Store, known: Snapshot, skipped: frozenset[str], *, follow: bool = False
) -> Snapshot:
    """Only what differs from `known` is read. The folders in `skipped` are left out.

    To `follow` a snapshot is to keep to its view of what is ignored, whatever .gitignore says now:
    otherwise a file that stops being ignored would look new, and undo would delete it.
    """
    snapshot, started, room = Snapshot(), time.time_ns(), MAX_NEW_BYTES
    walk = _Walk(root, skipped, known if follow else Snapshot(), snapshot.ignored)
    for name, status in walk.entries("", _ignored_in(root, "")):
        signature = f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size} {status.st_ino}"
        state: State | None
        if known.signatures.get(name) == signature:
            state = known.states[name]
        elif status.st_size > room:
            state = unkept(status)
        else:
            try:
                state, content = read_state(os.path.join(root, name), status)
            except FileNotFoundError:
                continue  # It went away between the listing and the reading.
            store.keep(state, content)
            room -= len(content)
        if state:
            snapshot.states[name] = state
            snapshot.signatures[name] = signature if _has_settled(status, started) else ""
        if len(snapshot.states) > MAX_ENTRIES:
            raise CodemateError(f"The project has over {MAX_ENTRIES:,} files that are not ignored.")
    return snapshot


def steps_between(before: Snapshot, after: Snapshot, *, certain: bool = True) -> list[Step]:
    names = sorted({name for name, _ in before.states.items() ^ after.states.items()})
    return [Step(name, before.states.get(name), after.states.get(name), certain) for name in names]


@dataclass(frozen=True)
class _Walk:
    root: Path
    skipped: frozenset[str]
    followed: Snapshot
    ignored: dict[str, str]

    def entries(self, prefix: str, is_ignored: Callable[[str, bool], bool]) -> Iterator[Entry]:
        try:
            with os.scandir(os.path.join(self.root, prefix)) as listing:
                found = list(listing)
        except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
            log.info("Left out of the checkpoint: %s", error)
            return
        if prefix and any(entry.name == ".git" for entry in found):
            is_ignored = _ignored_in(self.root, prefix)
        for entry in found:
            name = prefix + entry.name
            if entry.name == ".git" or entry.path in self.skipped:
                continue
            try:
                status = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue  # It went away after the listing.
            is_folder = entry.is_dir(follow_symlinks=False)
            if name not in self.followed.states and (
                is_ignored(name, is_folder) or self._was_ignored(name, status)
            ):
                self.ignored[name] = _identity(status)
                continue
            yield name, status
            if is_folder:
                yield from self.entries(f"{name}/", is_ignored)

    def _was_ignored(self, name: str, status: os.stat_result) -> bool:
        """Under this name or another: a renamed ignored file has no copy to go back to."""
        ignored = self.followed.ignored
        return name in ignored or bool(status.st_ino and _identity(status) in ignored.values())


def _ignored_in(root: Path, prefix: str) -> Callable[[str, bool], bool]:
    """Tells whether a path is ignored, for the repository or the plain folder at `prefix`."""
    folder = root / prefix
    if (folder / ".git").exists():
        try:
            listed = run_git(folder, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
        except GitError as error:
            log.warning("Reading .gitignore instead of asking git: %s", error)
        else:
            names = {prefix + path.rstrip("/") for path in split_paths(listed)}
            # Git also lists a folder that merely holds nothing but ignored files, before them.
            names -= {name.rpartition("/")[0] for name in names}
            return lambda name, _: name in names or _is_below(name, names)
    own = split_lines(read_text(folder / ".gitignore")) if (folder / ".gitignore").is_file() else []
    try:
        spec = GitIgnoreSpec.from_lines([*_IGNORED_WITHOUT_GIT, *own])
    except ValueError as error:
        raise CodemateError(f"{folder / '.gitignore'} has a faulty line: {error}.") from error
    return lambda name, is_folder: spec.match_file(name.removeprefix(prefix) + "/" * is_folder)


def _is_below(name: str, folders: set[str]) -> bool:
    return name.rpartition("/")[0] in folders


def _identity(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_mtime_ns}"


def _has_settled(status: os.stat_result, now: int) -> bool:
    """A file written within one tick of the file system's clock could change again unseen."""
    latest = max(status.st_mtime_ns, status.st_ctime_ns)
    tick = 2_000_000_000 if latest % 1_000_000_000 == 0 else 50_000_000
    return latest < now - tick
