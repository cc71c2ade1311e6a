"""A segment worker that dies on files named `crash.py` and hangs on those named `hang.py`."""

import os
import threading

from codemate.retrieval.chunking.chunks import chunk_file
from codemate.retrieval.store import segment
from codemate.retrieval.store.worker import run
from codemate.runtime.worker import serve


def chunk_badly(path, text):
    if path.endswith("crash.py"):
        os._exit(139)
    if path.endswith("hang.py"):
        threading.Event().wait()
    return chunk_file(path, text)


if __name__ == "__main__":
    segment.chunk_file = chunk_badly
    serve(run)
