"""Keeps track of the index's worker processes and waits, so that all can be stopped at once."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from codemate.errors import CodemateError
from codemate.runtime.worker import WorkerLostError, WorkerProcess
from codemate.workspace.atomic import write_failure

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    # Or glibc hands each large array back to the system, and the next is paged in afresh.
    "MALLOC_MMAP_THRESHOLD_": "32000000",
    "MALLOC_TRIM_THRESHOLD_": "256000000",
}


class StoppedError(CodemateError):
    """The index was closed or paused while it was being built."""

    def __init__(self) -> None:
        super().__init__("Indexing was stopped.", "It goes on with the next search.")


class WorkerPool:
    """Starts workers, and stops them all from any thread."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self._running: set[WorkerProcess] = set()
        self._lock = threading.Lock()

    @contextmanager
    def start(self, module: str, folder: Path) -> Iterator[WorkerProcess]:
        with self._lock:
            self.check()
            worker = WorkerProcess(module, (), folder, os.environ | _ENVIRONMENT)
            self._running.add(worker)
        try:
            yield worker
        except WorkerLostError:
            self.check()
            raise
        finally:
            worker.stop()
            with self._lock:
                self._running.discard(worker)

    @contextmanager
    def locked(self, path: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Be the one process that writes a part of the index, waiting for that until stopped.

        The system frees the lock if its holder dies.
        """
        from filelock import FileLock, Timeout

        lock = FileLock(path)
        while not lock.is_locked:
            self.check()
            try:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock.acquire(timeout=1)
            except Timeout:
                on_wait()  # Another process is writing, and most of its work will serve here.
            except OSError as error:
                raise write_failure(path.parent, error) from error
        try:
            yield
        finally:
            lock.release()

    def check(self) -> None:
        if self.stopped.is_set():
            raise StoppedError

    def stop(self) -> None:
        with self._lock:
            self.stopped.set()
            for worker in self._running:
                worker.stop()
