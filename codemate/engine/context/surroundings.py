"""Finds out where the model works: the branch, the state of the tree, and the user's folder."""

import asyncio
import logging
import threading
from dataclasses import dataclass

from codemate.errors import CodemateError
from codemate.retrieval.index import Index
from codemate.runtime.threads import DaemonExecutor
from codemate.settings.live import LiveSettings
from codemate.workspace.branch import current_branch
from codemate.workspace.git_inspect import inspect_git

log = logging.getLogger(__name__)

_WAIT_SECONDS = 1.0  # A question does not wait longer for `git status` in a huge repository.


@dataclass(frozen=True)
class Surroundings:
    """The state of the user's checkout. Without a `branch`, nothing is known from git."""

    started_in: str = ""
    branch: str = ""
    uncommitted: tuple[str, ...] = ()


class Lookout:
    """Asks git again only if the index has seen something change, as that walks the whole tree."""

    def __init__(self, live: LiveSettings, index: Index) -> None:
        self._live = live
        self._index = index
        self._lock = threading.Lock()
        self._seen: tuple[object, Surroundings] | None = None

    async def look_around(self) -> Surroundings:
        if self._live.project.git_folder:
            # A git that is given up on must hold up neither the pool nor the exit.
            looking = asyncio.wrap_future(DaemonExecutor().submit(self._look))
            try:
                return await asyncio.wait_for(looking, _WAIT_SECONDS)
            except (CodemateError, TimeoutError) as error:
                log.info("The model is not told the state of the tree: %r", error)
        return Surroundings(self._live.started_in)

    def _look(self) -> Surroundings:
        if not self._lock.acquire(timeout=_WAIT_SECONDS):
            raise TimeoutError
        try:
            watched = self._index.watched_version()
            version = watched and (watched, current_branch(self._live.project))
            if not (version and self._seen and self._seen[0] == version):
                self._seen = version, _ask_git(self._live)
            return self._seen[1]
        finally:
            self._lock.release()


def _ask_git(live: LiveSettings) -> Surroundings:
    arguments = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-z"]
    status = inspect_git(live.project, arguments, trusted=live.trusted)
    branch, paths = "", []
    for entry in status.split("\0"):
        if entry.startswith("# branch.head "):
            branch = entry.split(" ", 2)[2]
        elif fields := {"1": 8, "u": 10, "?": 1}.get(entry[:1]):  # How many precede the path.
            paths.append(entry.split(" ", fields)[fields])
    return Surroundings(live.started_in, branch, tuple(paths))
