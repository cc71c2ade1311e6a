"""The commands that manage memories."""

import asyncio

from codemate.assistant.assistant import Assistant
from codemate.assistant.command import command
from codemate.engine.events import MemoryChanged
from codemate.engine.exchange import Exchange


@command("remember", "TEXT")
async def remember(assistant: Assistant, exchange: Exchange, text: str) -> None:
    """Save a memory."""
    exchange.emit(MemoryChanged(await asyncio.to_thread(exchange.session.memories.add, text)))
