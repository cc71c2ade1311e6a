"""A conversation: its turns in memory, mirrored by an append-only file of records."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from math import inf
from operator import or_
from typing import Any

from codemate.engine.conversation.journal import REWIND_VERSION, Journal, new_conversation_id
from codemate.engine.conversation.sent import Known, Notes, Prefix
from codemate.engine.conversation.stored_turn import (
    StoredTurn,
    apply_to_turn,
    image_fields,
    place_fields,
    result_fields,
)
from codemate.engine.events import Receipt, Task, ToolStarted
from codemate.models.chat import Usage
from codemate.models.messages import ImageData, Message
from codemate.models.tokens import count_messages, count_tokens, count_tools
from codemate.retrieval.passage import Passage
from codemate.tools.result import ToolResult
from codemate.tools.undo.state import TurnKey

# Two messages from the user in a row would be sent as one, which would change the first.
_NO_REPLY = Message("assistant", "(The turn ended here.)")


@dataclass(frozen=True)
class Summary:
    """The text that stands, in requests, for the conversation's first `covers` messages."""

    text: str
    covers: int


@dataclass(frozen=True)
class Point:
    """One of the user's messages, as a place to go back to."""

    turn: StoredTurn
    position: int | None = None  # Among the turn's messages, for one that steered it.

    @property
    def typed(self) -> str:
        return self.turn.typed if self.position is None else self.turn.asides[self.position]

    @property
    def since(self) -> float:
        """The turn's changes after this time followed the message. Inf if that is not known."""
        return 0 if self.position is None else self.turn.steered.get(self.position, inf)


@dataclass(frozen=True)
class UndoneTurn:
    """A turn that was taken back."""

    turn: StoredTurn
    follows: str  # The id of the turn before it; empty for a first turn.


@dataclass(frozen=True, eq=False)
class Undo:
    """One `/undo` or `/rewind`, with what `/redo` needs."""

    id: str  # The undo log holds the files that it removed or overwrote under this turn id.
    typed: str  # The message that it went back to.
    turns: tuple[StoredTurn, ...]  # As they were. It may have left a part of the first.
    follows: str  # The id of the last turn that it left; empty if there is none.
    summaries: tuple[Summary, ...]  # All that there were before it.


@dataclass(frozen=True)
class Setup:
    """What a conversation was last held with. An empty `model` stands for none yet."""

    model: str = ""
    server: str | None = None  # Empty for the provider's own address; None if it was not recorded.
    mode: str = ""
    checkout: str = ""


@dataclass(frozen=True)
class Spend:
    """One model call, as `/cost` counts it."""

    purpose: str
    model: str
    usage: Usage


class Conversation:
    """The turns of one conversation, and what a model has been sent of them.

    Each change is a record: applied here, appended to the journal, and replayed on resume.
    """

    def __init__(
        self, journal: Journal | None = None, records: Iterable[dict[str, Any]] = ()
    ) -> None:
        self._unsaved_id = new_conversation_id()
        self.journal = journal
        self.turns: list[StoredTurn] = []
        self.undos: list[Undo] = []  # Those that are not redone.
        self.rewinds: dict[str, str] = {}  # The message that each went back to, by its Undo's id.
        self.forked_from: tuple[str, ...] = ()
        self.summaries: list[Summary] = []
        self.spending: list[Spend] = []
        self.pinned: tuple[str, ...] = ()
        self._setup: Setup | None = None
        self._begun = StoredTurn("", "")
        self._turn_usage = Usage()
        self._known: tuple[list[Known], Known] = (
            [],
            Known(),
        )  # The parts last summed, and their sum.
        self._parent: Conversation | None = None
        for record in records:
            self._apply(record)

    @property
    def id(self) -> str:
        """It changes if another codemate takes the conversation, and this one goes on in a copy."""
        return self.journal.path.stem if self.journal else self._unsaved_id

    def child(self) -> "Conversation":
        """An empty conversation, in memory only, whose costs count towards this one's turn."""
        child = Conversation()
        child._parent = self
        return child

    def copy(self) -> "Conversation":
        """A copy in memory, for trying out a next turn."""
        copy = Conversation()
        copy.turns, copy.summaries, copy.pinned = [*self.turns], [*self.summaries], self.pinned
        return copy

    # What was said

    @property
    def messages(self) -> list[Message]:
        return [message for turn in self.turns for message in turn.messages]

    @property
    def summary(self) -> Summary:
        return self.summaries[-1] if self.summaries else Summary("", 0)

    @property
    def current_turn(self) -> StoredTurn | None:
        """The turn that was begun last, once it holds anything."""
        return self.turns[-1] if self.turns and self.turns[-1].id == self._begun.id else None

    def begin_turn(self, typed: str) -> str:
        """Returns the turn's id. One that stays empty, as a slash command's does, is not kept."""
        self._begun, self._turn_usage = StoredTurn(os.urandom(6).hex(), typed), Usage()
        return self._begun.id

    def keep_turn(self) -> None:
        """Store the turn even though it is empty, so that `/undo` finds it after a kill."""
        if self._parent:
            self._parent.keep_turn()
        if self.current_turn is None:
            self._record("turn", id=self._begun.id, typed=self._begun.typed)

    def add(self, message: Message) -> None:
        self._add("message", **{name: value for name, value in asdict(message).items() if value})

    def add_aside(self, text: str, typed: str = "", images: Sequence[ImageData] = ()) -> None:
        """Tell the model something in mid-turn. `typed` is the part of it that the user wrote."""
        when = {"time": time.time()} if typed else {}
        self._add("message", role="user", text=text, aside=typed, **when, **image_fields(images))

    def add_result(self, started: ToolStarted, result: ToolResult) -> None:
        """Answer one of the model's calls."""
        fields = result_fields(started, result)
        fields |= image_fields(result.images)
        self._add("message", role="tool", tool_call_id=started.call.id, **fields)

    def add_direct_call(
        self, started: ToolStarted, result: ToolResult, *, by_user: bool = False
    ) -> None:
        """Keep a call for the transcript only: the model is not sent it."""
        fields = result_fields(started, result)
        self._add("call", call=asdict(started.call), by_user=by_user, **fields)

    def add_sources(self, passages: Iterable[Passage]) -> None:
        self._add("sources", **place_fields(passages))

    def add_shown(self, passages: Sequence[Passage]) -> None:
        self._add("shown", **place_fields(passages))
        self.turns[-1].shown[-len(passages) :] = passages

    @property
    def tasks(self) -> tuple[Task, ...]:
        return next((turn.tasks for turn in reversed(self.turns) if turn.tasks is not None), ())

    def set_tasks(self, tasks: Sequence[Task]) -> None:
        self._add("tasks", tasks=[asdict(task) for task in tasks])

    def add_receipt(self, receipt: Receipt) -> None:
        self._add("receipt", **asdict(receipt))

    def mark_interrupted(self) -> None:
        self._add("interrupted")

    def summarise(self, summary: Summary) -> None:
        self._record("summary", **asdict(summary))

    def pin(self, paths: Iterable[str]) -> None:
        """Set the files that are kept up to date in every turn."""
        self._record("pinned", paths=list(dict.fromkeys(paths)))

    @property
    def setup(self) -> Setup:
        """A conversation from before this was recorded tells only which model answered last."""
        if self._setup:
            return self._setup
        turns = (*(undone.turn for undone in self.undone), *self.turns)
        models = (message.model for turn in reversed(turns) for message in reversed(turn.messages))
        return Setup(next(filter(None, models), ""))

    def keep_setup(self, setup: Setup) -> None:
        if setup != self._setup:
            self._record("setup", **asdict(setup))

    def mark_forked(self, original_id: str) -> None:
        self._record("fork", original=original_id)

    # Going back

    @property
    def points(self) -> list[Point]:
        """All of the user's messages, in order."""
        return [
            Point(turn, position)
            for turn in self.turns
            for position in (None, *(at for at, typed in turn.asides.items() if typed))
        ]

    def key(self, turn: StoredTurn, since: float = 0) -> TurnKey:
        """What the undo log knows the turn's changes by."""
        return TurnKey(self.id, turn.id, since, turn.until, self.forked_from)

    def keys_from(self, point: Point) -> list[TurnKey]:
        later = self.turns[self.turns.index(point.turn) + 1 :]
        return [self.key(point.turn, point.since), *map(self.key, later)]

    def drop_last_turn(self, *, redoable: bool = False) -> StoredTurn:
        """Requests go on from the turn before it, as they were sent then."""
        dropped = self.turns[-1]
        self._record("undo", id=dropped.id, redoable=redoable)
        return dropped

    def rewind(self, point: Point, *, messages: bool) -> None:
        """Note that the turn that is running went back to `point`, with or without the messages."""
        place = {"turn": point.turn.id, "position": point.position, "messages": messages}
        self._record("rewind", version=REWIND_VERSION, id=self._begun.id, **place)

    @property
    def undone(self) -> list[UndoneTurn]:
        """The turns that were taken back whole, and are not redone."""
        return [
            UndoneTurn(turn, follows)
            for undo in self.undos
            for turn, follows in zip(
                undo.turns, (undo.follows, *(one.id for one in undo.turns)), strict=False
            )
            if turn.id != follows
        ]

    @property
    def redoable(self) -> Undo | None:
        """The latest undo that would follow on from the conversation as it stands."""
        return next((one for one in reversed(self.undos) if one.follows == self._last_id), None)

    def redo(self, undo: Undo) -> None:
        self._record("redo", id=undo.id)

    # What the model is sent

    @property
    def prefix(self) -> Prefix | None:
        return next((turn.prefix for turn in reversed(self.turns) if turn.prefix), None)

    @property
    def known(self) -> Known:
        rewritten = max((at for at, turn in enumerate(self.turns) if turn.prefix), default=0)
        parts = [known for turn in self.turns[rewritten:] for known in turn.known]
        summed, total = self._known
        if parts[: len(summed)] != summed:
            summed, total = [], Known()
        self._known = parts, reduce(or_, parts[len(summed) :], total)
        return self._known[1]

    def request_messages(self) -> list[Message]:
        """The messages of the next request: those of the last one, and what was added since."""
        prefix = self.prefix
        sent = prefix.messages(self.messages) if prefix else []
        was_sent = (
            True  # A turn that no model answered, such as `!command`, joins the next question.
        )
        for turn, at, message in self._since(prefix.covers if prefix else 0):
            if message.role == "user" and sent and was_sent and _must_part(sent[-1], turn, at):
                sent.append(_NO_REPLY)
            sent.append(message)
            was_sent = bool(turn.notes or turn.prefix)
        return sent

    def request_tokens(self) -> int:
        """About how large the next request is, before a question is added."""
        prefix, summary = self.prefix, self.summary
        tools = count_tools(prefix.tools) if prefix else 0
        if prefix and prefix.summarised == summary.covers:
            return count_messages(self.request_messages()) + tools
        kept = [*(prefix.opening[:1] if prefix else ()), *self.messages[summary.covers :]]
        return count_messages(kept) + count_tokens(summary.text) + tools

    def annotate(self, notes: Notes, known: Known) -> None:
        """Put `notes` around the latest message, which has not been sent yet."""
        self._add("notes", **vars(notes), known=vars(known))

    def add_known(self, known: Known) -> None:
        self._add("known", known=vars(known))

    def rewrite(self, prefix: Prefix, known: Known) -> None:
        """Begin requests with `prefix` from now on. `known` is all that it tells the model."""
        self._add("rewrite", prefix=prefix.to_json(), known=vars(known))

    # What it cost

    @property
    def turn_usage(self) -> Usage:
        """What has been spent since the turn began, by its children too."""
        return self._parent.turn_usage if self._parent else self._turn_usage

    def spend(self, purpose: str, model: str, usage: Usage, *, background: bool = False) -> None:
        """Count a model call in `/cost`, under a `purpose` such as "chat" or "learning"."""
        if self._parent:
            self._parent.spend(purpose, model, usage, background=background)
            return
        if not background:
            self._turn_usage += usage
        self._record("usage", purpose=purpose, model=model, **asdict(usage))

    def _since(self, start: int) -> Iterator[tuple[StoredTurn, int, Message]]:
        """Each message from position `start` on, with its notes, after its turn and place there."""
        for turn in self.turns:
            for at in range(max(start, 0), len(turn.messages)):
                message = turn.messages[at]
                yield turn, at, turn.notes[at].around(message) if at in turn.notes else message
            start -= len(turn.messages)

    def _add(self, record_type: str, /, **fields: Any) -> None:
        self.keep_turn()
        self._record(record_type, **fields)

    def _record(self, record_type: str, /, **fields: Any) -> None:
        record = {"type": record_type, **fields}
        self._apply(record)
        if self.journal:
            self.journal.append(record, starts_file=bool(self.turns or self.pinned))

    def _apply(self, record: dict[str, Any]) -> None:
        match record:
            case {"type": "turn", "id": str(turn_id), "typed": str(typed)}:
                self.turns.append(StoredTurn(turn_id, typed))
            case {"type": "undo", "id": str(turn_id)}:
                self._undo(turn_id, redoable=record.get("redoable", False))
            case {"type": "rewind", "id": str(undo_id), "turn": str(turn_id)}:
                self._rewind(undo_id, turn_id, record["position"], record["messages"])
            case {"type": "redo", "id": str(undo_id)}:
                if (undo := self.redoable) and undo.id == undo_id:
                    self._redo(undo)
            case {"type": "setup"}:
                self._setup = Setup(**{name: record[name] for name in asdict(Setup())})
            case {"type": "fork", "original": str(original)}:
                self.forked_from += (original,)
            case {"type": "summary", "text": str(text), "covers": int(covers)}:
                self.summaries.append(Summary(text, covers))
            case {"type": "pinned", "paths": list(paths)}:
                self.pinned = tuple(paths)
            case {"type": "usage", "purpose": str(purpose), "model": str(model)}:
                counts = {name: record[name] for name in asdict(Usage()) if name in record}
                self.spending.append(Spend(purpose, model, Usage(**counts)))
            case {"type": "rewrite", "prefix": dict(fields), "known": dict(known)} if self.turns:
                prefix = Prefix.from_json(fields)
                # If a line was lost, its positions are wrong, and the prefix before it stands.
                if prefix.covers == len(self.messages):
                    self.turns[-1].prefix, self.turns[-1].known = prefix, [Known(**known)]
                    self.turns[-1].records.append(record)
            case _ if self.turns:
                self.turns[-1].records.append(record)
                apply_to_turn(self.turns[-1], record)

    @property
    def _last_id(self) -> str:
        return self.turns[-1].id if self.turns else ""

    def _undo(self, turn_id: str, *, redoable: bool) -> None:
        dropped = tuple(turn for turn in self.turns if turn.id == turn_id)
        self.turns = [turn for turn in self.turns if turn.id != turn_id]
        if dropped and redoable:
            self._note_undo(turn_id, dropped[0].typed, dropped)
        self._drop_summaries()

    def _rewind(self, undo_id: str, turn_id: str, position: int | None, messages: bool) -> None:
        if not (found := [turn for turn in self.turns if turn.id == turn_id]):
            return  # The line that began the turn was lost.
        point = Point(found[0], position)
        # It is noted before the files change, in case of a kill, and again with its messages.
        self.undos = [undo for undo in self.undos if undo.id != undo_id]
        kept = self.turns.index(point.turn) if messages else len(self.turns)
        self.turns, dropped = self.turns[:kept], tuple(self.turns[kept:])
        if messages and point.position is not None:
            self.turns.append(
                head := StoredTurn(point.turn.id, point.turn.typed, until=point.since)
            )
            for record in point.turn.records:
                if record["type"] == "message" and len(head.messages) == point.position:
                    break
                self._apply(record)
        self._note_undo(undo_id, point.typed, dropped)
        self.rewinds[undo_id] = point.typed
        self._drop_summaries()

    def _note_undo(self, undo_id: str, typed: str, turns: tuple[StoredTurn, ...]) -> None:
        self.undos.append(Undo(undo_id, typed, turns, self._last_id, tuple(self.summaries)))

    def _redo(self, undo: Undo) -> None:
        self.undos.remove(undo)
        if undo.turns:
            self.turns = [
                *(turn for turn in self.turns if turn.id != undo.turns[0].id),
                *undo.turns,
            ]
            self.summaries = [*undo.summaries]

    def _drop_summaries(self) -> None:
        left = len(self.messages)
        self.summaries = [summary for summary in self.summaries if summary.covers <= left]


def _must_part(last: Message, turn: StoredTurn, at: int) -> bool:
    """Whether a reply has to stand between `last` and the user's message at that position."""
    if last.role == "assistant":
        return not last.text.strip() or bool(last.tool_calls)
    return last.role != "system" and at not in turn.asides
