"""Keeps the index in step with the files on disk, parsing only content that it has not seen."""

import logging
import os
import shutil
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from codemate.retrieval.chunking.filters import Skip, skip_by_name
from codemate.retrieval.chunking.source import content_key, read_content
from codemate.retrieval.pool import WorkerPool
from codemate.retrieval.store import manifest as manifests
from codemate.retrieval.store.arrays import DamagedIndexError
from codemate.retrieval.store.build import Build, OnProgress
from codemate.retrieval.store.history import head_commit
from codemate.retrieval.store.manifest import Manifest
from codemate.retrieval.store.segment import ParseResult
from codemate.retrieval.store.snapshot import Snapshot
from codemate.retrieval.store.watcher import Watcher
from codemate.workspace.access import AccessRules, access_rules
from codemate.workspace.atomic import write_failure
from codemate.workspace.metadata import Stamp, file_stamp
from codemate.workspace.project import Project
from codemate.workspace.tree import scan_files

log = logging.getLogger(__name__)

# Clocks tick coarsely: a file saved this recently may be saved again without its status changing.
_RACY_NANOSECONDS = 2_000_000_000
_SMALL_SEGMENT_BYTES = 1_000_000
_MAX_SMALL_SEGMENTS = 12
WATCHED_FILES = 1_000  # A smaller tree is scanned in a few milliseconds.
_SCANS_BEFORE_WATCHING = 3  # Setting up the watches costs about as much, so a short run does not.


@dataclass(frozen=True)
class _Scan:
    """The files on disk. `changed` holds those whose stamp the manifest does not have."""

    stamps: dict[str, int]
    changed: dict[str, os.stat_result]
    rules: AccessRules
    head: str


class IndexStore:
    """The index on disk.

    Safe to use from several threads, and beside other processes on the same folder.
    """

    def __init__(self, project: Project, pool: WorkerPool) -> None:
        self.project = project
        self.folder = project.cache_folder / "keywords"
        self.snapshot = Snapshot(self.folder, Manifest(), {})
        self._lock_path = self.folder.with_suffix(".lock")
        self._children = pool
        self._lock = threading.Lock()
        self._seen_files: dict[str, Stamp | None] = {}
        self._watcher = Watcher(project)
        self._scans = 0
        self.changes = 0  # The refreshes at which a file or git's index may have changed.
        self._rules_version: int | None = None

    def refresh(self, on_progress: OnProgress = lambda done, total: None) -> Snapshot:
        """A snapshot of the files as they are now."""
        with self._lock:
            try:
                self._refresh(on_progress)
            except BaseException:
                self._watcher.distrust()
                raise
            return self.snapshot

    @property
    def is_watched(self) -> bool:
        return self._watcher.is_watching

    def settle(self) -> None:
        """Make the scans that setting up the watcher takes, so that no search waits for them."""
        self._scans = max(self._scans, _SCANS_BEFORE_WATCHING)
        # One finds the folders to watch, and one is made under watch.
        while (
            self._scans < _SCANS_BEFORE_WATCHING + 2 and len(self.snapshot.paths) >= WATCHED_FILES
        ):
            self.refresh()

    def close(self) -> None:
        """Stop watching. A refresh that is under way keeps the watcher until the process ends."""
        if self._lock.acquire(timeout=1):
            self._watcher.close()
            self._lock.release()

    def prepare(self, *, afresh: bool = False) -> None:
        """Make the index's folder, which is also the record that the user asked for an index."""
        with self._lock, self._children.locked(self._lock_path):
            if afresh:
                shutil.rmtree(self.folder, ignore_errors=True)
            self._make_folder()

    def _refresh(self, on_progress: OnProgress) -> None:
        touched = self._watcher.changes(self.snapshot.manifest.stamps)
        rules = access_rules(self.project.root)
        if self._reload() or rules.version != self._rules_version:
            touched, self._rules_version = None, rules.version
        if touched is None or touched:
            self.changes += 1
        manifest, scan = self.snapshot.manifest, self._scan(rules, touched)
        if scan.changed or len(scan.stamps) != len(manifest.stamps) or scan.head != manifest.head:
            with self._children.locked(self._lock_path):
                self._update(self._scan(rules) if self._reload() else scan, on_progress)
        if touched is None:
            self._scans += 1
            if self._scans > _SCANS_BEFORE_WATCHING and len(scan.stamps) >= WATCHED_FILES:
                self._watcher.cover(scan.stamps)

    def _make_folder(self) -> None:
        try:
            self.folder.mkdir(exist_ok=True)
        except OSError as error:
            raise write_failure(self.folder, error) from error

    def _reload(self) -> bool:
        """Take up what another process wrote, or drop what was damaged. True if either happened."""
        files = _identify(self.folder, [manifests.NAME, *self.snapshot.manifest.files])
        if files == self._seen_files and self.snapshot.manifest.stamps:
            return False
        parts = self.snapshot.parts.items()
        intact = {name: part for name, part in parts if files[name] == self._seen_files.get(name)}
        before = self.snapshot.manifest
        try:
            self.snapshot = Snapshot(self.folder, manifests.load_manifest(self.folder), intact)
        except DamagedIndexError as error:
            log.info("Building the index afresh: %s", error)
            self.snapshot = Snapshot(self.folder, Manifest(), {})
        # The manifest's status is the one from before it was read, so that no write is missed.
        self._seen_files = _identify(self.folder, self.snapshot.manifest.files)
        self._seen_files[manifests.NAME] = files[manifests.NAME]
        return self.snapshot.manifest != before

    def _scan(self, rules: AccessRules, touched: set[str] | None = None) -> _Scan:
        """Look at every file, or take all but those `touched` to be as they were."""
        known = self.snapshot.manifest.stamps
        now = time.time_ns()
        stamps, changed = {} if touched is None else known.copy(), {}
        for path in touched or ():
            stamps.pop(path, None)
        found = scan_files(self.project) if touched is None else self._statuses(touched)
        for path, status in found:
            stamp = hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, rules.version))
            if stamp != known.get(path):
                changed[path] = status
                age = min(abs(now - status.st_mtime_ns), abs(now - status.st_ctime_ns))
                stamp = 0 if age < _RACY_NANOSECONDS else stamp
            stamps[path] = stamp
        return _Scan(stamps, changed, rules, head_commit(self.project))

    def _statuses(self, paths: set[str]) -> Iterator[tuple[str, os.stat_result]]:
        own = self.project.folders.cache.resolve(), self.project.folders.data.resolve()
        for path in paths:
            file = self.project.root / path
            try:
                status = file.lstat()
            except OSError:
                continue  # Deleted.
            is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
            if is_file and not any(map(file.is_relative_to, own)):
                yield path, status

    def _update(self, scan: _Scan, on_progress: OnProgress) -> None:
        before = self.snapshot.manifest
        outcomes: dict[str, ParseResult] = {**before.keys, **before.skipped}
        settled, unparsed = self._triage(scan)
        outcomes |= settled
        retired: list[str] = []
        if unparsed:
            kept = {outcomes[path] for path in scan.stamps if path not in unparsed}
            retired, moved = _retire(self.snapshot, kept)
            unparsed |= moved

        build = Build(self.project.root, self.folder, self._children, on_progress)
        self._make_folder()
        with ThreadPoolExecutor(1, "codemate-history") as pool:
            history = pool.submit(self._history, scan, build)
            build.run(unparsed, risky=Skip.UNPARSABLE in map(before.skipped.get, unparsed))
        outcomes |= build.outcomes
        current = [(path, outcomes[path]) for path in scan.stamps]
        after = Manifest(
            stamps=scan.stamps,
            keys={path: outcome for path, outcome in current if isinstance(outcome, int)},
            skipped={path: outcome for path, outcome in current if isinstance(outcome, str)},
            segments=[name for name in before.segments if name not in retired] + build.segments,
            head=scan.head,
            history=history.result(),
        )
        if after != before:
            self._commit(after)

    def _triage(self, scan: _Scan) -> tuple[dict[str, ParseResult], dict[str, int]]:
        """The changed files that need no parsing, and the sizes of those that do."""
        root, is_ignored = self.project.root, scan.rules.hides
        known_paths = set(self.snapshot.paths)
        known_keys = set(self.snapshot.column("file.key").tolist())
        settled: dict[str, ParseResult] = {}
        unparsed = {}
        for path, status in scan.changed.items():
            self._children.check()
            if reason := Skip.IGNORED if is_ignored(path) else skip_by_name(root, path, status):
                settled[path] = reason
                continue
            content = read_content(root, path) if path in known_paths else None
            if isinstance(content, bytes) and (key := content_key(path, content)) in known_keys:
                settled[path] = key
            else:
                unparsed[path] = status.st_size
        return settled, unparsed

    def _history(self, scan: _Scan, build: Build) -> str:
        if scan.head == self.snapshot.manifest.head:
            return self.snapshot.manifest.history
        return build.read_history(scan.head, len(scan.stamps)) if scan.head else ""

    def _commit(self, manifest: Manifest) -> None:
        manifests.save_manifest(self.folder, manifest)
        self.snapshot = Snapshot(self.folder, manifest, self.snapshot.parts)
        self._seen_files = _identify(self.folder, [manifests.NAME, *manifest.files])
        for leftover in set(os.listdir(self.folder)) - set(self._seen_files):
            try:
                (self.folder / leftover).unlink()
            except OSError as error:  # Windows keeps a file while any process has it mapped.
                log.debug("Leaving %s for the next update: %s", leftover, error)


def _retire(snapshot: Snapshot, kept: set[ParseResult]) -> tuple[list[str], dict[str, int]]:
    """Segments to drop, since each edit adds one, and the sizes of their files to parse again."""
    small = {}
    for name, segment in zip(snapshot.manifest.segments, snapshot.segments, strict=True):
        keys, sizes = segment.arrays["file.key"].tolist(), segment.arrays["file.bytes"].tolist()
        rows = zip(segment.paths, keys, sizes, strict=True)
        live = {path: size for path, key, size in rows if key in kept}
        if sum(live.values()) < _SMALL_SEGMENT_BYTES:
            small[name] = live
    if len(small) <= _MAX_SMALL_SEGMENTS:
        return [], {}
    retired = sorted(small, key=lambda name: sum(small[name].values()))[: len(small) // 2]
    return retired, {path: size for name in retired for path, size in small[name].items()}


def _identify(folder: Path, names: Iterable[str]) -> dict[str, Stamp | None]:
    return {name: file_stamp(folder / name) for name in names}
