"""Lets a front end tidy up when it is told to stop."""

import atexit
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def on_stop_signal(stop: Callable[[int], object], *, interrupt: bool = True) -> None:
    """Call `stop` with the signal's number. Without `interrupt`, SIGINT is left alone.

    Commands run in process groups of their own, so they would outlive a sudden exit.
    """
    import asyncio

    if os.name == "nt":
        return  # There are no such handlers; asyncio cancels the main task at Ctrl+C.
    numbers = [signal.SIGTERM, signal.SIGINT] if interrupt else [signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        numbers.append(signal.SIGHUP)
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, stop, number)


@contextmanager
def no_teardown_after_signal() -> Iterator[None]:
    """After an exit with a signal's status, end the process once the exit handlers have run.

    Work is abandoned then, and Python's teardown crashes a daemon thread that is in native code.
    """
    status = 0

    @atexit.register  # Before the program's own handlers, so that it runs after them.
    def end() -> None:
        if status > 128:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                with suppress(OSError, ValueError):
                    stream.flush()
            os._exit(status)

    try:
        yield
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else 0
        raise
