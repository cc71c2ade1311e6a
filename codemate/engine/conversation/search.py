"""The `search_conversations` tool: finds what was said in this project's earlier conversations."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated

from codemate.engine.conversation.conversation import Conversation, Setup
from codemate.engine.conversation.journal import Journal
from codemate.engine.conversation.stored_turn import StoredTurn
from codemate.engine.turn_context import CallContext
from codemate.errors import CodemateError
from codemate.memory.memories import Memories
from codemate.memory.recall.forgotten import Forgotten
from codemate.memory.recall.ranking import match_words
from codemate.models.providers.selection import is_builtin
from codemate.models.tokens import cut_middle
from codemate.tools.function import function_tool
from codemate.tools.tool import Arguments, Tool
from codemate.translation import phrase
from codemate.workspace.secrets import without_stated_secrets
from codemate.workspace.text import SENTENCE

log = logging.getLogger(__name__)

_MOST_CONVERSATIONS, _MOST_CANDIDATES, _MOST_EXCERPTS = 300, 300, 6
_SEARCHED_TOKENS, _EXCERPT_TOKENS = 1_500, 160


@dataclass(frozen=True)
class _Exchange:
    """What the user and the assistant said in one turn. Tool results are no part of it."""

    day: date
    said: str
    answer: str


def search_tool(memories: Memories) -> Tool:
    def search_conversations(
        context: CallContext, query: Annotated[str, "Words that were likely used."]
    ) -> str:
        """Find what was said and decided in this project's earlier conversations."""
        folder = memories.project.data_folder / "conversations"
        current = context.turn.session.conversation.id  # The model has it already.
        paths = [path for path in folder.glob("*.jsonl") if path.stem != current]
        setup = context.turn.session.conversation.setup
        exchanges = [one for path in _latest(paths) for one in _exchanges(path, setup)]
        excerpts = _excerpts(query, exchanges, Forgotten(memories))
        return "\n\n".join(excerpts) or "No earlier conversation here mentions that."

    def summary(given: Arguments) -> str:
        return phrase("Search earlier conversations for {query}", query=given["query"])

    return function_tool(
        search_conversations, read_only=True, kind="search", summary=summary, advanced=True
    )


def _latest(paths: Sequence[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True)[:_MOST_CONVERSATIONS]


def _exchanges(path: Path, reader: Setup) -> list[_Exchange]:
    """The latest first. An undone turn is no longer among a conversation's turns."""
    try:
        conversation = Conversation(None, Journal(path).read())
        day = date.fromtimestamp(path.stat().st_mtime)
    except (CodemateError, OSError, TypeError, ValueError, LookupError) as error:
        log.warning("%s was not searched: %s", path, error)
        return []
    held, turns = conversation.setup, reversed(conversation.turns)
    # What was said to a private model stays with it.
    if (held.server and held.server != reader.server) or (
        is_builtin(held.model) and not is_builtin(reader.model)
    ):
        return []
    return [_exchange(day, turn) for turn in turns if not turn.typed.startswith("!")]


def _exchange(day: date, turn: StoredTurn) -> _Exchange:
    return _Exchange(day, "\n".join((turn.typed, *turn.steering, *turn.objections)), turn.answer)


def _excerpts(query: str, exchanges: Sequence[_Exchange], forgotten: Forgotten) -> list[str]:
    excerpts: list[str] = []
    for exchange in _best_first(query, exchanges):
        # An answer tends to repeat its question in other words, so the whole turn goes.
        if forgotten.is_in(exchange.said):
            continue
        said, answer = (
            _excerpt(query, text, forgotten) for text in (exchange.said, exchange.answer)
        )
        if any(match_words(query, [said, answer])):
            excerpts.append(f"{exchange.day}\nUser: {said}\nAssistant: {answer}")
        if len(excerpts) == _MOST_EXCERPTS:
            break
    return excerpts


def _best_first(query: str, exchanges: Sequence[_Exchange]) -> Iterator[_Exchange]:
    """Ranking reads every word, so a plain substring count first picks the candidates."""
    pieces = {word[:5] for word in re.findall(r"[a-z0-9_]{2,}|[^\W\x00-\x7f]{1,2}", query.lower())}
    texts = [f"{one.said}\n{one.answer}".lower() for one in exchanges]
    counts = [sum(piece in text for piece in pieces) for text in texts]
    likely = sorted(range(len(texts)), key=lambda at: -counts[at])[:_MOST_CANDIDATES]
    scores = match_words(query, [cut_middle(texts[at], _SEARCHED_TOKENS) for at in likely])
    for score, at in sorted(zip(scores, likely, strict=True), key=lambda pair: -pair[0]):
        if score and score >= max(scores) / 3:
            yield exchanges[at]


def _excerpt(query: str, text: str, forgotten: Forgotten) -> str:
    """The sentence that matches best, and those that follow it."""
    text = without_stated_secrets(text)
    sentences = [found.strip() for found in SENTENCE.findall(text) if found.strip()]
    scores = match_words(query, sentences)
    start = max(scores.index(max(scores)) - 1, 0) if scores else 0
    shown = ("[…]" if forgotten.is_in(one) else one for one in sentences[start : start + 5])
    return cut_middle(" ".join(shown), _EXCERPT_TOKENS)
