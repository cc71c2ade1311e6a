"""What an agent receives, and what it can do."""

from dataclasses import replace
from typing import Literal

from codemate.engine.answering import answer
from codemate.engine.exchange import Exchange
from codemate.engine.request import Request


class Turn:
    def __init__(self, exchange: Exchange, request: Request, command: str = "") -> None:
        self.prompt = request.prompt
        self.command = command
        self.attachments = request.attachments
        self._exchange = exchange
        self._request = request

    async def answer(self, *, retrieval: Literal["always", "auto", "never"] = "auto") -> str:
        """Answer as codemate does: with rules, memories, history, passages and tools."""
        return await answer(self._exchange, replace(self._request, retrieval=retrieval))
