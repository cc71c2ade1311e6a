"""A checkout's language servers: which may run, when they start, and what they know of the disk."""

import asyncio
import glob
import logging
import os
import shlex
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from codemate.errors import CodemateError
from codemate.retrieval.index import Index
from codemate.settings.live import LiveSettings
from codemate.settings.modes import Mode
from codemate.tools.lsp.languages import ServedLanguage, Server, language_of

if TYPE_CHECKING:
    from codemate.retrieval.store.snapshot import Snapshot
    from codemate.tools.lsp.connection import LspConnection
    from codemate.tools.shell.sandbox.sandbox import Sandbox

log = logging.getLogger(__name__)

T = TypeVar("T")

_MOST_FAILURES = 3
_MOST_LATE = 2  # After that a server gets only a glance, until it answers within one.
_GLANCE_SECONDS = 0.5
_START_SECONDS = 20.0
_HUNG_SECONDS = 120.0


class UntrustedError(CodemateError):
    """There is a server, and it waits for the folder to be trusted."""


@dataclass
class _Slot:
    """One language's server, running or not."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    connection: "LspConnection | None" = None
    is_exposed: bool = False  # It may run the project's code, and is in no sandbox.
    files: Mapping[str, object] = field(default_factory=dict)  # The versions that it knows of.
    libraries: object = None
    failures: int = 0
    overdue: asyncio.Task[Any] | None = None  # Work that a turn has stopped waiting for.
    late: int = 0  # How often in a row that has happened.


class LanguageServers:
    """Starts each server when it is first needed, and lends it to one user at a time."""

    def __init__(self, live: LiveSettings, index: Index, sandbox: Callable[[], "Sandbox"]) -> None:
        self.live = live
        self.root = live.project.root
        self.index = index
        self.has_named_trust = False  # The user is told once that a server waits for it.
        self._sandbox = sandbox
        self._slots: dict[ServedLanguage, _Slot] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    def serves(self, name: str) -> bool:
        return self.live().lsp.enabled and language_of(name) is not None

    def is_running(self, name: str) -> bool:
        connection = self._slot(name).connection if self.serves(name) else None
        return connection is not None and not connection.has_ended

    def warm_up(self, name: str, mode: Mode, symbol: str = "") -> None:
        """Have the server look at a file that may be edited soon, and at who uses its `symbol`."""

        async def look() -> None:
            async with self.using(name, mode, fresh=False) as (connection, snapshot):
                from codemate.tools.lsp.users import FIRST_USERS, likely_users

                users = likely_users(snapshot, connection.language, {name: symbol.split()})
                connection.show(await self.read([name, *users[:FIRST_USERS]]))
                await connection.problems()

        if self.serves(name) and not self._slot(name).lock.locked():
            self._in_background(look())

    async def briefly(self, name: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """What `work` with a file's server comes to, or TimeoutError after `lsp.wait`.

        Late work goes on, as that warms the server, and until it ends nobody waits again.
        """
        slot = self._slot(name)
        if slot.overdue and not slot.overdue.done():
            raise TimeoutError
        task = self._in_background(work())
        seconds = self.live().lsp.wait if slot.late < _MOST_LATE else _GLANCE_SECONDS
        await asyncio.wait([task], timeout=seconds)
        if not task.done():
            log.info("The language server for %s took over %g s.", name, seconds)
            slot.overdue, slot.late = task, slot.late + 1
            raise TimeoutError
        slot.late = 0
        return task.result()

    @asynccontextmanager
    async def using(
        self, name: str, mode: Mode, *, fresh: bool = True
    ) -> AsyncIterator[tuple["LspConnection", "Snapshot"]]:
        """The server for a file, and the index, both up to date if `fresh`. Raises without one."""
        if (language := language_of(name)) is None or not self.serves(name):
            raise CodemateError(f"No language server is in use for {name}.")
        slot = self._slot(name)
        if fresh or not await asyncio.to_thread(lambda: self.index.latest.segments):
            await asyncio.to_thread(self.index.snapshot)  # The server may be at work meanwhile.
        async with slot.lock:
            snapshot = self.index.latest
            try:
                async with asyncio.timeout(_HUNG_SECONDS):
                    connection = await self._connection(language, name, mode, snapshot)
                    yield connection, snapshot
            except TimeoutError as error:
                slot.failures += 1
                await self._stop(slot)
                raise CodemateError(f"The {language.name} server does not answer.") from error

    async def read(self, names: Iterable[str]) -> dict[str, str]:
        """The text of each file, as the edit tools see it. Secret and hidden ones are left out."""
        from codemate.tools.files.edit.text_file import TextFile, read_content
        from codemate.tools.permissions.paths import locate_inside

        def read() -> dict[str, str]:
            texts = {}
            for name in names:
                with suppress(CodemateError):
                    place = locate_inside(self.root, name)
                    content = None if place.hidden or place.secret else read_content(place)
                    if content is not None:
                        texts[name] = TextFile(name, content).text
            return texts

        return await asyncio.to_thread(read)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*map(self._stop, self._slots.values()))

    async def start(self, language: ServedLanguage, near: str, mode: Mode) -> "LspConnection":
        """The first of the language's servers that starts, for the file `near`."""
        slot, failure = self._slot(near), None
        for server in language.servers:
            for command in server.command_lines(self.root, near):
                is_confined = await self._confines(server, mode)
                slot.is_exposed = not (server.bundled or is_confined)
                try:
                    return await self._launch(language, server, command, is_confined)
                except (CodemateError, OSError) as error:  # A TimeoutError is one too.
                    failure = f"{command[0]} does not start. {error}".strip()
        slot.failures += bool(failure)
        raise CodemateError(failure or f"There is no {language.name} server.", language.install)

    async def _connection(
        self, language: ServedLanguage, near: str, mode: Mode, snapshot: "Snapshot"
    ) -> "LspConnection":
        # A file's stamp can change without it, and only the indexed ones have a content key.
        slot, files = self._slot(near), snapshot.manifest.stamps | snapshot.manifest.keys
        libraries = _libraries(self.root, language)
        if slot.connection and slot.connection.has_ended:
            slot.failures += 1
            await self._stop(slot)
        if libraries != slot.libraries or (slot.is_exposed and not _may_be_exposed(mode)):
            await self._stop(slot)
        if slot.connection:
            slot.connection.files_changed(slot.files, files)
        elif slot.failures >= _MOST_FAILURES:
            raise CodemateError(f"The {language.name} server keeps failing.")
        slot.connection = slot.connection or await self.start(language, near, mode)
        slot.files, slot.libraries = files, libraries
        return slot.connection

    async def _confines(self, server: Server, mode: Mode) -> bool:
        """Whether the server is to run in the sandbox. Raises if it may not run at all."""
        if server.bundled:
            return False
        if not self.live.trusted:
            raise UntrustedError(
                f"{server.name} can run the project's code, and the folder is not trusted.",
                "Type /trust and start codemate again, or start it with --trust.",
            )
        problem = await (await asyncio.to_thread(self._sandbox)).problem()
        if problem and not _may_be_exposed(mode):
            raise CodemateError(
                f"In {mode.name} mode {server.name} runs only in the sandbox. {problem.cause}",
                problem.mend,
            )
        return not problem

    async def _launch(
        self, language: ServedLanguage, server: Server, command: list[str], is_confined: bool
    ) -> "LspConnection":
        from codemate.tools.lsp.connection import LspConnection
        from codemate.tools.shell.executor import model_environment, spawn

        connection = LspConnection(self.root, language, server, command[0])
        environment = model_environment((), sandboxed=True)
        if is_confined:
            line = shlex.join(command)
            executor = await self._sandbox().confine(line, read_only=True, piped=True)
            await executor.start(connection.process, line, self.root, environment)
            connection.process.exited.add_done_callback(lambda _: executor.close())
        else:
            await spawn(connection.process, command, self.root, environment, piped=True)
        try:
            await asyncio.wait_for(connection.initialize(), _START_SECONDS)
        except BaseException:
            await connection.close()
            raise
        return connection

    def _in_background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Nobody has to wait for it, and it ends with the checkout."""

        def forget(task: asyncio.Task[T]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                is_bug = not isinstance(error, CodemateError)
                log.info("A language server did not help: %s", error, exc_info=is_bug and error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(forget)
        return task

    async def _stop(self, slot: _Slot) -> None:
        connection, slot.connection = slot.connection, None
        if connection:
            await connection.close()

    def _slot(self, name: str) -> _Slot:
        language = language_of(name)
        assert language
        return self._slots.setdefault(language, _Slot())


def _may_be_exposed(mode: Mode) -> bool:
    """Not where the model writes unasked what a server would run, and may not run it itself."""
    return mode.asks_edit or not mode.asks_run


def _libraries(root: Path, language: ServedLanguage) -> dict[Path, int]:
    """Changes when a package is installed, which the index does not see."""
    times = {}
    for pattern in language.libraries:
        for folder in glob.glob(os.path.expandvars(pattern), root_dir=root):
            with suppress(OSError):
                times[root / folder] = (root / folder).stat().st_mtime_ns
    return times
