"""Has the model put a follow-up, or a question in another language, into the code's words."""

import asyncio
import logging
import re
from collections.abc import Sequence

from codemate.engine.events import Progress
from codemate.engine.exchange import Exchange
from codemate.errors import CodemateError
from codemate.models.chat import ChatModel, complete
from codemate.models.messages import Message
from codemate.models.tokens import cut_middle
from codemate.workspace.templates import prompt

log = logging.getLogger(__name__)

_PATIENCE = 60.0
_MAX_WORDS = 24
_REPLY_TOKENS = 600  # A model that reasons spends most of these before its first word.
_MESSAGE_TOKENS = 250


async def search_terms(
    exchange: Exchange, model: ChatModel, question: str, history: Sequence[Message]
) -> str:
    """One line of terms, or nothing when the model fails. The answer's request will report that."""
    exchange.emit(Progress("Choosing search terms"))
    said = [
        message for message in history if message.role in ("user", "assistant") and message.text
    ]
    lines = [f"{one.role}: {cut_middle(one.text, _MESSAGE_TOKENS)}" for one in said[-4:]]
    conversation = ["<conversation>", *lines, "</conversation>"] if lines else []
    asked = "\n".join([*conversation, f"Question: {cut_middle(question, 2 * _MESSAGE_TOKENS)}"])
    messages = [Message("system", prompt(__package__, "search_terms")), Message("user", asked)]
    try:
        async with asyncio.timeout(_PATIENCE):
            reply = await complete(model, messages, _REPLY_TOKENS)
    except (CodemateError, TimeoutError) as error:
        log.warning("Searching without the model's terms: %r", error)
        return ""
    exchange.spend("search terms", model.name, reply.usage)
    return " ".join(re.findall(r"\w(?:[\w./:-]*\w)?", reply.message.text)[:_MAX_WORDS])
