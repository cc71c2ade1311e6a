"""Numbers a session's commands, and watches over those that are left in the background."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from codemate.errors import CodemateError
from codemate.tools.result import CommandRun, FailedCommand
from codemate.tools.shell.output import shown_lines
from codemate.workspace.secrets import mask

if TYPE_CHECKING:
    from codemate.tools.shell.job import Job

_MAX_KEPT = 30
_LOOK_EVERY = 0.25
_LAST_LINES = 15
_LAST_CHARACTERS = 1_500


@dataclass(frozen=True)
class JobEnded:
    """A background command that ended by itself."""

    number: int
    command: str
    status: int | None
    output: str  # Its last lines.

    @property
    def notice(self) -> str:
        """For the user."""
        ending = f"failed with exit status {self.status}" if self.status else "ended"
        return f"`{self.command}` {ending} in the background. /jobs {self.number} shows its output."

    @property
    def news(self) -> str:
        """For the model."""
        ending = f"Background command {self.number} (`{self.command}`) ended"
        printed = f"Its output ended with:\n{self.output}" if self.output else "It printed nothing."
        return f"{ending} with exit status {self.status}. {printed}"


class JobTable:
    """The latest commands by their ids, and all that still run."""

    def __init__(
        self, on_ended: Callable[[JobEnded], None], on_changed: Callable[[], None]
    ) -> None:
        self.last_failure: FailedCommand | None = None  # Until it is run again with success.
        self.interrupted: dict[str, CommandRun] = {}  # By call, as those calls return nothing.
        self._ended: list[JobEnded] = []  # Since `take_ended`.
        self._on_ended = on_ended
        self._on_changed = on_changed
        self._unreported: set[int] = set()  # Left in the background, and in no result since.
        self._jobs: dict[int, Job] = {}
        self._left: dict[int, Job] = {}  # In the background now, or earlier.
        self._watchers: dict[int, asyncio.Task[None]] = {}
        self._stopping: set[int] = set()

    @property
    def count(self) -> int:
        """How many run in the background. It costs nothing to ask."""
        return len(self._watchers)

    def new(self, command: str, censor: Callable[[str], str]) -> "Job":
        from codemate.tools.shell.job import Job  # It loads psutil.

        number = max(self._jobs, default=0) + 1
        job = self._jobs[number] = Job(number, command, censor)
        ended = [old for old in self._jobs if old not in self._watchers]
        for old in ended[:-_MAX_KEPT]:
            if not self._jobs[old].is_alive():
                del self._jobs[old]
                self._left.pop(old, None)
        return job

    def get(self, number: int) -> "Job":
        if number not in self._jobs:
            running = ", ".join(f"{job.number} (`{job.command}`)" for job in self.running())
            raise CodemateError(
                f"No command has the id {number}; output is kept only while codemate runs.",
                f"Running now: {running}." if running else "Run it again.",
            )
        return self._jobs[number]

    def running(self) -> list["Job"]:
        return [self._jobs[number] for number in self._watchers]

    def background(self) -> list["Job"]:
        """Those that were left in the background, whether or not they have ended since."""
        return list(self._left.values())

    def leave_running(self, job: "Job") -> None:
        self._left[job.number] = job
        self._unreported.add(job.number)
        self._watchers[job.number] = asyncio.create_task(self._watch(job))
        self._on_changed()

    def take_ended(self) -> list[JobEnded]:
        """The background commands that have ended by themselves since the last call."""
        ended, self._ended = self._ended, []
        return ended

    def report_once(self, job: "Job", ran: CommandRun) -> CommandRun | None:
        """`ran`, the first time that a result tells of a background command's end."""
        is_news = job.number in self._unreported
        self._unreported.discard(job.number)
        return ran if is_news else None

    async def stop(self, job: "Job") -> None:
        self._stopping.add(job.number)
        await job.stop()
        if watcher := self._watchers.get(job.number):
            await asyncio.shield(watcher)

    async def close(self) -> None:
        await asyncio.gather(*map(self.stop, list(self._jobs.values())))

    async def _watch(self, job: "Job") -> None:
        try:
            while job.is_alive():
                await job.wait_for_all(_LOOK_EVERY)
            await job.wait(_LOOK_EVERY)
            await job.stop()
            output = await asyncio.to_thread(_last_lines, job)
        finally:
            del self._watchers[job.number]
        if job.number not in self._stopping:
            self._ended += [JobEnded(job.number, mask(job.command), job.status, output)]
            self._on_ended(self._ended[-1])
        self._on_changed()


def _last_lines(job: "Job") -> str:
    from codemate.tools.shell.executor import without_keys  # It loads psutil.

    # Masked first, as a key that is cut would no longer be recognised.
    lines = without_keys("\n".join(shown_lines(job.text())[-10 * _LAST_LINES :])).split("\n")
    return job.explained("\n".join(lines[-_LAST_LINES:])[-_LAST_CHARACTERS:])
