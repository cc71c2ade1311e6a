"""The one object that a front end talks to."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from codemate.agents.delegation import Delegation
from codemate.agents.registry import Registry
from codemate.assistant.attaching import build_request, refuse_unknown_agent
from codemate.assistant.command import Command, SentMessage
from codemate.assistant.command_files.running import CommandFiles
from codemate.assistant.commands import all_commands
from codemate.assistant.housekeeping import prune_daily
from codemate.assistant.input import ParsedInput, parse_input, typed_agent, typed_command
from codemate.assistant.mcp_prompts import prompt_commands, wait_for_prompt
from codemate.assistant.memory_service import MemoryService
from codemate.assistant.recording import recording
from codemate.engine.conversation.conversation import Conversation, StoredTurn
from codemate.engine.conversation.replay import replay
from codemate.engine.conversation.search import search_tool
from codemate.engine.events import (
    AgentReturned,
    Done,
    Emit,
    Event,
    LimitReached,
    MemoryChanged,
    Notice,
    StatusChanged,
)
from codemate.engine.request import Attachment, Request
from codemate.engine.steering import SteeringMessage
from codemate.engine.user_hooks import TurnHooks
from codemate.errors import CodemateError
from codemate.memory.memories import Memories
from codemate.memory.tasks import record_tasks
from codemate.retrieval.results import IndexStatus
from codemate.session import configure
from codemate.session.answer import answer
from codemate.session.planning import planning_tools
from codemate.session.session import Session, TurnContext
from codemate.settings.schema import Settings
from codemate.tools.permissions.approval import ApprovalRequest, Approver, Decision, decline
from codemate.tools.tool import Tool
from codemate.workspace.project import Project
from codemate.workspace.secrets import redact, without_stated_secrets
from codemate.workspace.text import encodable
from codemate.workspace.trust import needing_trust

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SessionStatus:
    """What a status line shows."""

    model: str  # `none` for search only, and empty when none has been chosen.
    index: IndexStatus
    context_used: float  # A share of the model's window.
    jobs: int  # Commands that run in the background.


class Assistant:
    """Takes what the user typed and yields events. An `interactive` one also works while idle."""

    def __init__(self, session: Session, *, interactive: bool = False) -> None:
        self.session = session
        self.interactive = interactive
        self.registry = Registry(session)
        self.command_files = CommandFiles(session, self.registry)
        self.memory_service = MemoryService(session)
        self.last_message: SentMessage | None = None
        self._starting: asyncio.Task[None] | None = None
        self._warming: asyncio.Task[None] | None = None
        self._one_turn = asyncio.Lock()
        self._turn: asyncio.Task[None] | None = None
        self._steerable: tuple[TurnContext, str] | None = None  # With the agent that answers.
        self._index_notices = {""}
        session.toolbox.more_built_in = self._turn_tools

    # What a front end shows

    @property
    def project(self) -> Project:
        return self.session.project

    @property
    def settings(self) -> Settings:
        return self.session.settings

    @property
    def conversation(self) -> Conversation:
        return self.session.conversation

    @property
    def memories(self) -> Memories:
        return self.session.memories

    @property
    def commands(self) -> dict[str, Command]:
        return all_commands() | self.command_files.commands | prompt_commands(self.session)

    @property
    def status(self) -> SessionStatus:
        session = self.session
        model = session.model.name if session.model else session.model_choice.name
        jobs = session.toolbox.jobs_running
        return SessionStatus(model, session.index.status, session.context_used, jobs)

    def ignored_files(self) -> list[str]:
        """The project's files that have no effect, because the folder is not trusted."""
        return [] if self.session.trusted else needing_trust(self.project)

    def replay(self, stored: StoredTurn) -> Iterator[Event]:
        """The events that draw an earlier turn again, after what was typed."""
        yield from replay(stored, self.session.toolbox.all)
        yield Done("interrupted" if stored.interrupted else "finished")

    # What a front end does

    def listen(self, listener: Emit) -> None:
        """Get the events that belong to no turn at once. Otherwise they come with the next turn."""
        self.session.listen(listener)

    async def start(self) -> None:
        """Choose the model, find the agents and begin background work. Safe to call again."""
        self._starting = self._starting or asyncio.create_task(self._start())
        await asyncio.shield(self._starting)

    async def send(
        self, typed: str, *, approve: Approver = decline, attachments: Sequence[Attachment] = ()
    ) -> AsyncGenerator[Event, None]:
        """Run one turn. The last event is always Done; a failure is a Notice before it.

        `approve` is called once the caller has dealt with every event before the question.
        """
        stream = _EventStream(approve)
        context = TurnContext(self.session, encodable(typed), stream.emit, stream.approve)
        async with self._one_turn:
            turn = self._turn = asyncio.create_task(self._run(context, attachments))
            turn.add_done_callback(lambda _: stream.close())
            try:
                while (event := await stream.next()) is not None:
                    yield event
            finally:
                self.interrupt()
                await asyncio.wait([turn])
            done = replace(stream.done, usage=self.conversation.turn_usage)
        for event in self.session.take_unheard():
            yield event
        if turn.cancelled():
            done = replace(done, outcome="interrupted")
        elif error := turn.exception():
            done = replace(done, outcome="failed")
            yield Notice(_explain(error), "error")
        if (journal := self.conversation.journal) and (copied := journal.claim()):
            yield Notice(copied, "warning")
        if journal and journal.problem:
            yield Notice(f"The conversation is not saved. {journal.problem}", "warning")
        yield done

    def steer(self, typed: str, attachments: Sequence[Attachment] = ()) -> bool:
        """Offer a message to the running turn's model. A Steered event says when it has it.

        False for a command or a message to another agent, which need a turn of their own. So does
        a message that the turn ends without taking.
        """
        if self._steerable is None:
            return False
        turn, agent = self._steerable
        try:
            parsed = parse_input(encodable(typed), self.commands, self.registry.agents)
        except CodemateError:
            return False  # Its own turn will say what is wrong with it.
        if parsed.command or parsed.agent not in ("", agent):
            return False
        prepare = partial(self._prepare, replace(turn, typed=typed), parsed.text, attachments)
        turn.steering.add(SteeringMessage(encodable(typed), prepare))
        return True

    def withdraw_steering(self) -> None:
        """Take back the messages that `steer` accepted and the model has not been sent."""
        if self._steerable:
            self._steerable[0].steering.waiting.clear()

    def interrupt(self) -> None:
        """End the running turn; its events finish with Done("interrupted")."""
        # A second cancellation would cut short the clean-up that the first one began.
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def apply_setting(self, name: str, value: object, *, save: bool = False) -> None:
        await configure.apply_setting(self.session, name, value, save=save)

    async def switch_model(self, candidate: configure.Candidate, tell: configure.Tell) -> None:
        self.session.announce(Notice(await configure.switch_model(self.session, candidate, tell)))

    async def close(self) -> None:
        self.interrupt()
        for task in (self._starting, self._warming):
            if task:
                task.cancel()
        if running := [task for task in (self._turn, self._starting, self._warming) if task]:
            await asyncio.wait(running)
        await self._keep_open_tasks(self.conversation, self.session.announce)
        await self.memory_service.close()
        self.registry.close()
        await self.session.close()

    # One turn

    async def dispatch(self, turn: TurnContext, attachments: Sequence[Attachment] = ()) -> None:
        """Begin a turn, and act on `turn.typed`."""
        self.session.begin_turn(turn.typed)
        await self.registry.ready_for(typed_agent(turn.typed))
        await self.command_files.reload_for(turn)
        if typed_command(turn.typed) not in ("", *self.commands):
            await wait_for_prompt(turn, typed_command(turn.typed))
            await self.registry.loaded()
        parsed = parse_input(turn.typed, self.commands, self.registry.agents)
        request = None
        if parsed.command and not parsed.agent:
            request = await self.commands[parsed.command].run(self, turn, parsed.text)
            if request is None:
                await self.memory_service.after_command(turn.emit)
                return
            request = replace(request, attachments=(*attachments, *request.attachments))
        elif not parsed.agent:
            refuse_unknown_agent(turn, parsed.text, self.registry.agents)
        sent = self.last_message = SentMessage(turn.typed, attachments)
        request = request or await build_request(turn, parsed.text, attachments)
        question = f"/{parsed.command} {parsed.text}".strip() if parsed.command else parsed.text
        try:
            with recording(turn, question) as recorded:
                self._steerable = (recorded, parsed.agent)
                await self._respond(recorded, parsed, request)
        except asyncio.CancelledError:
            if self.conversation.current_turn:
                self.conversation.mark_interrupted()
            raise
        finally:
            self._steerable = None
            sent.stored = self.conversation.current_turn
            may_write = self.settings.current_mode.writes
            if receipt := await self.session.ledger.receipt(self.conversation, may_write=may_write):
                self.conversation.add_receipt(receipt)
                turn.emit(receipt)
        sent.finished = True
        if sent.stored:
            await self.memory_service.after_turn(sent.stored, turn.emit)

    async def _respond(self, turn: TurnContext, parsed: ParsedInput, request: Request) -> None:
        self.memory_service.hold_learning()
        # The text after an agent's command is that command's argument, not a wish.
        left = request if parsed.command else await self.memory_service.before_turn(turn, request)
        if left is None:
            return
        await self.registry.tools_loaded()
        hooks = TurnHooks(turn.hook_runner, turn.typed)
        left = await hooks.start(left)
        # Someone else's Python may answer several times, so no answer of its is the turn's end.
        if not (parsed.agent and self.registry.is_isolated(parsed.agent)):
            turn = replace(turn, turn_hooks=hooks)
        if parsed.agent:
            await self.registry.run(turn, parsed.agent, parsed.command, left)
        else:
            await answer(turn, left)
        await hooks.finish()

    async def _prepare(self, turn: TurnContext, text: str, given: Sequence[Attachment]) -> Request:
        """A message for mid-turn. A mention that fails must not end the work in hand."""
        try:
            request = await build_request(turn, text, given)
        except CodemateError as error:
            turn.emit(Notice(str(error), "warning"))
            request = Request(text, tuple(given))
        left = await self.memory_service.before_turn(turn, request)
        return left or Request(without_stated_secrets(text))

    async def _run(self, turn: TurnContext, attachments: Sequence[Attachment]) -> None:
        await self.start()
        for event in self.session.take_unheard():
            turn.emit(event)
        conversation = self.conversation
        try:
            await self.dispatch(turn, attachments)
        finally:
            await self.session.toolbox.checkpoints.end_turn()
        if self.conversation is not conversation:
            await self._keep_open_tasks(conversation, turn.emit)

    async def _keep_open_tasks(self, left: Conversation, emit: Emit) -> None:
        """What a conversation leaves undone goes to memory, where the next one finds it."""
        if not (left.tasks and self.settings.memory.auto):
            return
        undone = [task.text for task in left.tasks if task.status != "done"]
        done = [task.text for task in left.tasks if task.status == "done"]
        try:
            for change in await asyncio.to_thread(record_tasks, self.memories, undone, done):
                emit(MemoryChanged(change))
        except CodemateError as error:
            emit(Notice(f"The open tasks were not remembered. {error}", "warning"))

    # Starting

    def _turn_tools(self) -> list[Tool]:
        """The built-in tools that act on a turn, or on conversations."""
        earlier = search_tool(self.memories, lambda: self.conversation.id)
        return [*planning_tools(), Delegation(self.registry).tool(), earlier]

    async def _start(self) -> None:
        session = self.session
        for warning in session.settings.warnings:
            session.warn(warning)
        if self.interactive:
            self._start_index()
        if session.model is None:
            await configure.connect_model(session)
        if self.interactive:
            self._warming = asyncio.create_task(self._warm_up())
        asyncio.get_running_loop().run_in_executor(None, prune_daily, self.project)
        await session.toolbox.servers.start()
        await self.registry.start()
        await self.command_files.reload(session.announce)
        await self.memory_service.start(interactive=self.interactive)

    def _start_index(self) -> None:
        loop = asyncio.get_running_loop()

        def announce(status: IndexStatus) -> None:
            self.session.announce(StatusChanged())
            if status.notice not in self._index_notices:
                self._index_notices.add(status.notice)
                self.session.announce(Notice(status.notice))

        def on_status(status: IndexStatus) -> None:
            with suppress(RuntimeError):  # The loop has closed, so nobody is listening.
                loop.call_soon_threadsafe(announce, status)

        self.session.index.on_status = on_status
        self.session.index.start()

    async def _warm_up(self) -> None:
        """Load what the first question needs while the user types it."""
        try:
            await self.session.gauge_context()
        except CodemateError as error:
            self.session.warn(str(error))
        await asyncio.to_thread(self.session.toolbox.all)


class _EventStream:
    """One turn's events and questions, in the order in which they arose."""

    def __init__(self, approve: Approver) -> None:
        self.done = Done()  # What the events so far say of the turn's end.
        self._approve = approve
        self._queue: asyncio.Queue[Event | asyncio.Event | None] = asyncio.Queue()
        # Reads run together, but the user gets one question at a time.
        self._asking = asyncio.Lock()

    def emit(self, event: Event) -> None:
        if isinstance(event, LimitReached):
            self.done = replace(self.done, outcome="limit")
            self._queue.put_nowait(Notice(event.reason, "warning"))
        elif isinstance(event, AgentReturned):
            self.done = replace(self.done, metadata={**self.done.metadata, **event.metadata})
        else:
            self._queue.put_nowait(event)

    async def approve(self, request: ApprovalRequest) -> Decision:
        async with self._asking:
            reached = asyncio.Event()
            self._queue.put_nowait(reached)
            await reached.wait()
            return await self._approve(request)

    async def next(self) -> Event | None:
        """None at the end."""
        while isinstance(item := await self._queue.get(), asyncio.Event):
            item.set()
        return item

    def close(self) -> None:
        self._queue.put_nowait(None)


def _explain(error: BaseException) -> str:
    if isinstance(error, CodemateError):
        return str(error)
    log.error("A turn failed", exc_info=error)
    return redact(
        f"codemate hit a bug: {type(error).__name__}: {error}. "
        "The conversation is kept; `codemate doctor` shows where the log is."
    )
