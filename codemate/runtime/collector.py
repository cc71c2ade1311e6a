"""Keeps the garbage collector out of the way of large imports, which leave nothing to collect."""

import atexit
import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 100_000  # With the usual 700, a third of a start goes on collections.

_lock = threading.Lock()
_pauses = 0
_was_enabled = True
_owns_process = False


def own_process() -> None:
    """Say that this process is codemate's own, and not a program that uses it as a library."""
    global _owns_process
    _owns_process = True
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # Or Python's teardown goes through every object several times.


def collect_at_exit() -> None:
    """For other people's code: only a collection flushes a file that a module has left open."""
    if _owns_process:
        atexit.unregister(gc.freeze)
        atexit.register(gc.unfreeze)


@contextmanager
def paused() -> Iterator[None]:
    """Collect nothing meanwhile. Pauses may overlap, in any threads.

    In codemate's own process, what was loaded is then frozen, so later collections pass over it.
    """
    global _pauses, _was_enabled
    with _lock:
        if not _pauses:
            _was_enabled = gc.isenabled()
            gc.disable()
        _pauses += 1
    try:
        yield
    finally:
        with _lock:
            _pauses -= 1
            if _owns_process:
                gc.freeze()
            if not _pauses and _was_enabled:
                gc.enable()
