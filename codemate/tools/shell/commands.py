"""The `run_shell`, `read_output` and `stop_command` tools, and the user's own commands."""

import asyncio
import math
import os
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from codemate.errors import CodemateError
from codemate.settings.live import LiveSettings
from codemate.tools.function import function_tool
from codemate.tools.permissions.approval import UNATTENDED, ApprovalRequest
from codemate.tools.permissions.gate import DeclinedError
from codemate.tools.permissions.permission_rules import Rule
from codemate.tools.result import CommandRun, FailedCommand, SkippedError, ToolResult
from codemate.tools.shell.dialect import posix_shell
from codemate.tools.shell.executor import (
    LocalExecutor,
    model_environment,
    user_environment,
    without_keys,
)
from codemate.tools.shell.job import Job
from codemate.tools.shell.kept import without_kept
from codemate.tools.shell.output import excerpt, page
from codemate.tools.shell.pipelines import with_failing_stages
from codemate.tools.shell.safety.denied import check_denials
from codemate.tools.shell.safety.verdict import Verdict, judge
from codemate.tools.shell.sandbox.denials import (
    Denial,
    denial,
    find_denial,
    foresee_denial,
    name_hidden,
)
from codemate.tools.shell.sandbox.policy import Confinement, SandboxError
from codemate.tools.shell.sandbox.sandbox import Sandbox
from codemate.tools.shell.variables import with_word
from codemate.tools.tool import Arguments, Tool, ToolContext
from codemate.translation import phrase, sentences
from codemate.workspace.secrets import mask
from codemate.workspace.text import shorten

MAX_SECONDS = 3_600.0
_AGAIN = phrase("It will run again from the start.")
_STARTUP_SECONDS = 1.0
_MAX_RUNNING = 10
_SHOW_EVERY = 0.05
_SHOWN_AT_ONCE = 16_000
_NOTE_TOKENS = 200
_LINE_WIDTH = 200
_SHELLS_PREFIX = re.compile(r"^(environment|\S*bash): (line \d+: )?")


@dataclass(frozen=True)
class Launch:
    """A command line, and how it is to be run."""

    command: str
    seconds: float | None  # None leaves it in the background.
    read_only: bool = False
    is_users: bool = False
    confinement: Awaitable[Confinement] | None = None


class Shell:
    """Runs commands: unasked, in the sandbox, or once the user has approved them."""

    def __init__(self, settings: LiveSettings, warn: Callable[[str], None]) -> None:
        self.project = settings.project
        self.settings = settings
        self.sandbox = Sandbox(settings.project, settings, warn)
        self._warn = warn
        self._said_unconfined = False

    def tools(self) -> list[Tool]:
        own = partial(function_tool, asks_itself=True)
        return [
            own(self.run_shell, kind="execute", summary=_summary),
            own(
                self.read_output,
                summary=lambda given: phrase("Read the output of command {id}", id=given["id"]),
                polls=True,
            ),
            own(
                self.stop_command, summary=lambda given: phrase("Stop command {id}", id=given["id"])
            ),
        ]

    async def run_shell(
        self,
        context: ToolContext,
        command: str,
        timeout: Annotated[float | None, "In seconds."] = None,
        background: Annotated[bool, "For a server or a watcher."] = False,
        unsandboxed: bool | None = None,
        reason: Annotated[str, "Why unsandboxed, for the user."] = "",
    ) -> ToolResult:
        """Run a command in a new shell, in the project's root, with no input."""
        if not command.strip():
            raise CodemateError("The command is empty.", "Give a command line.")
        if background and context.jobs.count >= _MAX_RUNNING:
            raise CodemateError(
                f"{_MAX_RUNNING} commands are running already.", "End one with stop_command."
            )
        await asyncio.to_thread(check_denials, command, self.project.root)
        verdict, mode = await self._judge(context, command), context.gate.mode
        usual = self.settings().shell.timeout
        seconds = min(timeout, MAX_SECONDS) if timeout and timeout > 0 else usual
        launch = Launch(command, None if background else seconds, verdict.read_only)
        is_unproved = mode.asks_run and not (verdict.allowed or unsandboxed)
        if is_unproved and (result := await self._try_untrusted_read(context, launch)):
            return result
        if not mode.writes and not verdict.read_only:
            raise CodemateError(
                f"In {mode.name} mode a command runs only if it provably just reads the project.",
                "Use the reading tools, or plain commands such as ls, grep and git log, with no "
                "variables or redirections. Leave the rest for the plan.",
            )
        foreseen = foresee_denial(command)
        if mode.sandboxed and (unsandboxed or foreseen) and not await self.sandbox.problem():
            await self._ask_to_leave(context, command, _reason_to_leave(foreseen, reason))
        elif mode.sandboxed and (result := await self._try_confined(context, launch)):
            return result
        elif mode.asks_run and not verdict.allowed:
            await self._ask(context, launch, verdict)
            if context.gate.mode.sandboxed and not mode.sandboxed:  # The answer has changed it.
                return await self.run_shell(context, command, timeout, background)
        return await self._run(context, launch)

    async def read_output(
        self,
        context: ToolContext,
        id: int,
        start_line: int | None = None,
        end_line: int | None = None,
        wait: Annotated[float, "Seconds to wait for its end."] = 0,
    ) -> ToolResult:
        """Read lines of a command's output; by default, the new ones."""
        job = context.jobs.get(id)
        await job.wait(min(wait, self.settings().shell.timeout) if wait > 0 else 0)
        if start_line is None and end_line is None:
            text = job.explained(await self._unread(job, context.tokens)) or "[No new output.]"
        else:
            first, last = max(start_line or 1, 1), end_line if end_line and end_line > 0 else None
            room = context.tokens - _NOTE_TOKENS
            text = await asyncio.to_thread(lambda: page(job.text(), first, last, room))
        if job.is_alive():
            return ToolResult(f"{text}\n[Still running.]")
        ran = context.jobs.report_once(job, CommandRun(job.command, job.status))
        return ToolResult(f"{text}\n[Ended with exit status {job.status}.]", ran=ran)

    async def stop_command(self, context: ToolContext, id: int) -> ToolResult:
        """End a background command."""
        job = context.jobs.get(id)
        state, ran = "Stopped", CommandRun(job.command, None, "stopped")
        if not job.is_alive():
            state = f"It had ended, with exit status {job.status}"
            ran = CommandRun(job.command, job.status)
        await context.jobs.stop(job)
        text = f"{await self._unread(job, context.tokens)}\n[{state}.]".lstrip("\n")
        return ToolResult(text, ran=context.jobs.report_once(job, ran))

    async def run_for_user(self, context: ToolContext, command: str) -> ToolResult:
        """With the user's whole environment, and no approval or time limit: Esc ends it."""
        read_only = (await self._judge(context, command)).read_only
        return await self._run(context, Launch(command, math.inf, read_only, is_users=True))

    async def after_edit(self, context: ToolContext, name: str) -> str:
        """Run the user's `[agent] after_edit` command, and report it only if it fails."""
        settings = self.settings()
        # A name that starts with a dash would be taken for an option.
        path = os.path.join(os.curdir, name) if name.startswith("-") else name
        command = with_word(settings.agent.after_edit, "{path}", path)
        context = replace(context, tokens=context.tokens // 2)
        result = await self._run(context, Launch(command, settings.shell.timeout))
        return f"The user's check `{command}` failed:\n{result.text}" if result.failed else ""

    async def close(self) -> None:
        await asyncio.to_thread(self.sandbox.close)

    # Approval

    async def _judge(self, context: ToolContext, command: str) -> Verdict:
        if posix_shell() is None:
            return Verdict()  # PowerShell reads a line differently, so nothing can be proved.
        permissions, trusted = context.gate.permissions, self.settings.trusted
        return await asyncio.to_thread(
            lambda: judge(command, self.project, permissions.patterns("run"), trusted=trusted)
        )

    async def _ask(self, context: ToolContext, launch: Launch, verdict: Verdict) -> None:
        title = (
            phrase("Run in the background") if launch.seconds is None else phrase("Run a command")
        )
        if context.gate.mode.sandboxed:
            title = phrase("Run a command without a sandbox")
        rules = [Rule("run", rule) for rule in verdict.missing_rules]
        await context.gate.ask(ApprovalRequest("command", title, launch.command), rules)

    async def _ask_to_leave(self, context: ToolContext, command: str, reason: str) -> None:
        """No rule is offered or heeded: the model edits unasked what the command would run."""
        title = sentences(phrase("Run outside the sandbox, with all your rights."), reason)
        await context.gate.ask(ApprovalRequest("command", title, command))

    # The sandbox

    async def _try_untrusted_read(self, context: ToolContext, launch: Launch) -> ToolResult | None:
        """Git may start programs that the repository names. Confined, they can only read too."""
        if self.settings.trusted or "git" not in launch.command or await self.sandbox.problem():
            return None
        if (await asyncio.to_thread(judge, launch.command, self.project, trusted=True)).read_only:
            with suppress(SandboxError):  # The user is asked then.
                confining = self.sandbox.confine(launch.command, read_only=True)
                return await self._run(
                    context, replace(launch, read_only=True, confinement=confining)
                )
        return None

    async def _try_confined(self, context: ToolContext, launch: Launch) -> ToolResult | None:
        """None when there is no sandbox for it, and so it has not run."""
        problem, opened = await self.sandbox.problem(), context.gate.permissions.patterns("read")
        if problem is None:
            # The search for secrets files goes on while the checkpoint is taken.
            preparing = asyncio.create_task(
                self.sandbox.confine(launch.command, read_only=launch.read_only, opened=opened)
            )
            try:
                result = await self._run(context, replace(launch, confinement=preparing))
                return await self._follow_up(context, launch, result, preparing.result())
            except SandboxError as error:
                problem = error
            finally:
                preparing.cancel()
        if not self._said_unconfined:
            self._said_unconfined = True
            self._warn(sentences(str(problem), phrase("Until then, commands need your approval.")))
        return None

    async def _follow_up(
        self, context: ToolContext, launch: Launch, result: ToolResult, confinement: Confinement
    ) -> ToolResult:
        """Say what the sandbox did to the command; if it stopped it, offer to run it outside."""
        policy, taken_back = confinement.policy, " ".join(confinement.taken_back)
        if result.ran and result.ran.state == "running":
            alone = "" if policy.network else "It is sandboxed, so nothing else can connect to it."
            return _noted(result, taken_back or confinement.explain(result.text) or alone)
        if taken_back:
            result = replace(_noted(result, taken_back), failed=True)
            return await self._offer_outside(context, launch, result, denial("write"))
        if result.failed and (found := find_denial(result.text, policy, launch.command)):
            return await self._offer_outside(context, launch, result, found)
        if launch.read_only:
            return result
        note = confinement.explain(result.text)  # A pipe may hide a failure.
        if result.failed and not note:
            note = await asyncio.to_thread(name_hidden, self.project.root, policy, result.text)
        return _noted(result, note)

    async def _offer_outside(
        self, context: ToolContext, launch: Launch, stopped: ToolResult, found: Denial
    ) -> ToolResult:
        why = f"The sandbox seems to have stopped this command: {found.why}."
        try:
            await self._ask_to_leave(context, launch.command, sentences(found.brief, _AGAIN))
        except DeclinedError as error:
            refusal = f"Running it outside was declined. {error.mend}"
            reason = "" if error.reason == UNATTENDED else error.reason
            return replace(_noted(stopped, f"{why} {refusal}"), reason=reason)
        except SkippedError:  # The user typed a message instead. The first run has still happened.
            return _noted(stopped, why)
        except asyncio.CancelledError:
            if stopped.ran:
                context.jobs.interrupted[context.call_id] = stopped.ran
            raise
        context.show_output("[Again, outside the sandbox.]\n")
        result = await self._run(context, launch)
        return _noted(result, f"{why} The user allowed this second run, outside it.")

    # Running

    async def _run(self, context: ToolContext, launch: Launch) -> ToolResult:
        command, seconds = launch.command, launch.seconds
        job = context.jobs.new(command, self._censor(launch))
        show, left_running = context.show_output, False
        async with nullcontext() if launch.read_only else context.undo.watching(show):
            try:
                executor = await launch.confinement if launch.confinement else LocalExecutor()
                line = with_failing_stages(command)
                await job.start(executor, self.project.root, self._environment(launch), line)
                ended = await _follow(job, show, seconds or _STARTUP_SECONDS)
                left_running = job.is_alive() and (ended or seconds is None)
            except asyncio.CancelledError:
                stopped = CommandRun(command, None, "stopped", launch.read_only)
                context.jobs.interrupted[context.call_id] = stopped
                raise
            finally:
                if not left_running:
                    await job.stop()
        if left_running:
            context.undo.watch_background()
            context.jobs.leave_running(job)
        output = await self._unread(job, context.tokens)
        timed_out = not ended and not left_running
        notes = [f"[Exit status {job.status}.]"] if ended else []
        if timed_out:
            notes.append(
                f"[Timed out after {seconds:g} s, and was stopped. Give a longer timeout, "
                "or set background for a command that does not end.]"
            )
        if left_running:
            notes.append(
                f"[Running in the background as id {job.number}. "
                "Use read_output to read more, and stop_command to end it.]"
            )
        ran = CommandRun(command, job.status if ended else None, read_only=launch.read_only)
        if not ended:
            ran = replace(ran, state="timed out" if timed_out else "running")
        if ran.failed:
            ran = replace(ran, last_line=_telling_line(output))
            context.jobs.last_failure = FailedCommand(command, output, ran.status)
        elif context.jobs.last_failure and context.jobs.last_failure.command == command:
            context.jobs.last_failure = None
        return ToolResult("\n".join(filter(None, [output, *notes])), failed=ran.failed, ran=ran)

    def _environment(self, launch: Launch) -> dict[str, str]:
        if launch.is_users:
            return user_environment()
        passed = self.settings().shell.pass_env
        return model_environment(passed, sandboxed=launch.confinement is not None)

    def _censor(self, launch: Launch) -> Callable[[str], str]:
        if launch.is_users:
            return without_keys  # The user's own commands see keys, and may print them.
        is_free = not (launch.read_only or launch.confinement)
        return partial(without_kept, project=self.project, may_have_read=is_free)

    async def _unread(self, job: Job, tokens: int) -> str:
        whole, unread = job.output.since(0), job.output.since(job.read_up_to)
        job.read_up_to = job.output.size

        def cut() -> str:
            shown = job.censor(whole)
            new = shown if unread == whole else job.censor(unread)
            return excerpt(shown, new, tokens - _NOTE_TOKENS, job.number)

        return await asyncio.to_thread(cut)


def _summary(arguments: Arguments) -> str:
    if arguments.get("background") is True:
        return phrase("Start {command}", command=arguments["command"])
    return phrase("Run {command}", command=arguments["command"])


def _reason_to_leave(foreseen: Denial | None, given: str) -> str:
    if foreseen:
        return foreseen.brief
    said = shorten(" ".join(given.split()), _LINE_WIDTH)
    return (
        phrase("The model says: {said}", said=said)
        if said
        else phrase("The model asks for that, and gives no reason.")
    )


def _telling_line(output: str) -> str:
    """The last line that has words, without the rule that a test runner draws around it."""
    lines = (_SHELLS_PREFIX.sub("", line).strip(" \t=-") for line in mask(output).split("\n")[::-1])
    return shorten(next((line for line in lines if any(map(str.isalpha, line))), ""), _LINE_WIDTH)


def _noted(result: ToolResult, note: str) -> ToolResult:
    return replace(result, text=f"{result.text}\n[{note}]") if note else result


async def _follow(job: Job, show: Callable[[str], None], seconds: float) -> bool:
    """Show output until the job ends or time is up, at a pace that a screen can keep."""
    deadline, shown, ended = time.monotonic() + seconds, 0, False
    while not ended and time.monotonic() < deadline:
        ended = await job.wait(_SHOW_EVERY)
        start = max(shown, job.output.size - _SHOWN_AT_ONCE)
        if text := job.output.since(start):
            show(text if start == shown else f"\n[…]\n{text}")
        shown = job.output.size
    return ended
