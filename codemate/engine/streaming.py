"""Streams one reply of a model to the user."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing

from codemate.engine.events import Notice, Progress, Reasoning, Retry, Text
from codemate.engine.exchange import Exchange
from codemate.errors import CodemateError
from codemate.models.chat import ChatModel, Loading, ReasoningDelta, Reply, Retrying, TextDelta
from codemate.models.messages import Message, ToolSpec


async def stream_reply(
    exchange: Exchange,
    model: ChatModel,
    messages: Sequence[Message],
    tools: Sequence[ToolSpec] = (),
    purpose: str = "chat",
    show: bool = True,
    *,
    on_accepted: Callable[[], None] | None = None,
) -> Reply:
    """Emit the reply as it arrives, count its usage under `purpose`, and return it.

    Without `show`, only waits and retries are emitted. `on_accepted` is called once, when the
    model starts to answer.
    """
    shown = 0
    async with aclosing(model.stream(messages, tools)) as events:
        async for event in events:
            if on_accepted and not isinstance(event, Loading | Retrying):
                on_accepted()
                on_accepted = None
            match event:
                case TextDelta(text) if show:
                    shown += len(text)
                    exchange.emit(Text(text))
                case ReasoningDelta(text) if show:
                    exchange.emit(Reasoning(text))
                case Loading(text):
                    exchange.emit(Progress(text))
                case Retrying(reason, seconds):
                    exchange.emit(Retry(reason, seconds, shown))
                    shown = 0
                case Reply():
                    exchange.spend(purpose, model.name, event.usage)
                    if show and (flaw := _flaw(event)):
                        exchange.emit(Notice(flaw, "warning"))
                    return event
            await asyncio.sleep(0)  # A burst of buffered chunks must not hold up the keyboard.
    raise CodemateError(f"{model.name} ended without a reply.", "Send the message again.")


def _flaw(reply: Reply) -> str:
    if reply.cut_off:
        return 'The reply was cut off at the length limit. Say "go on" for the rest.'
    if not reply.message.text.strip() and not reply.message.tool_calls:
        return "The model's reply was empty. /retry asks again."
    return ""
