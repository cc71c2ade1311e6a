"""Finds the code that goes with a question."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from codemate.runtime.resources import prompt
from codemate.translation import phrase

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
_KIND = re.compile(r"\W*(FLOW|PLACE)\b")


@dataclass(frozen=True)
class Retrieved:
    """Passages, best first, and an outline of the repository."""

    passages: tuple[Passage, ...] = ()
    outline: str = ""
    terms: str = ""  # What the model chose to search for, if it was asked.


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
    emit(
        Progress(
            phrase("Indexing the repository")
            if index.is_building
            else phrase("Searching the repository")
        )
    )
    try:
        return await _explicit(index, request, tokens, model, conversation, emit)
    except CodemateError as error:
        if model is None and not index.project.is_too_broad:
            raise  # The search was the whole turn.
        emit(Notice(str(error), "warning"))
        return Retrieved()


def select_code(index: Index, question: str, tokens: int, reply: str = "") -> Retrieved:
    """What `@workspace` sends with a first question, in a repository too large to send whole.

    `reply` is what a model would say if it were asked for search terms.
    """
    context = _search(index, question, None)
    if not reply or context.is_clear:
        return _compose(context, tokens)
    terms, is_flow = _read_reply(reply)
    return replace(_compose(_search(index, question, None, terms, is_flow), tokens), terms=terms)


async def _explicit(
    index: Index,
    request: Request,
    tokens: int,
    model: ChatModel | None,
    conversation: Conversation,
    emit: Emit,
) -> Retrieved:
    question = request.query or request.prompt
    context = await asyncio.to_thread(_search, index, question, request.under)
    if model and (whole := await asyncio.to_thread(context.whole, tokens)):
        return Retrieved(tuple(whole))
    earlier = [one.text for one in conversation.messages[:-1] if one.role == "user"]
    is_found = context.stands_alone if earlier else context.is_clear
    terms, is_flow = "", None
    # An agent that gave its own query has chosen its terms already.
    if not (is_found or request.query or context.is_overview):
        if model:
            emit(Progress(phrase("Choosing search terms")))
            names = await asyncio.to_thread(context.vocabulary, tokens)
            terms, is_flow = _read_reply(await _ask_for_terms(model, question, names, conversation))
        if added := terms or _subject(question, earlier):
            context = await asyncio.to_thread(
                _search, index, question, request.under, added, is_flow
            )
    if model is None and not context.is_flow:
        return Retrieved(tuple(await asyncio.to_thread(context.passages, tokens, _HANDFUL)))
    return replace(await asyncio.to_thread(_compose, context, tokens), terms=terms)


async def _automatic(index: Index, message: str, tokens: int) -> Retrieved:
    """Nobody asked for a search, so it must cost no wait, no model call and no complaint."""
    if index.is_building:
        return Retrieved()
    try:
        return await asyncio.to_thread(_clearly_relevant, index, message, tokens)
    except CodemateError as error:
        log.info("Answering without passages: %s", error)
        return Retrieved()


def _subject(question: str, earlier: Sequence[str]) -> str:
    """With no model to tell: the `earlier` question that this one plainly leans on, if it does."""
    if not earlier or not questions.is_follow_up(question):
        return ""
    subjects = (text for text in reversed(earlier) if not questions.is_follow_up(text))
    return " ".join(next(subjects, earlier[-1]).split()[:40])


async def _ask_for_terms(
    model: ChatModel, question: str, names: str, conversation: Conversation
) -> str:
    """Its reply, or nothing when the model fails. The answer's request will report that."""
    said = [one for one in conversation.messages[:-1] if one.role != "tool" and one.text]
    lines = [f"{one.role}: {cut_middle(one.text, _TERMS_MESSAGE_TOKENS)}" for one in said[-4:]]
    lines = ["<conversation>", *lines, "</conversation>"] if lines else []
    lines.append(f"Question: {cut_middle(question, 2 * _TERMS_MESSAGE_TOKENS)}")
    asked = "\n".join(filter(None, [names, *lines]))
    messages = [Message("system", prompt(__package__, "search_terms")), Message("user", asked)]
    try:
        async with asyncio.timeout(_TERMS_TIMEOUT):
            reply = await complete(model, messages, _TERMS_REPLY_TOKENS)
    except (CodemateError, TimeoutError) as error:
        log.warning("Searching without the model's terms: %r", error)
        return ""
    conversation.spend("search terms", model.name, reply.usage)
    return reply.message.text


def _read_reply(reply: str) -> tuple[str, bool | None]:
    """The terms, and whether the question is one of flow, if the model said."""
    kind = _KIND.match(reply)
    words = re.findall(r"\w(?:[\w./:-]*\w)?", reply[kind.end() if kind else 0 :])
    return " ".join(words[:_MOST_TERMS]), kind[1] == "FLOW" if kind else None


def _clearly_relevant(index: Index, message: str, tokens: int) -> Retrieved:
    from codemate.retrieval.context import ContextSelector

    found = index.search_literally(message, _HANDFUL)
    if questions.wants_overview(message):
        return _compose(ContextSelector(index, message, found), tokens)
    if not any(one.relevance >= CLEARLY_RELEVANT for one in found):
        return Retrieved()
    related = [one for one in found if one.relevance >= CLEARLY_RELEVANT / 2]
    context = ContextSelector(index, message, related)
    if context.is_flow and (tour := context.tour(tokens)):
        return Retrieved(tuple(tour.passages), tour.tree)
    return Retrieved(tuple(context.passages(tokens)))


def _search(
    index: Index, question: str, under: str | None, terms: str = "", is_flow: bool | None = None
) -> "ContextSelector":
    from codemate.retrieval.context import ContextSelector

    subject = questions.subject_of(question) if questions.wants_flow(question) else question
    found = index.search_scored(f"{terms} {subject}".strip(), _MOST_PASSAGES, under)
    return ContextSelector(index, question, found, under, terms, is_flow)


def _compose(context: "ContextSelector", tokens: int) -> Retrieved:
    outline = context.outline(tokens)
    tokens -= count_tokens(outline)
    if tour := context.tour(tokens):
        return Retrieved(tuple(tour.passages), f"{outline}\n\n{tour.tree}".strip())
    passages = context.passages(tokens)
    passages += context.page(passages, tokens)
    signatures = context.signatures(passages, tokens)
    return Retrieved(tuple(passages), f"{outline}\n\n{signatures}".strip())
