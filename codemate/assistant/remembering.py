"""Watches the conversation for things to remember."""

import asyncio

from codemate.engine.events import MemoryChanged
from codemate.engine.exchange import Exchange
from codemate.engine.request import Request
from codemate.engine.session import Session

_OPENINGS = ("请记住：", "remember:", "覚えて：")


class Remembering:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def start(self, *, interactive: bool) -> None:
        """Begin background work. Returns at once."""

    async def before_turn(self, exchange: Exchange, request: Request) -> Request | None:
        """Save what the message asks to save. Returns what is left to answer, if anything."""
        for opening in _OPENINGS:
            if request.prompt.lower().startswith(opening):
                text = request.prompt[len(opening) :]
                exchange.emit(
                    MemoryChanged(await asyncio.to_thread(self._session.memories.add, text))
                )
                return None
        return request

    async def after_turn(self, exchange: Exchange) -> None:
        """Note a turn that joined the conversation, for learning. Returns at once."""

    async def close(self) -> None:
        """Stop background work."""
