"""Converts stored messages to litellm's format, and repairs what an interrupt left open."""

from collections.abc import Sequence
from typing import Any

from codemate.models.messages import Message

INTERRUPTED = "This call was interrupted and has no result."


def to_wire(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Every tool call is followed by exactly one result."""
    wire: list[dict[str, Any]] = []
    for position, message in enumerate(messages):
        if message.role == "tool" or not (message.text or message.tool_calls):
            continue
        wire.append({"role": message.role, "content": message.text})
        if message.tool_calls:
            wire[-1]["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in message.tool_calls
            ]
            following = messages[position + 1 : position + 1 + len(message.tool_calls)]
            results = {result.tool_call_id: result.text for result in following}
            wire += [
                {
                    "role": "tool",
                    "tool_call_id": call.id,
                    "content": results.get(call.id, INTERRUPTED),
                }
                for call in message.tool_calls
            ]
    return wire
