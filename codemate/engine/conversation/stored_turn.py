"""One turn of a conversation, and the records that it is stored as."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from math import inf
from typing import Any

from codemate.engine.conversation.sent import Known, Notes, Prefix
from codemate.engine.events import Receipt, Task, ToolStarted
from codemate.models.messages import ImageData, Message, ToolCall
from codemate.retrieval.passage import Passage
from codemate.tools.result import ToolResult
from codemate.tools.tool import ToolKind

_RESULT_FIELDS = ("text", "failed", "declined", "diff", "reason", "skipped", "remark_lines")


@dataclass(frozen=True)
class StoredResult:
    """A call's result, and how the call was shown. Format version 1 stored no `summary`."""

    result: ToolResult
    summary: str = ""
    kind: ToolKind = "other"


@dataclass(frozen=True)
class DirectCall:
    """A call that is in no message: `!command`, an agent's own, or a search/replace block."""

    call: ToolCall
    stored: StoredResult
    after: int  # How many of its turn's messages came before it.
    by_user: bool = False


@dataclass
class StoredTurn:
    """What the user typed and all that followed.

    Read back from the journal, a passage has its place but not its text.
    """

    id: str
    typed: str
    messages: list[Message] = field(default_factory=list)
    sources: list[Passage] = field(default_factory=list)  # Listed under the answer.
    shown: list[Passage] = field(default_factory=list)  # Quoted by tools.
    results: dict[int, StoredResult] = field(default_factory=dict)  # By their message's position.
    direct_calls: list[DirectCall] = field(default_factory=list)
    notes: dict[int, Notes] = field(default_factory=dict)  # By their message's position.
    prefix: Prefix | None = None  # From the last rewrite in this turn.
    known: list[Known] = field(default_factory=list)  # What it told the model, since any rewrite.
    # The messages that joined the turn midway, by position: what the user typed of each, if any.
    asides: dict[int, str] = field(default_factory=dict)
    tasks: tuple[Task, ...] | None = None  # As this turn left them, if it changed them.
    receipt: Receipt | None = None
    interrupted: bool = False
    steered: dict[int, float] = field(default_factory=dict)  # When each steering message came.
    until: float = inf  # When its work ended, if `/rewind` cut it short.
    records: list[dict[str, Any]] = field(default_factory=list, compare=False, repr=False)

    @property
    def steering(self) -> list[str]:
        """What the user typed while the turn ran."""
        return [typed for typed in self.asides.values() if typed]

    @property
    def objections(self) -> list[str]:
        """What the user typed when they declined a call, or sent a plan back."""
        stored = (*self.results.values(), *(direct.stored for direct in self.direct_calls))
        return [one.result.reason for one in stored if one.result.reason]

    @property
    def failed_calls(self) -> set[str]:
        results = {at: stored.result for at, stored in self.results.items()}
        failed = (at for at, result in results.items() if result.failed and not result.skipped)
        return {self.messages[at].tool_call_id for at in failed}

    @property
    def answer(self) -> str:
        said = (message.text for message in self.messages if message.role == "assistant")
        return "\n\n".join(text for text in said if text)


def apply_to_turn(turn: StoredTurn, record: dict[str, Any]) -> None:
    match record:
        case {"type": "message", "role": str(role)}:
            if role == "tool":
                turn.results[len(turn.messages)] = _result(record)
            elif "aside" in record:
                turn.asides[len(turn.messages)] = record["aside"]
                if "time" in record:
                    turn.steered[len(turn.messages)] = record["time"]
            turn.messages.append(_message(record))
        case {"type": "call", "call": dict(call), "by_user": bool(by_user)}:
            direct = DirectCall(ToolCall(**call), _result(record), len(turn.messages), by_user)
            turn.direct_calls.append(direct)
        case {"type": "sources", "places": list(places)}:
            turn.sources += _passages(places, record.get("gaps", {}))
        case {"type": "shown", "places": list(places)}:
            turn.shown += _passages(places, record.get("gaps", {}))
        case {"type": "notes", "before": str(before), "after": str(after), "known": dict(known)}:
            turn.notes[len(turn.messages) - 1] = Notes(before, after)
            turn.known.append(Known(**known))
        case {"type": "known", "known": dict(known)}:
            turn.known.append(Known(**known))
        case {"type": "tasks", "tasks": list(tasks)}:
            turn.tasks = tuple(Task(**task) for task in tasks)
        case {"type": "receipt"}:
            turn.receipt = Receipt.from_json(record)
        case {"type": "interrupted"}:
            turn.interrupted = True


def place_fields(passages: Iterable[Passage]) -> dict[str, Any]:
    """Gaps stand apart, by their passage's position, where an earlier release ignores them."""
    passages = list(passages)
    gaps = {str(at): passage.gaps for at, passage in enumerate(passages) if passage.gaps}
    places = [[passage.path, passage.start_line, passage.end_line] for passage in passages]
    return {"places": places} | ({"gaps": gaps} if gaps else {})


def _passages(places: list[Any], gaps: dict[str, Any]) -> list[Passage]:
    return [
        Passage(path, first, last, "", gaps=tuple(map(tuple, gaps.get(str(at), ()))))
        for at, (path, first, last) in enumerate(places)
    ]


def image_fields(images: Sequence[ImageData]) -> dict[str, Any]:
    return {"images": [asdict(image) for image in images]} if images else {}


def result_fields(started: ToolStarted, result: ToolResult) -> dict[str, Any]:
    fields = {name: value for name in _RESULT_FIELDS if (value := getattr(result, name))}
    return fields | {"summary": started.summary, "kind": started.kind}


def _result(record: dict[str, Any]) -> StoredResult:
    fields = {name: record[name] for name in _RESULT_FIELDS if name in record}
    result = replace(ToolResult(""), **fields)
    return StoredResult(result, record.get("summary", ""), record.get("kind", "other"))


def _message(record: dict[str, Any]) -> Message:
    plain = ("role", "text", "tool_call_id", "reasoning", "model", "provider_state")
    return replace(
        Message(**{name: record[name] for name in plain if name in record}),
        images=tuple(ImageData(**image) for image in record.get("images", ())),
        tool_calls=tuple(ToolCall(**call) for call in record.get("tool_calls", ())),
    )
