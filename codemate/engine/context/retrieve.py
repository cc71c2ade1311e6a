"""Finds the code that goes with a question."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from codemate.engine.conversation.conversation import Conversation
from codemate.engine.events import Emit, Notice, Progress
from codemate.engine.request import Request
from codemate.errors import CodemateError
from codemate.models.chat import ChatModel, complete
from codemate.models.messages import Message
from codemate.models.tokens import count_tokens, cut_middle
from codemate.retrieval import questions
from codemate.retrieval.index import Index
from codemate.retrieval.passage import Passage
from codemate.retrieval.results import SearchResult
from codemate.runtime.resources import prompt

if TYPE_CHECKING:
    from codemate.retrieval.context import ContextSelector

log = logging.getLogger(__name__)

CLEARLY_RELEVANT = 0.5
_HANDFUL = 5
_MOST_PASSAGES = 60
_AUTOMATIC_TOKENS = 3_000
_TERMS_TIMEOUT = 60.0
_MOST_TERMS = 24
_TERMS_REPLY_TOKENS = 600  # A model that reasons spends most of these before its first word.
_TERMS_MESSAGE_TOKENS = 250


@dataclass(frozen=True)
class Retrieved:
    """Passages, best first, and an outline of the repository."""

    passages: tuple[Passage, ...] = ()
    outline: str = ""


async def retrieve_context(
    index: Index,
    request: Request,
    tokens: int,
    model: ChatModel | None,
    conversation: Conversation,
    emit: Emit,
) -> Retrieved:
    """What to send with `request`, within `tokens` once the passages are numbered.

    `conversation` ends with the question. `model` may be asked for search terms.
    """
    is_explicit = request.retrieval == "always" or bool(request.under)
    is_allowed = is_explicit or index.settings.retrieval.auto
    if request.retrieval == "never" or not is_allowed or tokens <= 0:
        return Retrieved()
    # With no model, passages are all the answer that there can be, so any will do.
    if not is_explicit and model is not None:
        question = request.query or request.prompt
        return await _automatic(index, question, min(tokens, _AUTOMATIC_TOKENS))
    emit(Progress("Indexing the repository" if index.is_building else "Searching the repository"))
    try:
        return await _explicit(index, request, tokens, model, conversation, emit)
    except CodemateError as error:
        if model is None and not index.project.is_too_broad:
            raise  # The search was the whole turn.
        emit(Notice(str(error), "warning"))
        return Retrieved()


def select_code(index: Index, question: str, tokens: int) -> Retrieved:
    """What `@workspace` sends with a first question, in a repository too large to send whole."""
    return _compose(_search(index, question, None)[1], tokens)


async def _explicit(
    index: Index,
    request: Request,
    tokens: int,
    model: ChatModel | None,
    conversation: Conversation,
    emit: Emit,
) -> Retrieved:
    question = request.query or request.prompt
    found, context = await asyncio.to_thread(_search, index, question, request.under)
    if model and (whole := await asyncio.to_thread(context.whole, tokens)):
        return Retrieved(tuple(whole))
    is_clear = _is_clear(found) or (questions.wants_flow(question) and context.names_code())
    # An agent that gave its own query has chosen its terms already.
    if not request.query and (
        terms := await _better_terms(question, model, conversation, emit, is_clear=is_clear)
    ):
        _, context = await asyncio.to_thread(_search, index, f"{terms} {question}", request.under)
    if model is None and not questions.wants_flow(question):
        return Retrieved(tuple(await asyncio.to_thread(context.passages, tokens, _HANDFUL)))
    return await asyncio.to_thread(_compose, context, tokens)


async def _automatic(index: Index, message: str, tokens: int) -> Retrieved:
    """Nobody asked for a search, so it must cost no wait, no model call and no complaint."""
    if index.is_building:
        return Retrieved()
    try:
        return await asyncio.to_thread(_clearly_relevant, index, message, tokens)
    except CodemateError as error:
        log.info("Answering without passages: %s", error)
        return Retrieved()


async def _better_terms(
    question: str,
    model: ChatModel | None,
    conversation: Conversation,
    emit: Emit,
    *,
    is_clear: bool,
) -> str:
    """Words to add when the question's own cannot find the code. Only then is the model asked."""
    earlier = [message.text for message in conversation.messages[:-1] if message.role == "user"]
    follows = bool(earlier) and questions.is_follow_up(question)
    is_foreign = questions.is_foreign(question) and not is_clear
    if questions.wants_overview(question) or not (follows or is_foreign):
        return ""
    if model:
        emit(Progress("Choosing search terms"))
        if terms := await _ask_for_terms(model, question, conversation):
            return terms
    if not follows:
        return ""
    subjects = (text for text in reversed(earlier) if not questions.is_follow_up(text))
    return " ".join(next(subjects, earlier[-1]).split()[:40])


async def _ask_for_terms(model: ChatModel, question: str, conversation: Conversation) -> str:
    """One line of terms, or nothing when the model fails. The answer's request will report that."""
    said = [one for one in conversation.messages[:-1] if one.role != "tool" and one.text]
    lines = [f"{one.role}: {cut_middle(one.text, _TERMS_MESSAGE_TOKENS)}" for one in said[-4:]]
    lines = ["<conversation>", *lines, "</conversation>"] if lines else []
    asked = "\n".join([*lines, f"Question: {cut_middle(question, 2 * _TERMS_MESSAGE_TOKENS)}"])
    messages = [Message("system", prompt(__package__, "search_terms")), Message("user", asked)]
    try:
        async with asyncio.timeout(_TERMS_TIMEOUT):
            reply = await complete(model, messages, _TERMS_REPLY_TOKENS)
    except (CodemateError, TimeoutError) as error:
        log.warning("Searching without the model's terms: %r", error)
        return ""
    conversation.spend("search terms", model.name, reply.usage)
    return " ".join(re.findall(r"\w(?:[\w./:-]*\w)?", reply.message.text)[:_MOST_TERMS])


def _clearly_relevant(index: Index, message: str, tokens: int) -> Retrieved:
    from codemate.retrieval.context import ContextSelector

    found = index.search_scored(message, _HANDFUL)
    if questions.wants_overview(message):
        return _compose(ContextSelector(index, message, found), tokens)
    if not _is_clear(found):
        return Retrieved()
    related = [one for one in found if one.relevance >= CLEARLY_RELEVANT / 2]
    context = ContextSelector(index, message, related)
    if questions.wants_flow(message) and (tour := context.tour(tokens)):
        return Retrieved(tuple(tour.passages), tour.tree)
    return Retrieved(tuple(context.passages(tokens)))


def _search(
    index: Index, query: str, under: str | None
) -> "tuple[list[SearchResult], ContextSelector]":
    from codemate.retrieval.context import ContextSelector

    subject = questions.subject_of(query) if questions.wants_flow(query) else query
    found = index.search_scored(subject, _MOST_PASSAGES, under)
    return found, ContextSelector(index, query, found, under)


def _compose(context: "ContextSelector", tokens: int) -> Retrieved:
    outline = context.outline(tokens)
    tokens -= count_tokens(outline)
    if tour := context.tour(tokens):
        return Retrieved(tuple(tour.passages), f"{outline}\n\n{tour.tree}".strip())
    return Retrieved(tuple(context.with_signatures(tokens)), outline)


def _is_clear(found: Sequence[SearchResult]) -> bool:
    return any(one.relevance >= CLEARLY_RELEVANT for one in found[:_HANDFUL])
