"""Turns a stored turn back into events, and events into the answer's text."""

import json
import re
from collections.abc import Iterable, Iterator

from codemate.engine.conversation import StoredTurn
from codemate.engine.events import (
    Event,
    Reasoning,
    Retry,
    Sources,
    Text,
    ToolFinished,
    ToolStarted,
)
from codemate.models.messages import ToolCall
from codemate.tools.summaries import summarise
from codemate.tools.tool import ToolResult

# How `!command` is stored: see tools/prompts/user_command.md.
_USER_COMMAND = re.compile(r"<command>(.*?)</command>\n<output>\n(.*)\n</output>\Z", re.DOTALL)


def replay(turn: StoredTurn) -> Iterator[Event]:
    """What a front end needs to draw the turn again, after `turn.typed`. There is no Done."""
    for at, message in enumerate(turn.messages):
        if message.role == "user" and (ran := _USER_COMMAND.search(message.text)):
            call = ToolCall(f"user_{turn.id}", "run_shell", json.dumps({"command": ran[1]}))
            yield ToolStarted(call, summarise(call))
            yield ToolFinished(call.id, ToolResult(ran[2]))
        if message.role != "assistant":
            continue
        if message.reasoning:
            yield Reasoning(message.reasoning)
        if message.text:
            yield Text(message.text)
        following = turn.messages[at + 1 : at + 1 + len(message.tool_calls)]
        results = {result.tool_call_id: result.text for result in following}
        for call in message.tool_calls:
            failed = call.id in turn.failed_calls or call.id not in results
            yield ToolStarted(call, summarise(call))
            yield ToolFinished(call.id, ToolResult(results.get(call.id, "Interrupted."), failed))
    if turn.sources:
        yield Sources(tuple(turn.sources))


def answer_text(events: Iterable[Event]) -> str:
    """The text that `events` leave standing, with a blank line where tools ran."""
    blocks = [""]
    for event in events:
        match event:
            case Text(text):
                blocks[-1] += text
            case Retry(retracted=retracted) if retracted:
                blocks[-1] = blocks[-1][:-retracted]
            case ToolStarted():
                blocks.append("")
    return "\n\n".join(block for block in blocks if block)
