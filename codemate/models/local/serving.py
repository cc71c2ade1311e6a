"""Takes jobs as lines of JSON on standard input, and reports on standard output."""

import json
import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import IO, Any

from codemate.errors import CodemateError

Job = dict[str, Any]
Run = Callable[[Job], Iterator[dict[str, Any]]]


def serve(kind: str, source: str) -> None:
    """Run jobs one after another until codemate closes the pipe, which it does by ending."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is codemate's to handle.
    channel = _Channel()
    run: Run | None = None
    while True:
        job = channel.jobs.get()
        try:
            run = run or _load(kind, source, lambda text: channel.send(status=text))
            for report in run(job):
                if job["job"] in channel.cancelled:
                    break
                channel.send(job=job["job"], **report)
        except CodemateError as error:
            channel.send(job=job["job"], error=error.cause, mend=error.mend)
        except Exception as error:  # A model's files can make these libraries raise anything.
            traceback.print_exc()
            reason = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
            cause = f"{source} {'failed' if run else 'could not be loaded'}: {reason.rstrip('.')}."
            channel.send(job=job["job"], error=cause, mend="Choose another model.")


def _load(kind: str, source: str, tell: Callable[[str], None]) -> Run:
    from codemate.models.local.download import fetch

    try:
        folder = fetch(source, tell)
        tell(f"Loading {source}")
        if kind == "chat":
            from codemate.models.local.generation import Generator

            return Generator(folder).run
        from codemate.models.local.sentences import SentenceEncoder

        return SentenceEncoder(folder).run
    finally:
        tell("")


class _Channel:
    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self.cancelled: set[int] = set()
        self._lock = threading.Lock()
        # Libraries print, and on Windows they hang loading while standard input is being read.
        incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        threading.Thread(target=self._read, args=(incoming,), daemon=True).start()

    def send(self, **report: object) -> None:
        with self._lock:
            self._outgoing.write(json.dumps(report).encode() + b"\n")
            self._outgoing.flush()

    def _read(self, incoming: IO[bytes]) -> None:
        try:
            for message in map(json.loads, incoming):
                if "cancel" in message:
                    self.cancelled.add(message["cancel"])
                else:
                    self.jobs.put(message)
        finally:
            os._exit(0)  # At once, even in the middle of a download or a forward pass.
