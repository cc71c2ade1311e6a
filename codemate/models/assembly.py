"""Puts a streamed reply together.

litellm's own builder drops a call that has no id and merges calls that share an index.
"""

import json
import os
from dataclasses import dataclass, field
from typing import Any

from codemate.models.chat import ReasoningDelta, TextDelta
from codemate.models.messages import Message, ToolCall
from codemate.models.thinking import ThinkingSplitter

Fields = dict[str, Any]


@dataclass
class _Call:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: str = ""
    state: Fields = field(default_factory=dict)


class Assembly:
    """Takes each chunk's `delta` as plain data."""

    def __init__(self) -> None:
        self._answer = ThinkingSplitter()
        self._reasoning = ""
        self._calls: list[_Call] = []
        self._blocks: list[Fields] = []
        self._state: Fields = {}

    @property
    def may_pause(self) -> bool:
        """A model may think in silence first, and Anthropic sends an argument only once whole."""
        return bool(self._calls) or not self._answer.text

    def add(self, delta: Fields) -> list[TextDelta | ReasoningDelta]:
        for fragment in delta.get("tool_calls") or ():
            self._add_call(fragment)
        for block in delta.get("thinking_blocks") or ():
            self._add_block(block)
        self._add_state(delta)
        thought = delta.get("reasoning_content") or ""
        self._reasoning += thought
        shown = self._answer.feed(delta.get("content") or "")
        return [ReasoningDelta(thought), *shown] if thought else shown

    def finish(self) -> list[TextDelta | ReasoningDelta]:
        return self._answer.finish()

    def message(self, model: str) -> Message:
        """Call it after `finish`."""
        seen: set[str] = set()
        for call in self._calls:
            if not call.id or call.id in seen:
                call.id = f"call_{os.urandom(6).hex()}"
            seen.add(call.id)
        state = self._state | {
            # A block that was cut off before its signature would be refused.
            "thinking_blocks": [b for b in self._blocks if b.get("signature") or b.get("data")],
            "calls": {call.id: call.state for call in self._calls if call.state},
        }
        if not (self._blocks or state.get("reasoning_items") or state.get("reasoning_details")):
            state["reasoning_content"] = self._reasoning
        return Message(
            "assistant",
            self._answer.text,
            tool_calls=tuple(ToolCall(c.id, c.name, c.arguments or "{}") for c in self._calls),
            reasoning=self._reasoning + self._answer.reasoning,
            model=model,
            provider_state={name: value for name, value in state.items() if value},
        )

    def _add_call(self, fragment: Fields) -> None:
        function, index = fragment.get("function") or {}, fragment.get("index")
        call_id, name = fragment.get("id") or "", function.get("name") or ""
        call = next((c for c in reversed(self._calls) if index in (None, c.index)), None)
        if call is None or _starts_another(call, call_id, name):
            self._calls.append(call := _Call(index))
        call.id, call.name = call.id or call_id, call.name or name
        call.arguments += function.get("arguments") or ""
        for extra in ("provider_specific_fields", "extra_content"):  # Gemini's signatures.
            if fragment.get(extra):
                call.state[extra] = fragment[extra]

    def _add_block(self, piece: Fields) -> None:
        """Anthropic streams a block's text in pieces, and ends it with its signature."""
        if piece.get("type") != "thinking":
            self._blocks.append({name: piece[name] for name in piece.keys() - {"index"}})
            return
        if not self._blocks or self._blocks[-1].get("signature") != "":
            self._blocks.append({"type": "thinking", "thinking": "", "signature": ""})
        self._blocks[-1]["thinking"] += piece.get("thinking") or ""
        self._blocks[-1]["signature"] = piece.get("signature") or ""

    def _add_state(self, delta: Fields) -> None:
        extras = delta.get("provider_specific_fields") or {}
        if items := delta.get("reasoning_items"):  # OpenAI's.
            self._state.setdefault("reasoning_items", []).extend(items)
        for piece in delta.get("reasoning_details") or extras.get("reasoning_details") or ():
            _add_detail(self._state.setdefault("reasoning_details", []), piece)
        if signatures := extras.get("thought_signatures"):
            kept = self._state.setdefault("provider_specific_fields", {"thought_signatures": []})
            kept["thought_signatures"] += signatures


def _add_detail(details: list[Fields], piece: Fields) -> None:
    """OpenRouter streams one signed block in pieces, and takes back only the whole."""
    last = details[-1] if details else {}
    name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    if name and all(last.get(label) == piece.get(label) for label in ("type", "index")):
        text = (last.get(name) or "") + (piece.get(name) or "")
        last |= {key: value for key, value in piece.items() if value} | {name: text}
    else:
        details.append(dict(piece))


def _starts_another(call: _Call, call_id: str, name: str) -> bool:
    """Some servers number every call 0, some send no ids, and some repeat the name each time."""
    if not (name and call.name):
        return False
    if call_id and call.id:
        return call_id != call.id
    return name != call.name or _is_whole(call.arguments)


def _is_whole(arguments: str) -> bool:
    try:
        json.loads(arguments)
    except (ValueError, RecursionError):
        return False
    return True
