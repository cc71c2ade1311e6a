"""The one object that a front end talks to: its conversation, and the turn that is running."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module

from codemate.assistant.assistant import Assistant
from codemate.assistant.attaching import build_request, refuse_unknown_agent
from codemate.assistant.input import ParsedInput, parse_input, typed_agent, typed_command
from codemate.assistant.mcp_prompts import wait_for_prompt
from codemate.assistant.recording import recording
from codemate.engine import configure
from codemate.engine.conversation.conversation import Conversation
from codemate.engine.conversation.replay import replay
from codemate.engine.conversation.setup import keep_setup, restore_model
from codemate.engine.conversation.stored_turn import StoredTurn
from codemate.engine.events import (
    AgentReturned,
    ConversationChanged,
    Done,
    Emit,
    Event,
    LimitReached,
    Notice,
)
from codemate.engine.personal_files import name_personal_files
from codemate.engine.request import Attachment, Request
from codemate.engine.session import Session
from codemate.engine.steering import SteeringMessage
from codemate.engine.turn import answer
from codemate.engine.turn_context import FrontEnd, TurnContext, begin_turn
from codemate.engine.user_hooks import TurnHooks
from codemate.errors import CodemateError
from codemate.retrieval.results import IndexStatus
from codemate.tools.permissions.approval import ApprovalRequest, Approver, Decision, decline
from codemate.translation import phrase
from codemate.workspace.placeholders import unmask
from codemate.workspace.secret_survey import learn_secrets
from codemate.workspace.secrets import mask, mask_message, redact, without_stated_secrets
from codemate.workspace.text import encodable

log = logging.getLogger(__name__)

_AT_ONCE = ("cost", "diff", "mode", "status")


@dataclass(frozen=True)
class SessionStatus:
    """What a status line shows."""

    model: str  # `none` for search only, and empty when none has been chosen.
    index: IndexStatus
    context_used: float  # A share of the model's window.
    jobs: int  # Commands that run in the background.


@dataclass
class SentMessage:
    """A message for a model or an agent, kept so that /retry can send it again."""

    typed: str
    attachments: Sequence[Attachment]
    finished: bool = False
    stored: StoredTurn | None = None

    @property
    def left_no_turn(self) -> bool:
        """It failed or was interrupted, and the conversation holds nothing of it."""
        return not self.finished and self.stored is None


class Client:
    """Takes what the user types and yields events, for one terminal, editor thread or program."""

    def __init__(self, assistant: Assistant, session: Session, front_end: FrontEnd | None = None):
        self.assistant = assistant
        self.checkout = assistant.checkout
        self.session = session  # `/clear` and `/resume` put another in its place.
        self.last_message: SentMessage | None = None
        self._front_end = front_end
        self._starting: asyncio.Task[None] | None = None
        self._warming: asyncio.Task[None] | None = None
        self._one_turn = asyncio.Lock()
        self._turn: asyncio.Task[None] | None = None
        self._context: TurnContext | None = None  # Of the running turn.
        self._steerable: tuple[TurnContext, str] | None = None  # With the agent that answers.

    # What a front end shows

    @property
    def conversation(self) -> Conversation:
        return self.session.conversation

    @property
    def status(self) -> SessionStatus:
        session = self.session
        model = session.model.name if session.model else session.model_choice.name
        index = self.checkout.index.status
        return SessionStatus(model, index, session.context_used, session.jobs.count)

    def replay(self, stored: StoredTurn) -> Iterator[Event]:
        """The events that draw an earlier turn again, after what was typed."""
        yield from replay(stored, self.checkout.toolbox.all)
        yield Done("interrupted" if stored.interrupted else "finished")

    # What a front end does

    def listen(self, listener: Emit) -> None:
        """Get the events that belong to no turn at once. Otherwise they come with the next turn."""
        self.session.inbox.listen(listener)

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
        async with self._one_turn:
            running = self._run(encodable(typed), stream, attachments)
            turn = self._turn = asyncio.create_task(running)
            turn.add_done_callback(lambda _: stream.close())
            try:
                while (event := await stream.next()) is not None:
                    yield event
            finally:
                self.interrupt()
                await asyncio.wait([turn])
            done = replace(stream.done, usage=self.conversation.turn_usage)
        for event in self.session.inbox.take_unheard():
            yield event
        if turn.cancelled():
            done = replace(done, outcome="interrupted")
        elif error := turn.exception():
            done = replace(done, outcome="failed")
            yield Notice(_explain(error), "error")
        if (journal := self.conversation.journal) and (copied := journal.claim()):
            yield Notice(copied, "warning")
        if journal and journal.problem:
            yield Notice(
                phrase("The conversation is not saved. {problem}", problem=journal.problem),
                "warning",
            )
        yield done

    async def expect_message(self) -> None:
        """The user has begun to type, so what the next request will need can be got ready."""
        if self._context is None and self.checkout.index.is_watched:  # Or git's answer won't keep.
            await self.checkout.lookout.look_around()

    def steer(self, typed: str, attachments: Sequence[Attachment] = ()) -> bool:
        """Offer a message to the running turn's model. A Steered event says when it has it.

        False for a command or a message to another agent, which need a turn of their own. So does
        a message that the turn ends without taking.
        """
        if self._steerable is None:
            return False
        turn, agent = self._steerable
        try:
            parsed = self._parse(encodable(typed))
        except CodemateError:
            return False  # Its own turn will say what is wrong with it.
        if parsed.command or parsed.agent not in ("", agent):
            return False
        prepare = partial(self._prepare, replace(turn, typed=typed), parsed.text, attachments)
        turn.steering.add(SteeringMessage(encodable(typed), prepare))
        return True

    def answers_at_once(self, typed: str) -> bool:
        """Whether a turn is running, and `typed` is a command that need not wait for its end."""
        return self._context is not None and typed_command(typed) in _AT_ONCE

    async def answer_at_once(self, typed: str) -> list[Event]:
        """What such a command has to show. The running turn goes on."""
        if self._context is None:  # It has ended meanwhile.
            return [event async for event in self.send(typed)]
        shown: list[Event] = []
        aside = replace(self._context, typed=typed, emit=shown.append, approve=decline)
        try:
            parsed = self._parse(encodable(typed))
            await self.assistant.commands[parsed.command].run(self, aside, parsed.text)
        except CodemateError as error:
            shown.append(Notice(str(error), "error"))
        return [*shown, Done()]

    def withdraw_steering(self) -> None:
        """Take back the messages that `steer` accepted and the model has not been sent."""
        if self._steerable:
            self._steerable[0].steering.waiting.clear()

    def interrupt(self) -> None:
        """End the running turn; its events finish with Done("interrupted")."""
        # A second cancellation would cut short the clean-up that the first one began.
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def close(self) -> None:
        self.interrupt()
        for task in (self._starting, self._warming):
            if task:
                task.cancel()
        if running := [task for task in (self._turn, self._starting, self._warming) if task]:
            await asyncio.wait(running)
        await self.assistant.memory_service.keep_tasks(self.session, self.session.inbox.announce)
        keep_setup(self.session)
        await self.assistant.close(self.session)

    # What a command does

    async def switch(self, conversation: Conversation, emit: Emit) -> None:
        """Go on in another conversation."""
        left, self.last_message = self.session, None
        keep_setup(left)
        self.session = self.assistant.open(conversation, in_place_of=left)
        if restore_model(self.session):
            await configure.connect_model(self.session)
        emit(ConversationChanged())
        await self.assistant.memory_service.keep_tasks(left, emit)

    async def dispatch(
        self, typed: str, emit: Emit, approve: Approver, attachments: Sequence[Attachment] = ()
    ) -> None:
        """Begin a turn, and run the command, the agent or the plain chat that was `typed`."""
        self.assistant.note_use(self.session)
        await asyncio.to_thread(learn_secrets, self.session.project.root, typed)
        typed = await asyncio.to_thread(mask_message, typed)  # As it is stored.
        turn = begin_turn(self.session, typed, emit, approve, self._front_end)
        self._context = turn
        keep_setup(self.session)
        try:
            await self._dispatch(turn, attachments)
        finally:
            self._context = None
            keep_setup(self.session)
            await turn.undo.end()

    # One turn

    async def _run(
        self, typed: str, stream: "_EventStream", attachments: Sequence[Attachment]
    ) -> None:
        await self.start()
        for event in self.session.inbox.take_unheard():
            stream.emit(event)
        await name_personal_files(self.session, stream.emit)
        await self.dispatch(typed, stream.emit, stream.approve, attachments)

    async def _dispatch(self, turn: TurnContext, attachments: Sequence[Attachment]) -> None:
        assistant, registry = self.assistant, self.assistant.registry
        await registry.ready_for(typed_agent(turn.typed))
        await assistant.command_files.reload_for(turn)
        if (name := typed_command(turn.typed)) and name not in assistant.commands:
            await wait_for_prompt(turn, name)
            await registry.loaded()
        parsed = self._parse(unmask(turn.typed))  # A command of the user's gets the real value.
        request = None
        if parsed.command and not parsed.agent:
            request = await assistant.commands[parsed.command].run(self, turn, parsed.text)
            if request is None:
                await assistant.memory_service.after_command(turn)
                return
            request = replace(request, attachments=(*attachments, *request.attachments))
        elif not parsed.agent:
            refuse_unknown_agent(turn, parsed.text, registry.agents)
        sent = self.last_message = SentMessage(turn.typed, attachments)
        request = request or await build_request(turn, parsed.text, attachments)
        question = f"/{parsed.command} {parsed.text}".strip() if parsed.command else parsed.text
        conversation = turn.conversation
        try:
            with recording(turn, mask(question)) as recorded:
                self._steerable = (recorded, parsed.agent)
                await self._respond(recorded, parsed, request)
        except asyncio.CancelledError:
            if conversation.current_turn:
                conversation.mark_interrupted()
            raise
        finally:
            self._steerable = None
            sent.stored = conversation.current_turn
            may_write = turn.session.settings.current_mode.writes
            if receipt := await turn.ledger.receipt(conversation, may_write=may_write):
                conversation.add_receipt(receipt)
                turn.emit(receipt)
        sent.finished = True
        if sent.stored:
            await assistant.memory_service.after_turn(turn, sent.stored)

    async def _respond(self, turn: TurnContext, parsed: ParsedInput, request: Request) -> None:
        registry, memory_service = self.assistant.registry, self.assistant.memory_service
        memory_service.hold_learning(turn.session)
        # The text after an agent's command is that command's argument, not a wish.
        left = request if parsed.command else await memory_service.before_turn(turn, request)
        if left is None:
            return
        await registry.tools_loaded()
        hooks = TurnHooks(turn.hook_runner, turn.typed)
        left = await hooks.start(left)
        # Someone else's Python may answer several times, so no answer of its is the turn's end.
        if not (parsed.agent and registry.is_isolated(parsed.agent)):
            turn = replace(turn, turn_hooks=hooks)
        if parsed.agent:
            await registry.run(turn, parsed.agent, parsed.command, left)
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
        left = await self.assistant.memory_service.before_turn(turn, request)
        return left or Request(without_stated_secrets(text))

    def _parse(self, typed: str) -> ParsedInput:
        is_plain = typed.lstrip()[:1].isalnum()  # Then the commands need not be loaded.
        commands = () if is_plain else self.assistant.commands
        return parse_input(typed, commands, self.assistant.registry.agents)

    # Starting

    async def _start(self) -> None:
        starting = self.assistant.start()
        if self.session.model is None:
            restore_model(self.session)
            await configure.connect_model(self.session)
        if self.assistant.interactive:
            self._warming = asyncio.create_task(self._warm_up())
        await asyncio.shield(starting)

    async def _warm_up(self) -> None:
        """Load what the first question needs while the user types it."""
        if self.session.inbox.is_heard:  # An editor's thread may close before its first turn.
            await name_personal_files(self.session, self.session.inbox.announce)
        try:
            await self.session.gauge_context()
        except CodemateError as error:
            self.session.inbox.warn(str(error))
        checkout = self.checkout
        await asyncio.to_thread(checkout.toolbox.all)
        await asyncio.to_thread(lambda: self.assistant.commands)
        await asyncio.to_thread(learn_secrets, checkout.project.root)
        for module in ("filelock", "codemate.retrieval.context"):
            await asyncio.to_thread(import_module, module)
        await asyncio.shield(asyncio.wrap_future(checkout.index.settled))
        await checkout.lookout.look_around()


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
