"""Repairs a history that an interrupt, a broken reply or a change of model has left invalid."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from codemate.models.messages import Message, ToolCall
from codemate.workspace.loaders import load_json
from codemate.workspace.text import encodable

INTERRUPTED = "This call was interrupted and has no result."

_NO_OUTPUT = "(no output)"
_NO_IMAGE = "(An image was left out: this model takes none.)"
_OPENING = "(The conversation goes on.)"
_RESULT_IMAGES = "(The images of the results above.)"
_BRIDGE = "(I have the results.)"
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}")
_KIMI_ID = re.compile(r"functions\.[\w-]+:\d+")


def repaired(
    messages: Sequence[Message], model: str, *, tools: bool, images: bool, mistral: bool
) -> list[Message]:
    """At most one system message, then user and assistant in turn, with one result a call.

    By the rules of `mistral`, an id has nine letters, and only the assistant may follow a result.
    """
    cleaned = [_cleaned(message, model, images=images) for message in messages]
    paired = _paired(cleaned, model, mistral)
    history = _alternating(paired if tools else map(_as_text, paired))
    start = 1 if history and history[0].role == "system" else 0
    if history[start:] and history[start].role == "assistant":
        history.insert(start, Message("user", _OPENING))
    return list(_bridged(history)) if mistral else history


def _bridged(history: Sequence[Message]) -> Iterator[Message]:
    for position, message in enumerate(history):
        if message.role == "user" and position and history[position - 1].role == "tool":
            yield Message("assistant", _BRIDGE)
        yield message


def _cleaned(message: Message, model: str, *, images: bool) -> Message:
    text = encodable(message.text) if message.text.strip() else ""
    if message.images and not images:
        message, text = replace(message, images=()), _joined(text, _NO_IMAGE)
    state = message.provider_state if model and message.model == model else {}
    is_clean = text == message.text and state == message.provider_state
    return message if is_clean else replace(message, text=text, provider_state=state)


def _paired(messages: Sequence[Message], model: str, mistral: bool) -> Iterator[Message]:
    """Each call's result right after it. A result that answers no call is dropped."""
    used: set[str] = set()
    for position, message in enumerate(messages):
        if message.role == "tool":
            continue
        if not message.tool_calls:
            yield message
            continue
        rest = (messages[at] for at in range(position + 1, len(messages)))
        following = takewhile(lambda later: later.role != "assistant", rest)
        results = [later for later in following if later.role == "tool"]
        is_author = bool(model) and message.model == model
        calls = [_valid_call(call, model, used, is_author, mistral) for call in message.tool_calls]
        yield replace(message, tool_calls=tuple(calls))
        taken = [_take_result(results, call.id) for call in message.tool_calls]
        for call, result in zip(calls, taken, strict=True):
            yield Message("tool", result.text or _NO_OUTPUT, tool_call_id=call.id)
        # Most providers take images from the user only.
        if images := tuple(image for result in taken for image in result.images):
            yield Message("user", _RESULT_IMAGES, images)


def _take_result(results: list[Message], call_id: str) -> Message:
    for position, result in enumerate(results):
        if result.tool_call_id == call_id:
            return results.pop(position)
    return Message("tool", INTERRUPTED)


def _valid_call(
    call: ToolCall, model: str, used: set[str], is_author: bool, mistral: bool
) -> ToolCall:
    """An author gets its own ids back, since Gemini keeps a signature in them.

    Kimi K2 reads the tool's name from the id, and stops calling tools after any other kind.
    """
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
    shape, call_id = _MISTRAL_ID if mistral else _PORTABLE_ID, call.id
    is_kept = is_author and "__thought__" in call_id
    if re.search(r"kimi-k2", model.lower()) or (is_author and _KIMI_ID.fullmatch(call_id)):
        call_id, is_kept = f"functions.{name}:{len(used)}", True
    while call_id in used or not (is_kept or shape.fullmatch(call_id)):
        call_id = hashlib.sha256(f"{call_id!a}{len(used)}".encode()).hexdigest()[:9]
    used.add(call_id)
    return ToolCall(call_id, name, _valid_arguments(call.arguments))


def _valid_arguments(arguments: str) -> str:
    """Servers parse the arguments of earlier calls, and refuse the request if they cannot."""
    try:
        parsed = load_json(arguments, "The call")
        json.dumps([parsed, arguments], allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return "{}"
    return arguments if isinstance(parsed, dict) else "{}"


def _as_text(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", f"(Result of the call)\n{message.text}")
    if not message.tool_calls:
        return message
    calls = [f"(Called {call.name} with {call.arguments})" for call in message.tool_calls]
    return Message("assistant", _joined(message.text, *calls))


def _alternating(messages: Iterable[Message]) -> list[Message]:
    """Many chat templates refuse an empty message, a late system message, or one role twice."""
    history: list[Message] = []
    for message in messages:
        if not (message.text or message.images or message.tool_calls):
            continue
        if message.role == "system" and history and history[-1].role != "system":
            message = replace(message, role="user")
        if history and history[-1].role == message.role != "tool":
            earlier = history.pop()
            text, images = _joined(earlier.text, message.text), earlier.images + message.images
            state = message.provider_state or earlier.provider_state
            message = replace(message, text=text, images=images, provider_state=state)
        history.append(message)
    return history


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
