"""Watches the conversation for things to remember, and keeps the memories in order meanwhile."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from codemate.assistant.learning.learner import Learner, reader_for
from codemate.assistant.learning.rewrites import Rewrites
from codemate.assistant.learning.turn_notes import TurnNotes
from codemate.engine.checkout import Checkout
from codemate.engine.configure import apply_setting
from codemate.engine.conversation.stored_turn import StoredTurn
from codemate.engine.events import Choice, Choices, Emit, Event, MemoryChanged, Notice
from codemate.engine.request import Request
from codemate.engine.session import Session
from codemate.engine.turn_context import TurnContext
from codemate.errors import CodemateError
from codemate.memory.draft import find_any_secret
from codemate.memory.learning import pending
from codemate.memory.learning.detection import fingerprint, refresh_detected
from codemate.memory.learning.triggers import RememberRequest, find_request
from codemate.memory.memories import Memories
from codemate.memory.record import Change, Scope
from codemate.memory.tasks import record_tasks
from codemate.memory.tidy import archive_unused
from codemate.memory.transfer.checkouts import find_related_checkout
from codemate.runtime.resources import prompt
from codemate.translation import phrase, sentences

log = logging.getLogger(__name__)

# Fewer memories than this all fit in any window, so no embedding model is worth its room.
_WORTH_EMBEDDING = 25
_PICK_UP_SECONDS = 2
_LONG_PAUSE = 12  # Times `idle_seconds`. It lets turns gather when learning has had its share.


class MemoryService:
    """Saves and learns memories around each turn, and does their upkeep in the background."""

    def __init__(
        self, checkout: Checkout, latest: Callable[[], Session], *, interactive: bool
    ) -> None:
        """`latest` gives the session that was used last."""
        self._notes = TurnNotes(checkout.memories)
        self.undoable: list[Change] = []  # What reviews and the pane have changed, oldest first.
        self.learner = Learner(checkout, latest, self.undoable.extend)
        self._rewrites: WeakKeyDictionary[Session, Rewrites] = WeakKeyDictionary()
        self._running = 0  # How many turns, of all sessions.
        self._memories = checkout.memories
        self._inbox = checkout.inbox
        self._latest = latest
        self._may_interact = interactive
        self._interactive = False  # From the start until the close.
        self._closed = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._told = ""  # The last message that held nothing but something to remember.
        self._detected: object = None

    async def start(self) -> None:
        """Begin background work. With no one watching, it is done before the one turn instead."""
        self._interactive = self._may_interact
        self._in_background(self._startup_maintenance)
        if self._interactive:
            idle = self._memories.settings.memory.idle_seconds
            self.learner.wake_after(min(idle, _PICK_UP_SECONDS))
        else:
            await self.settled()

    async def before_turn(self, turn: TurnContext, request: Request) -> Request | None:
        """Save what the message asks to save. Returns what is left to answer, if anything."""
        await self._follow_undo(turn.session, turn.emit)
        if turn.conversation.current_turn is None:  # Not for a message in mid-turn.
            await self._note_rewrites(turn.session, turn.emit)
        told = await asyncio.to_thread(find_request, request.prompt)
        if told is None:
            return request
        turns = turn.conversation.turns
        text = told.text or (turns[-1].typed if turns else "")
        change = await self.tell(turn, text, quote=told.sentence if told.text else "")
        self._told = turn.typed if told.alone else ""
        if change.memory is None:
            # A message that was refused for a secret is not sent on, or kept, either.
            return None if told.alone or find_any_secret(text) else request
        if not _needs_answer(turn.session, told, change):
            return None
        return replace(request, remembered=change.memory)

    async def tell(
        self, turn: TurnContext, text: str, scope: Scope | None = None, quote: str = ""
    ) -> Change:
        """Save what the user asked to have remembered, and say so."""
        memories = self._memories
        change = await asyncio.to_thread(partial(memories.add, text, scope, quote=quote))
        turn.emit(MemoryChanged(change))
        asks = self._interactive and memories.settings.memory.on_conflict == "ask"
        if asks and (question := await asyncio.to_thread(_which_to_keep, memories, change)):
            turn.emit(question)
        return change

    async def after_turn(self, turn: TurnContext, stored: StoredTurn) -> None:
        """Note a turn that joined the conversation, for learning. Calls no model."""
        await self._note(turn.session, stored, turn.emit)
        if self._interactive and not self._tasks:
            self._in_background(self._refresh)

    async def keep_tasks(self, left: Session, emit: Emit) -> None:
        """What a conversation leaves undone goes to memory, where the next one finds it."""
        tasks = left.conversation.tasks
        if not (tasks and self._memories.settings.memory.auto):
            return
        undone = [task.text for task in tasks if task.status != "done"]
        done = [task.text for task in tasks if task.status == "done"]
        try:
            for change in await asyncio.to_thread(record_tasks, self._memories, undone, done):
                emit(MemoryChanged(change))
        except CodemateError as error:
            emit(
                Notice(
                    phrase("The open tasks were not remembered. {error}", error=str(error)),
                    "warning",
                )
            )

    async def after_command(self, turn: TurnContext) -> None:
        """A slash command may have undone a turn, or saved a memory."""
        await self._follow_undo(turn.session, turn.emit)
        self.wake_when_idle()

    def wake_when_idle(self) -> None:
        """Learn and review once the user has been idle for a while."""
        if self._interactive and not self._running:
            idle = self._memories.settings.memory.idle_seconds
            self.learner.wake_after(idle * _LONG_PAUSE if self.learner.has_overspent else idle)

    async def undo(self, changes: Sequence[Change]) -> list[Change]:
        """Take back `changes`, the latest first."""
        memories = self._memories
        undone = await asyncio.to_thread(lambda: [memories.undo(one) for one in reversed(changes)])
        self.undoable[:] = [one for one in self.undoable if not any(one is c for c in changes)]
        return undone

    async def set_learning(self, *, on: bool) -> None:
        """Switch learning and detection on or off, for good."""
        await apply_setting(self._latest(), "memory.auto", on, save=True)
        if on:
            self._in_background(self._refresh)
            self.wake_when_idle()
        else:
            project = self._memories.project
            await asyncio.to_thread(lambda: pending.discard(pending.waiting(project)))

    async def settled(self) -> None:
        """Wait for the housekeeping that is under way."""
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        """Stop background work. Waiting turns are picked up at the next start."""
        was_interactive, self._interactive = self._interactive, False
        was_closed, self._closed = self._closed, True
        await self.settled()
        await self._follow_undo(self._latest(), self._inbox.announce)
        if not was_interactive and not was_closed:
            await self.learner.learn()
        await self.learner.close()
        await asyncio.to_thread(self._memories.close)

    def hold_learning(self, session: Session) -> None:
        """Start no learning until the running turn has ended."""

        def resume(_: object) -> None:
            self._running -= 1
            # A turn that was interrupted still holds what the user typed.
            if stored := session.conversation.current_turn:
                self._keep(self._note(session, stored, session.inbox.announce))
            self.wake_when_idle()

        self.learner.hold()
        if turn := asyncio.current_task():
            self._running += 1
            turn.add_done_callback(resume)  # However the turn ends.

    async def _note_rewrites(self, session: Session, emit: Emit) -> None:
        if not (diff := await self._rewrites.setdefault(session, Rewrites()).take(session)):
            return
        session.tell_model(prompt(__package__, "rewritten", diff=diff))
        if self._memories.settings.memory.auto:
            rewrite = pending.PendingTurn("", rewrite=diff, reader=await _reader(session))
            try:
                await asyncio.to_thread(pending.enqueue, session.project, rewrite)
            except CodemateError as error:
                emit(
                    Notice(
                        phrase("Nothing was learned from your edit. {error}", error=str(error)),
                        "warning",
                    )
                )

    async def _note(self, session: Session, stored: StoredTurn, emit: Emit) -> None:
        is_saved = stored.typed == self._told and not (stored.steering or stored.objections)
        if is_saved or not self._memories.settings.memory.auto:
            return
        try:
            for change in await self._notes.note(
                session.conversation, stored, await _reader(session)
            ):
                emit(MemoryChanged(change))
        except CodemateError as error:
            emit(
                Notice(
                    phrase("Nothing was learned from this turn. {error}", error=str(error)),
                    "warning",
                )
            )

    async def _follow_undo(self, session: Session, emit: Emit) -> None:
        try:
            for change in await self._notes.follow_undo(session.conversation):
                emit(MemoryChanged(change))
        except CodemateError as error:
            emit(
                Notice(
                    phrase(
                        "What was learned from the undone turn still stands. {error}",
                        error=str(error),
                    ),
                    "warning",
                )
            )

    def _in_background(self, work: Callable[[], Sequence[Event]]) -> None:
        async def run() -> None:
            try:
                events = await asyncio.to_thread(work)
            except CodemateError as error:
                log.warning("The memories were not brought up to date: %s", error)
                return
            for event in events:
                self._inbox.announce(event)

        self._keep(run())

    def _keep(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _startup_maintenance(self) -> list[Event]:
        memories = self._memories
        memories.note_use()
        if self._interactive and (problems := memories.problems()):
            return [Notice(str(problem), "warning") for problem in problems]
        events: list[Event] = [MemoryChanged(change) for change in archive_unused(memories)]
        if self._interactive:
            problems_of_checks = memories.checks()[1]
            memories.named_problems.update(problems_of_checks)
            events += [Notice(problem, "warning") for problem in problems_of_checks]
        if memories.settings.memory.auto:
            events += [
                Notice(str(one), "warning") for one in pending.unreadable(memories.project)[:1]
            ]
        is_new = not any(not memory.topic for memory in memories.store.local.read().memories)
        if is_new and (checkout := find_related_checkout(memories)):
            how = phrase("To copy them here: /memory adopt")
            events.append(Notice(sentences(checkout.describe(), how)))
        if self._interactive and (offer := _offer_to_import(memories)):
            how = phrase("To see them, and import them if you like: /memory import")
            events.append(Notice(sentences(offer, how)))
        return [*events, *self._refresh()]

    def _refresh(self) -> list[Event]:
        memories = self._memories
        changes = []
        if (
            memories.settings.memory.auto
            and (current := fingerprint(memories.project)) != self._detected
        ):
            changes, self._detected = refresh_detected(memories), current
        if self._interactive and len(memories.applicable()) >= _WORTH_EMBEDDING:
            turns = self._latest().conversation.turns
            memories.warm(turns[-1].typed if turns else "")
        return [MemoryChanged(change) for change in changes]


def _offer_to_import(memories: Memories) -> str:
    from codemate.memory.transfer.assistants import offer_once  # `-p` need not load the parsers.

    return offer_once(memories)


async def _reader(session: Session) -> pending.Reader:
    chat = session.model.name if session.model else ""
    return await reader_for(session.settings.memory.model or chat, session.settings)


def _needs_answer(session: Session, told: RememberRequest, change: Change) -> bool:
    """A bare request needs no model, unless it bears on the code that was just written."""
    if session.model is None:
        return False
    is_preference = change.memory is not None and change.memory.kind == "preference"
    return not told.alone or (is_preference and bool(session.conversation.turns))


def _which_to_keep(memories: Memories, change: Change) -> Choices | None:
    new = change.memory
    if new is None or not new.rivals:
        return None
    choices = [Choice(phrase("Keep the new one"), new.text, f"/memory keep {new.id}")]
    for rival in map(memories.find, new.rivals):
        choices.append(Choice(phrase("Keep the old one"), rival.text, f"/memory keep {rival.id}"))
    choices.append(Choice(phrase("Keep both"), "", f"/memory keep-both {new.id}"))
    return Choices(phrase("These memories may conflict"), tuple(choices))
