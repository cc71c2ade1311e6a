"""Shares the files that need parsing among child processes."""

import logging
import os
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from codemate.errors import CodemateError
from codemate.retrieval.chunking.filters import Skip
from codemate.retrieval.pool import WorkerPool
from codemate.retrieval.store.history import build_history
from codemate.retrieval.store.segment import ParseResult, build_segment
from codemate.runtime.worker import Report, WorkerLostError, WorkerProcess

log = logging.getLogger(__name__)

# Less than this is parsed sooner than a child would start, and too quickly to be felt.
INLINE_BYTES = 150_000
TIMEOUT = 120.0
WORKER = f"{__package__}.worker"
_INLINE_HISTORY_FILES = 200
_SEGMENT_BYTES = 8_000_000
_BYTES_PER_CHILD = 1_000_000
_MAX_CHILDREN = 4
_MAX_CRASHES = 40
_GROUP = 50

OnProgress = Callable[[int, int], None]


@dataclass
class Build:
    """One round of parsing. It fills `segments` and `outcomes`."""

    root: Path
    folder: Path
    pool: WorkerPool
    on_progress: OnProgress
    outcomes: dict[str, ParseResult] = field(default_factory=dict)
    _built: dict[str, str] = field(default_factory=dict)  # Segments, by their first file.
    _seen: set[str] = field(default_factory=set)
    _total: int = 0
    _crashes: int = 0

    @property
    def segments(self) -> list[str]:
        """Not in the order in which they were finished: the order of files breaks ties."""
        return [name for _, name in sorted(self._built.items())]

    def run(self, sizes: Mapping[str, int], *, risky: bool = False) -> None:
        """Parse the files that `sizes` names. They are `risky` if one has stopped the parser."""
        total = sum(sizes.values())
        if total < INLINE_BYTES and not risky:
            if sizes:
                name = new_name("segment")
                self.outcomes |= build_segment(self.root, sizes, self.folder / name)
                self._built[min(sizes)] = name
            return
        self._total = len(sizes)
        workers = min(_usable_cores(), _MAX_CHILDREN, total // _BYTES_PER_CHILD + 1)
        # Dealing files out like cards gives each batch the same mix of quick and slow ones.
        count = workers * (total // (workers * _SEGMENT_BYTES) + 1)
        paths = list(sizes)
        batches = deque(paths[first::count] for first in range(min(count, len(paths))))
        pool = ThreadPoolExecutor(workers, "codemate-index")
        try:
            for work in [pool.submit(self._work, batches) for _ in range(workers)]:
                work.result()
        finally:
            batches.clear()
            pool.shutdown(wait=False)

    def read_history(self, head: str, files: int) -> str:
        """The name of the file that holds it, or nothing if it could not be read."""
        name = new_name("history")
        if files < _INLINE_HISTORY_FILES:
            build_history(self.root, head, self.folder / name)
            return name
        job = {"root": str(self.root), "target": str(self.folder / name), "head": head}
        try:
            with self.pool.start(WORKER, self.folder) as worker:
                worker.run(job, TIMEOUT)
        except WorkerLostError as error:
            log.warning("Ranking without history: %s", error)
            return ""
        return name

    def _work(self, batches: deque[list[str]]) -> None:
        while batches:
            try:
                with self.pool.start(WORKER, self.folder) as worker:
                    while batch := _take(batches):
                        self._build(worker, batch, batches)
            except WorkerLostError as error:
                log.warning("The indexer stopped: %s", error)

    def _build(self, worker: WorkerProcess, batch: list[str], batches: deque[list[str]]) -> None:
        """When a file crashes or hangs the parser, the rest of its batch is queued again.

        A note for each file would slow both sides, so a long batch is told of in groups. The group
        at fault becomes a batch of its own.
        """
        name, step = new_name("segment"), _GROUP if len(batch) > _GROUP else 1
        group: list[str] = []

        def on_note(note: Report) -> None:
            group[:] = batch[note["reached"] : note["reached"] + step]
            self._seen.update(group)
            self.on_progress(len(self._seen), self._total)

        job = {"root": str(self.root), "target": str(self.folder / name), "paths": batch}
        try:
            self.outcomes |= worker.run(job | {"step": step}, TIMEOUT, on_note)
        except WorkerLostError as error:
            self.pool.check()
            self._crashes += 1
            if not group or self._crashes > _MAX_CRASHES:
                raise CodemateError(
                    f"The indexer stopped: {error}.", "Run `codemate doctor`, then try again."
                ) from error
            if len(group) == 1:
                self.outcomes[group[0]] = Skip.UNPARSABLE
            else:
                batches.append(group)
            if rest := [path for path in batch if path not in group]:
                batches.append(rest)
            raise
        self._built[batch[0]] = name


def new_name(kind: str) -> str:
    return f"{os.urandom(8).hex()}.{kind}"


def _take(batches: deque[list[str]]) -> list[str]:
    try:
        return batches.popleft()
    except IndexError:
        return []


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
