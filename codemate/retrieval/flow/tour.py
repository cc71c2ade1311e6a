"""Puts together what is sent for a question about flow: the docs' account, then the path."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from codemate.models.tokens import count_tokens
from codemate.retrieval.chunking.languages import SymbolKind
from codemate.retrieval.chunking.roles import Role
from codemate.retrieval.flow.calls import CallGraph, Routine
from codemate.retrieval.flow.skeleton import shorten, signature_of
from codemate.retrieval.flow.tracing import Step, Tracer
from codemate.retrieval.packing import cost, pack
from codemate.retrieval.passage import Passage
from codemate.retrieval.ranking.features import QueryFeatures
from codemate.retrieval.ranking.query import read_query
from codemate.retrieval.ranking.scoring import relative, top
from codemate.retrieval.search import PassageReader
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.tables import table
from codemate.runtime.resources import prompt

_DOCS_SHARE = 0.1
_SECTIONS = 2
_LIKELY_STEPS = 40
# A function with more lines of code goes as its skeleton. The surest steps may be longer.
_MAIN_LINES, _OTHER_LINES = 45, 20
_TOKENS_PER_MAIN_STEP = 1_200
_SURE_CALL = 0.6
_MOST_SIGNATURES = 8


@dataclass(frozen=True)
class Tour:
    """Passages in the order in which to read them, and the calls among them as a tree."""

    passages: list[Passage]
    tree: str


def plan_tour(
    reader: PassageReader, files: Array, subject: str, found: Sequence[Passage], tokens: int
) -> Tour | None:
    """Through the files that the mask `files` allows. None when they have no function to follow."""
    graph, features = CallGraph(reader, files), QueryFeatures(reader.snapshot, read_query(subject))
    tracer = Tracer(graph, features, found)
    ranked = tracer.ranked()
    sections = pack(reader, _sections(reader, features, files), int(tokens * _DOCS_SHARE), 0)
    tokens -= sum(map(cost, sections)) + count_tokens(prompt(__package__, "path", lines=""))
    likely, main_steps = set(ranked[:_LIKELY_STEPS]), tokens // _TOKENS_PER_MAIN_STEP
    chosen: dict[Routine, list[Passage]] = {}
    for place, routine in enumerate(ranked):
        lines = _MAIN_LINES if place < main_steps else _OTHER_LINES
        parts = shorten(graph, routine, likely, lines)
        needed = sum(map(cost, parts)) + count_tokens(_row(Step(routine, 3))) + 1
        if parts and needed <= tokens:
            chosen[routine], tokens = parts, tokens - needed
    if not chosen:
        return None
    steps = tracer.in_order(list(chosen))
    passages = [passage for step in steps for passage in chosen[step.routine]]
    tree = prompt(__package__, "path", lines="\n".join(map(_row, steps)))
    return Tour([*sections, *passages], tree)


def called_signatures(
    reader: PassageReader, files: Array, callers: Sequence[Passage], sent: Sequence[Passage]
) -> list[Passage]:
    """The signatures of the functions that `callers` surely call, and that `sent` does not hold."""
    graph, snapshot = CallGraph(reader, files), reader.snapshot
    called: dict[Routine, None] = {}
    for passage in (one for one in callers if one.path in snapshot.numbers):  # Or just deleted.
        file = snapshot.numbers[passage.path]
        lines = range(passage.start_line, passage.end_line + 1)
        holders = dict.fromkeys(snapshot.function_at(file, line) for line in lines)
        for holder in (graph.routine(symbol) for symbol in holders if symbol is not None):
            sure = (one for one in graph.calls(holder) if one.chance >= _SURE_CALL)
            called |= dict.fromkeys(one.callee for one in sure if one.line in lines)
    unseen = [one for one in called if not any(own.holds(one.path, one.start) for own in sent)]
    return [part for one in unseen[:_MOST_SIGNATURES] for part in signature_of(graph, one)]


def _sections(reader: PassageReader, features: QueryFeatures, files: Array) -> Iterator[Passage]:
    """The sections of the docs that explain the design, above all those on the subject."""
    snapshot = reader.snapshot
    is_page = files & (features.roles == Role.DOCS)
    is_heading = snapshot.column("symbol.kind") == SymbolKind.HEADING
    headings = np.flatnonzero(is_heading & is_page[snapshot.symbol_files])
    chunks = snapshot.symbol_chunks[headings]
    design = re.compile(table("flow")["design_heading"], re.VERBOSE | re.IGNORECASE)
    titles = (snapshot.string("symbol.name", heading) for heading in headings.tolist())
    explains = np.array([bool(design.search(title)) for title in titles])
    paths = [snapshot.paths[file] for file in snapshot.symbol_files[headings]]
    depth = min((path.count("/") for path in paths), default=0)
    is_front = np.array([path.count("/") == depth and "readme" in path.lower() for path in paths])
    about = relative(features.chunk_title_scores[chunks]) * features.chunk_title_coverage[chunks]
    scores = about + explains * (0.3 + about + 0.6 * is_front)
    best = top(scores * (scores >= max(0.6 * scores.max(initial=0), 0.5)), _SECTIONS)
    return filter(None, (reader.chunk(int(chunks[place])) for place in best))


def _row(step: Step) -> str:
    return f"{' ' * min(step.depth, 8)}{step.routine.full_name}"
