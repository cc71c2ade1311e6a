"""Estimates token counts without a tokenizer, erring on the high side."""

import json
from collections.abc import Iterable

from codemate.models.messages import Message, ToolSpec

_ASCII_PER_TOKEN = 3.3  # Code is denser than prose, which runs at about four.
_PER_MESSAGE = 5
_PER_IMAGE = 1_600


def count_tokens(text: str) -> int:
    ascii_length = len(text if text.isascii() else text.encode("ascii", "ignore"))
    # Chinese and Japanese take one token a character, and more in older vocabularies.
    return round(ascii_length / _ASCII_PER_TOKEN + 1.3 * (len(text) - ascii_length))


def count_messages(messages: Iterable[Message]) -> int:
    return sum(
        _PER_MESSAGE
        + count_tokens(message.text)
        + _PER_IMAGE * len(message.images)
        + sum(
            _PER_MESSAGE + count_tokens(call.name + call.arguments) for call in message.tool_calls
        )
        for message in messages
    )


def count_tools(tools: Iterable[ToolSpec]) -> int:
    return sum(
        count_tokens(tool.name + tool.description + json.dumps(tool.parameters)) for tool in tools
    )


def cut_middle(text: str, tokens: int) -> str:
    """`text` within about `tokens`, keeping its start and its end."""
    total = count_tokens(text)
    if total <= tokens:
        return text
    half = max(len(text) * (tokens - 12) // total // 2, 0)
    head, tail = text[:half], text[len(text) - half :]
    return f"{head}\n[… {len(text) - 2 * half:,} characters left out …]\n{tail}"
