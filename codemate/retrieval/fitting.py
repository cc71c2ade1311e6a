"""Fits ranked passages into a number of tokens, merging those that lie close together."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from codemate.models.tokens import count_tokens
from codemate.retrieval.passage import Passage
from codemate.retrieval.searching import PassageReader

_GAP_LINES = 24  # A short function between two that match is nearly always part of the answer.


def fit_passages(reader: PassageReader, ranked: Iterable[Passage], tokens: int) -> list[Passage]:
    """As many as fit, best first, with neighbours merged. The best is cut short if it must be."""
    chosen: list[Passage] = []
    for passage in ranked:
        touching = [other for other in chosen if _are_neighbours(passage, other)]
        merged = _merge(reader, [*touching, passage]) if touching else passage
        if not chosen:
            merged = _cut(merged, tokens)
        added = cost(merged) - sum(map(cost, touching))
        if added <= tokens:
            tokens -= added
            place = chosen.index(touching[0]) if touching else len(chosen)
            chosen = [other for other in chosen if other not in touching]
            chosen.insert(place, merged)
    return chosen


def cost(passage: Passage) -> int:
    return count_tokens(passage.numbered()) + 1


def _are_neighbours(first: Passage, second: Passage) -> bool:
    gap = max(first.start_line, second.start_line) - min(first.end_line, second.end_line) - 1
    # The lines between a notebook's cells are not shown, and would go as blanks.
    return first.path == second.path and gap <= (2 if first.path.endswith(".ipynb") else _GAP_LINES)


def _merge(reader: PassageReader, passages: Sequence[Passage]) -> Passage:
    start = min(passage.start_line for passage in passages)
    end = max(passage.end_line for passage in passages)
    best = passages[0]
    return replace(reader.span(best.path, start, end), score=best.score, symbol=best.symbol)


def _cut(passage: Passage, tokens: int) -> Passage:
    lines = passage.text.split("\n")
    while len(lines) > 1 and cost(passage) > tokens:
        lines = lines[: len(lines) * 4 // 5]
        end = passage.start_line + len(lines) - 1
        passage = replace(passage, end_line=end, text="\n".join(lines))
    return passage
