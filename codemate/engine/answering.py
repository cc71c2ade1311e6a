"""Answers a request: asks the model, runs its tools, and goes round until it is done."""

import asyncio

from codemate.engine.calls import run_call
from codemate.engine.events import (
    MemoriesUsed,
    Notice,
    Sources,
    Text,
)
from codemate.engine.exchange import Exchange
from codemate.engine.grounding import ground
from codemate.engine.request import Request
from codemate.models.chat import Reply, TextDelta
from codemate.models.choosing import HOW_TO_CONNECT
from codemate.models.messages import Message
from codemate.workspace.templates import prompt


async def answer(exchange: Exchange, request: Request) -> str:
    """Stream the answer as events, keep it in the conversation, and return its text."""
    session, conversation = exchange.session, exchange.session.conversation
    model = request.model or session.model
    history = conversation.messages
    turn = exchange.join_conversation()
    conversation.add(Message("user", request.prompt))
    grounding = await ground(exchange, request, history, 8_000, model)
    exchange.emit(Sources(grounding.passages))
    if model is None:
        exchange.emit(Notice(HOW_TO_CONNECT))
        return ""
    briefing = await asyncio.to_thread(session.briefer.brief, request.prompt, 3_000)
    exchange.emit(MemoriesUsed(briefing.sent))
    system = [
        prompt(__package__, "system"),
        request.instructions,
        briefing.rules,
        briefing.memories,
    ]
    question = [
        grounding.outline,
        *(passage.numbered() for passage in grounding.passages),
        *(attachment.text for attachment in request.attachments),
        request.prompt,
        briefing.reminder,
    ]
    opening = [
        Message("system", "\n\n".join(filter(None, system))),
        *history,
        Message("user", "\n\n".join(filter(None, question))),
    ]
    tools = tuple(session.toolbox.offered()) if request.tools is None else request.tools
    for _ in range(session.settings.agent.max_steps):
        async for event in model.stream(opening + turn.messages[1:], [t.spec for t in tools]):
            if isinstance(event, TextDelta):
                exchange.emit(Text(event.text))
            elif isinstance(event, Reply):
                conversation.add(event.message)
                exchange.spend("chat", model.name, event.usage)
        calls = turn.messages[-1].tool_calls
        if not calls:
            break
        for call in calls:
            result = await run_call(exchange, call, tools)
            conversation.add(Message("tool", result.text, tool_call_id=call.id))
    return turn.answer
