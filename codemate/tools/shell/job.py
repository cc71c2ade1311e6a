"""One running command, with every process that it starts."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import cast

import psutil

from codemate.errors import CodemateError
from codemate.tools.shell.executor import Executor, LocalExecutor
from codemate.tools.shell.output import Output
from codemate.tools.shell.processes import ProcessTree

_GRACE_SECONDS = 1.0
_DRAIN_SECONDS = 0.2
_TIDY_SECONDS = 5.0


class Job(asyncio.SubprocessProtocol):
    """One running or ended command.

    `status` is the shell's exit status. What it started with `&` may run on after that.
    """

    def __init__(self, number: int, command: str, censor: Callable[[str], str] = str) -> None:
        self.number = number
        self.command = command
        self.censor = censor  # Makes output fit for a model. It may block.
        self.output = Output()
        self.errors = Output()  # Stays empty unless the executor keeps standard error apart.
        self.read_up_to = 0
        self._open_outputs: set[int] = set()
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._closed = asyncio.Event()
        self._transport: asyncio.SubprocessTransport | None = None
        self._tree: ProcessTree | None = None
        self._executor: Executor = LocalExecutor()

    async def start(
        self, executor: Executor, folder: Path, environment: Mapping[str, str], line: str = ""
    ) -> None:
        """Run the command, or the `line` that was made of it."""
        self._executor = executor
        try:
            await executor.start(self, line or self.command, folder, environment)
        except (OSError, ValueError) as error:
            raise CodemateError(
                f"The command could not be started: {error}.",
                "Put long or unusual text in a file, and name that.",
            ) from error

    def send(self, text: str) -> None:
        """Give the command all of its standard input, which it need not read."""
        pipe = self._transport.get_pipe_transport(0) if self._transport else None
        if pipe and not pipe.is_closing():
            writer = cast(asyncio.WriteTransport, pipe)
            writer.write(text.encode(errors="replace"))
            writer.write_eof()

    @property
    def status(self) -> int | None:
        code = self._transport.get_returncode() if self._transport else None
        return 128 - code if code and code < 0 else code  # As shells report a signal.

    def text(self) -> str:
        return self.censor(self.output.since(0))

    def explained(self, output: str) -> str:
        """`output`, with a note if it shows that the place where the job ran was in its way."""
        note = self._executor.explain(output)
        return f"{output}\n[{note}]" if note else output

    async def wait(self, seconds: float) -> bool:
        """Whether the shell has exited, after waiting at most `seconds` for it."""
        if not await _happens(self._exited, seconds):
            return False
        if not await _happens(self._drained, _DRAIN_SECONDS) and self._is_only_tidying_up():
            await _happens(self._drained, _TIDY_SECONDS)
        return True

    async def wait_for_all(self, seconds: float) -> None:
        """Wait at most `seconds`, or until something happens that may mean the job has ended."""
        events = (self._exited, self._drained, self._closed)
        await _happens(next((each for each in events if not each.is_set()), self._closed), seconds)

    def is_alive(self) -> bool:
        if self._tree is None or self._closed.is_set():
            return False
        if self.status is None or self._executor.holds_output:
            return not (self._exited.is_set() and self._drained.is_set())
        return any(map(_is_running, self._tree.members()))

    async def stop(self) -> None:
        """Ask every process to end, and then make it. For a job that has ended, only tidy up."""
        try:
            if self._transport and self._tree and self.is_alive():
                await self._end_processes(self._tree, self._transport.get_pid())
        finally:
            if not self._closed.is_set():
                self._closed.set()
                if self._transport and self._tree:
                    self._transport.close()
                    self._tree.close()
                self._executor.close()

    def _is_only_tidying_up(self) -> bool:
        """Whether the executor's own process is all that is left, as it is on a busy machine."""
        if self._executor.holds_output and self._tree:
            with suppress(psutil.Error):
                return not any(process.children() for process in self._tree.members())
        return False

    async def _end_processes(self, tree: ProcessTree, leader: int) -> None:
        family = tree.members()
        with suppress(psutil.Error):  # Descendants count even if they have left the group.
            if self.status is None:
                shell = psutil.Process(leader)
                family += [shell, *shell.children(recursive=True)]
        try:
            for process in set(family):
                with suppress(psutil.Error):
                    process.terminate()
            for _ in range(50):
                if not any(map(_is_running, family)):
                    break
                await asyncio.sleep(_GRACE_SECONDS / 50)
        finally:
            for process in family:
                with suppress(psutil.Error):
                    process.kill()
            if not self._closed.is_set():  # Another call may have got here first.
                tree.kill()
        await self.wait(_GRACE_SECONDS)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport
        self._open_outputs = {fd for fd in (1, 2) if transport.get_pipe_transport(fd)}
        self._tree = ProcessTree(transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert not isinstance(data, str)
        (self.output if fd == 1 else self.errors).add(bytes(data))  # Windows gives a bytearray.

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd in self._open_outputs:
            self._open_outputs.remove(fd)
            (self.output if fd == 1 else self.errors).add(b"", final=True)
        if not self._open_outputs:
            self._drained.set()

    def process_exited(self) -> None:
        self._exited.set()


async def _happens(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
