"""Runs the undo ledger on a thread of its own, in the order in which things happened."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from codemate.errors import CodemateError
from codemate.tools.undo.ledger import Ledger
from codemate.tools.undo.restoring import Reversal
from codemate.tools.undo.store import TurnKey
from codemate.workspace.project import Project

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_COMMAND, _BACKGROUND = "command", "background"


class Checkpoints:
    """Work that nothing waits for is only queued, so it overlaps the next request to the model.

    Queued work is finished even when the turn is interrupted.
    """

    def __init__(self, project: Project, turn: Callable[[], tuple[str, str]]) -> None:
        self._ledger = Ledger(project)
        self._turn = turn
        self._thread = ThreadPoolExecutor(1, "checkpoints")
        self._watching_background = False

    def saw(self, name: str, content: bytes | None = None) -> None:
        """Note the version of a file that the model was shown; by default, the present one."""
        self._queue(partial(self._ledger.mark_seen, self._key, name, content))

    async def changed_since_seen(self, name: str, content: bytes) -> bool:
        return await self._run(partial(self._ledger.changed_since_seen, self._key, name, content))

    async def write(
        self, name: str, content: bytes, check: Callable[[], None], *, whole: bool
    ) -> None:
        """Save a file so that it can be undone. `check` may raise at the last moment."""
        await self._run(partial(self._ledger.write, self._key, name, content, check, whole))

    @asynccontextmanager
    async def watching(self, warn: Callable[[str], None]) -> AsyncIterator[None]:
        """Count whatever changes on disk meanwhile as the turn's doing."""
        key = self._key
        try:
            try:
                await self._run(partial(self._ledger.open_watch, key, _COMMAND))
            except CodemateError as error:
                warn(f"[/undo will not cover this. {error}]\n")
            yield
        finally:
            self._queue(partial(self._ledger.close_watch, key, _COMMAND, certain=True))

    def watch_background(self) -> None:
        """Note changes until the turn ends. Some may be the user's, so undo will ask about them."""
        self._watching_background = True
        self._queue(partial(self._ledger.open_watch, self._key, _BACKGROUND))

    async def end_turn(self) -> None:
        if self._watching_background:
            self._watching_background = False
            self._queue(partial(self._ledger.close_watch, self._key, _BACKGROUND, certain=False))
        await self._run(lambda: None)

    async def plan(self, conversation: str, turn: str) -> list[Reversal]:
        """What undoing the turn would do to each path."""
        key = TurnKey(conversation, turn)
        # A watch is still open only when codemate was killed in the middle of a command.
        for watch in (_COMMAND, _BACKGROUND):
            await self._run(partial(self._ledger.close_watch, key, watch, certain=False))
        return await self._run(partial(self._ledger.plan, key))

    async def reverse(self, conversation: str, turn: str, reversals: Sequence[Reversal]) -> None:
        await self._run(partial(self._ledger.reverse, TurnKey(conversation, turn), reversals))

    async def diffs(self, conversation: str, turns: Sequence[str]) -> dict[str, str]:
        keys = [TurnKey(conversation, turn) for turn in turns]
        return await self._run(partial(self._ledger.diffs, keys))

    async def close(self) -> None:
        self._queue(self._ledger.close)
        await asyncio.to_thread(self._thread.shutdown)

    @property
    def _key(self) -> TurnKey:
        return TurnKey(*self._turn())

    async def _run(self, work: Callable[[], Result]) -> Result:
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except OSError as error:
            raise CodemateError(
                f"No checkpoint could be made of {error.filename}: {error.strerror}.",
                "Check that the disk has room and that you may read and write there.",
            ) from error

    def _queue(self, work: Callable[[], None]) -> None:
        self._thread.submit(work).add_done_callback(_log_failure)


def _log_failure(done: Future[None]) -> None:
    if error := done.exception():
        log.warning("A checkpoint was not recorded", exc_info=error)
