"""Copies git's store of objects without the files that are kept from a model.

Hiding such a file is not enough, as git can print every version of it. In the copy each version is
a short note, so git works as ever, and no command or library finds the content.
"""

import json
import os
import re
import shutil
import threading
import zlib
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from codemate.workspace.access import LEFT_OUT
from codemate.workspace.atomic import write_atomic
from codemate.workspace.git import feed_git, run_git, split_paths
from codemate.workspace.project import own_git_folder

_MOST_PACKS = 200  # Each update adds one, and git opens them all.
_SHA1_DIGITS = 40


@dataclass(frozen=True)
class _Covered:
    """How far a repository has been gone through, and under which rules."""

    rules: int  # With where a shallow clone's history ends, as a fetch may move that.
    is_copied: bool = False  # Not until a kept file turns up.
    commits: list[str] = field(default_factory=list)  # With all that they lead to.
    staged: list[str] = field(default_factory=list)


class ObjectStore:
    """One repository's store, and its copy in `folder`, which lasts from run to run."""

    def __init__(
        self, checkout: Path, folder: Path, is_kept: Callable[[str], bool], rules: int
    ) -> None:
        self._checkout = checkout
        self._folder = folder
        self._is_kept = cache(is_kept)
        self._rules = rules
        self._own = own_git_folder(checkout)
        store = run_git(checkout, f"--git-dir={self._own}", "rev-parse", "--git-path", "objects")
        self.store = (checkout / os.fsdecode(store).removesuffix("\n")).resolve()
        self._updating = threading.Lock()  # An interrupted command leaves its update running.
        self._latest: tuple[object, bool] | None = None

    @property
    def is_updating(self) -> bool:
        return self._updating.locked()

    def stand_in(self) -> Path | None:
        """What to show in place of the store; None if that holds nothing kept. Blocks."""
        watched = (self._own / "index", *self._own.glob("*HEAD"), *self.store.iterdir())
        version = [path.stat().st_mtime_ns for path in watched if path.exists()]
        with self._updating:
            if not (self._latest and self._latest[0] == version and self._folder.exists()):
                self._latest = version, self._catch_up(self._progress())
            return self._folder / "objects" if self._latest[1] else None

    def _progress(self) -> _Covered:
        rules = self._rules
        with suppress(FileNotFoundError):
            rules = zlib.crc32(self.store.with_name("shallow").read_bytes(), rules)
        with suppress(FileNotFoundError, TypeError, ValueError):
            progress = _Covered(**json.loads((self._folder / "progress.json").read_bytes()))
            packs = [*self._folder.glob("objects/pack/*.pack")]
            if progress.rules == rules and len(packs) < _MOST_PACKS:
                return progress
        shutil.rmtree(self._folder, ignore_errors=True)
        return _Covered(rules)

    def _catch_up(self, done: _Covered) -> bool:
        # No ref need lead to what FETCH_HEAD, MERGE_HEAD and the like name.
        heads = "\n".join(file.read_text("latin-1") for file in self._own.glob("*_HEAD"))
        loose = re.findall(r"(?m)^[\da-f]{40,}", heads)
        tips = ("--no-walk", "--ignore-missing", "--all", "--reflog", "--stdin")
        commits = self._git(loose, "rev-list", *tips)
        index = split_paths(run_git(self._checkout, "ls-files", "--stage", "-z"))
        entries = (line.split("\t", 1) for line in index)
        staged = {entry.split()[1] for entry, path in entries if not self._is_kept(path)}
        known = (f"^{commit}" for commit in done.commits)
        new = self._objects([*loose, *known], "--all", "--reflog", "--indexed-objects")
        # Git lists content under one of its paths. What a file in view has too is no secret.
        suspects = (name for name in new.keys() - staged if new[name] and self._is_kept(new[name]))
        types = self._git(suspects, "cat-file", "--batch-check=%(objecttype) %(objectname)")
        kept = {line.split()[1] for line in types if line.startswith("blob ")}
        if kept and not done.is_copied and (done.commits or done.staged):
            return self._catch_up(_Covered(done.rules))
        self._folder.mkdir(parents=True, exist_ok=True)
        if is_copied := done.is_copied or bool(kept):
            new |= self._objects(staged.difference(done.staged), "--no-walk")
            left_out = kept.union(done.staged)
            self._pack([name for name in new if name not in left_out])
            for name in kept:
                self._write_note(name)
        progress = _Covered(done.rules, is_copied, commits, sorted(staged))
        write_atomic(self._folder / "progress.json", json.dumps(vars(progress)).encode())
        return is_copied

    def _objects(self, revisions: Iterable[str], *options: str) -> dict[str, str]:
        """Each one's path, by its name. A partial clone lacks some."""
        lenient = ("--ignore-missing", "--missing=allow-any")
        listed = self._git(revisions, "rev-list", "--objects", *lenient, *options, "--stdin")
        return dict(line.partition(" ")[::2] for line in listed)

    def _pack(self, names: Collection[str]) -> None:
        """Through a repository that borrows the store, or git would write its draft in there."""
        if not names:
            return
        borrower, packs = self._folder / "borrower", self._folder / "objects" / "pack"
        packs.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(borrower, ignore_errors=True)  # With the draft of a run that was killed.
        hashing = [] if len(min(names)) == _SHA1_DIGITS else ["--object-format=sha256"]
        run_git(self._folder, "init", "--bare", "--template=", *hashing, str(borrower))
        (borrower / "objects/info/alternates").write_bytes(os.fsencode(self.store))
        packing = ("--git-dir=.", "pack-objects", "--window=0", "--delta-base-offset")
        feed_git(borrower, (f"{name}\n" for name in names), *packing, str(packs / "pack"))

    def _write_note(self, name: str) -> None:
        """Under the content's own name. A pack comes first, should it be shown later."""
        note = f"{name[:7]} {LEFT_OUT}\n".encode()
        file = self._folder / "objects" / name[:2] / name[2:]
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(zlib.compress(b"blob %d\0%s" % (len(note), note)))

    def _git(self, given: Iterable[str], *arguments: str) -> list[str]:
        printed = feed_git(self._checkout, (f"{line}\n" for line in given), *arguments)
        return os.fsdecode(printed).split("\n")[:-1]
