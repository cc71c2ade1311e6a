"""Finds the code that goes with a question."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from codemate.engine.events import Notice, Progress
from codemate.engine.exchange import Exchange
from codemate.engine.request import Request
from codemate.engine.search_terms import search_terms
from codemate.errors import CodemateError
from codemate.models.chat import ChatModel
from codemate.models.messages import Message
from codemate.models.tokens import count_tokens
from codemate.retrieval import questions
from codemate.retrieval.index import Index
from codemate.retrieval.passage import Passage
from codemate.retrieval.results import Found
from codemate.workspace.templates import prompt

log = logging.getLogger(__name__)

CLEARLY_RELEVANT = 0.5
_HANDFUL = 5
_MOST_PASSAGES = 24
_FAR_BEHIND = 7.0  # In the ranker's log-odds: a thousand times less likely than the best.
# A large window is no reason to fill it: every token sent is paid for and waited for.
_WHOLE_TOKENS = 24_000
_PASSAGE_TOKENS = 12_000
_UNASKED_TOKENS = 3_000
_OUTLINE_TOKENS = 1_000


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
    index, question = exchange.session.index, request.query or request.prompt
    is_asked = request.retrieval == "always" or bool(request.under)
    if request.retrieval == "never" or tokens <= 0:
        return Grounding()
    if not is_asked and not exchange.session.settings.retrieval.auto:
        return Grounding()
    # With no model, passages are all the answer that there can be, so any will do.
    if not is_asked and model is not None:
        return await _unasked(index, question, min(tokens, _UNASKED_TOKENS))

    exchange.emit(Progress("Indexing the repository" if index.is_building else "Searching"))
    try:
        if model is None:
            found = await _search(exchange, request, history, None)
            return await asyncio.to_thread(_handful, index, question, found, request.under, tokens)
        found = await _search(exchange, request, history, model, whole_within=tokens)
        return await asyncio.to_thread(_compose, index, question, found, request.under, tokens)
    except CodemateError as error:
        exchange.emit(Notice(str(error), "warning"))
        return Grounding()


async def _unasked(index: Index, message: str, tokens: int) -> Grounding:
    """Nobody asked for a search, so it must cost no wait, no model call and no complaint."""
    if index.is_building:
        return Grounding()
    try:
        return await asyncio.to_thread(_clearly_relevant, index, message, tokens)
    except CodemateError as error:
        log.info("Answering without passages: %s", error)
        return Grounding()


async def _search(
    exchange: Exchange,
    request: Request,
    history: Sequence[Message],
    model: ChatModel | None,
    whole_within: int = 0,
) -> list[Found]:
    index, question = exchange.session.index, request.query or request.prompt
    found = await asyncio.to_thread(index.explain, question, _MOST_PASSAGES, request.under)
    # An agent that gave its own query has chosen its terms already.
    if request.query or questions.wants_overview(question):
        return found
    earlier = [message.text for message in history if message.role == "user"]
    best = max((one.relevance for one in found[:_HANDFUL]), default=0.0)
    follows = bool(earlier) and questions.is_follow_up(question)
    if not follows and not (questions.is_foreign(question) and best < CLEARLY_RELEVANT):
        return found
    if await asyncio.to_thread(_whole, index, found, request.under, whole_within):
        return found
    terms = await search_terms(exchange, model, question, history) if model else ""
    if not terms and follows:
        subject = next((text for text in reversed(earlier) if not questions.is_follow_up(text)), "")
        terms = " ".join((subject or earlier[-1]).split()[:40])
    query = f"{terms} {question}"
    return await asyncio.to_thread(index.explain, query, _MOST_PASSAGES, request.under)


def _clearly_relevant(index: Index, message: str, tokens: int) -> Grounding:
    from codemate.retrieval.context import fit_passages

    if questions.wants_overview(message):
        return _compose(index, message, [], None, tokens)
    found = index.explain(message, _HANDFUL)
    if max((one.relevance for one in found), default=0) < CLEARLY_RELEVANT:
        return Grounding()
    related = [one.passage for one in found if one.relevance >= CLEARLY_RELEVANT / 2]
    return Grounding(tuple(fit_passages(index.project.root, index.latest, related, tokens)))


def _handful(
    index: Index, question: str, found: list[Found], under: str | None, tokens: int
) -> Grounding:
    from codemate.retrieval.context import fit_passages

    passages = _best(index, question, found, under)[:_HANDFUL]
    return Grounding(tuple(fit_passages(index.project.root, index.latest, passages, tokens)))


def _compose(
    index: Index, question: str, found: list[Found], under: str | None, tokens: int
) -> Grounding:
    from codemate.retrieval.context import fit_passages
    from codemate.retrieval.outline import outline
    from codemate.retrieval.searching import files_under

    snapshot = index.latest if found else index.snapshot()
    if whole := _whole(index, found, under, tokens):
        return Grounding(tuple(whole))
    is_overview = questions.wants_overview(question) or not found
    room = (
        min(tokens // 3, 3 * _OUTLINE_TOKENS) if is_overview else min(tokens // 8, _OUTLINE_TOKENS)
    )
    room -= count_tokens(prompt(__package__, "outline", lines=""))
    first = [] if is_overview else [one.passage.path for one in found]
    lines = outline(snapshot, files_under(snapshot, index.inside(under)), first, room)
    text = prompt(__package__, "outline", lines=lines) if lines else ""
    left = min(tokens - count_tokens(text), _PASSAGE_TOKENS)
    best = _best(index, question, found, under)
    return Grounding(tuple(fit_passages(index.project.root, snapshot, best, left)), text)


def _best(index: Index, question: str, found: list[Found], under: str | None) -> list[Passage]:
    from codemate.retrieval.context import introduction
    from codemate.retrieval.searching import files_under

    if questions.wants_overview(question):
        snapshot = index.latest
        files = files_under(snapshot, index.inside(under))
        return list(introduction(index.project.root, snapshot, files)) if files.any() else []
    passages = [one.passage for one in found]
    close = [passage for passage in passages if passage.score > passages[0].score - _FAR_BEHIND]
    return passages[: max(len(close), _HANDFUL)]


def _whole(
    index: Index, found: list[Found], under: str | None, tokens: int
) -> list[Passage] | None:
    from codemate.retrieval.context import whole_files
    from codemate.retrieval.searching import files_under

    snapshot, first = index.latest, [one.passage for one in found]
    files = files_under(snapshot, index.inside(under))
    return whole_files(index.project.root, snapshot, files, first, min(tokens, _WHOLE_TOKENS))
