"""Finds the code that goes with a question."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from codemate.engine.exchange import Exchange
from codemate.engine.request import Request
from codemate.models.chat import ChatModel
from codemate.models.messages import Message
from codemate.models.tokens import count_tokens
from codemate.retrieval.passage import Passage


@dataclass(frozen=True)
class Grounding:
    """Passages, best first, and an outline of the repository."""

    passages: tuple[Passage, ...] = ()
    outline: str = ""


async def ground(
    exchange: Exchange,
    request: Request,
    history: Sequence[Message],
    tokens: int,
    model: ChatModel | None,
) -> Grounding:
    """What to send with `request`, within `tokens` once the passages are numbered.

    `model` may be asked for search terms. `history` ends before this question.
    """
    if request.retrieval != "always":
        return Grounding()
    query = request.query or request.prompt
    fitting = []
    for passage in await asyncio.to_thread(exchange.session.index.search, query, 8, request.under):
        tokens -= count_tokens(passage.numbered())
        if tokens >= 0:
            fitting.append(passage)
    return Grounding(tuple(fitting))
