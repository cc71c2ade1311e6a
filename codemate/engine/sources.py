"""Tells the user what code an answer rests on, and which of its citations to doubt."""

import asyncio
from collections.abc import Sequence

from codemate.engine.events import DoubtfulCitations, Sources
from codemate.engine.exchange import Exchange
from codemate.retrieval.citations import doubtful_citations
from codemate.retrieval.passage import Passage


def list_sources(exchange: Exchange, passages: Sequence[Passage]) -> None:
    if passages:
        exchange.session.conversation.add_sources(passages)
        exchange.emit(Sources(tuple(passages)))


async def check_answer(exchange: Exchange, answer: str) -> None:
    """Add to the sources the files that tools showed and the answer names; check its citations."""
    session, turn = exchange.session, exchange.join_conversation()
    listed = {passage.path for passage in turn.sources}
    widest: dict[str, Passage] = {}
    for passage in sorted(turn.shown, key=lambda passage: passage.end_line - passage.start_line):
        if passage.path in answer and passage.path not in listed:
            widest[passage.path] = passage
    list_sources(exchange, list(widest.values()))

    shown = [seen for past in session.conversation.turns for seen in (*past.sources, *past.shown)]
    if doubts := await asyncio.to_thread(doubtful_citations, session.project.root, answer, shown):
        exchange.emit(DoubtfulCitations(doubts))
