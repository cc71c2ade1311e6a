"""The child process that builds segments and reads history."""

import gc
from collections.abc import Iterator
from pathlib import Path

from codemate.retrieval.store.history import build_history
from codemate.retrieval.store.segment import build_segment
from codemate.runtime.worker import Listener, Report, serve


def run(job: Report, note: Listener) -> Report:
    root, target = Path(job["root"]), Path(job["target"])
    if "head" in job:
        build_history(root, job["head"], target)
        return {}

    def paths() -> Iterator[str]:
        for number, path in enumerate(job["paths"]):
            if number % job["step"] == 0:
                note({"reached": number})
            yield path

    return build_segment(root, paths(), target)


if __name__ == "__main__":
    gc.disable()  # Indexing makes millions of objects and no cycles.
    serve(run, niceness=5)
