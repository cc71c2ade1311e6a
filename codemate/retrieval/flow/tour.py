"""Puts together what is sent for a question about flow: the docs' account, then the path."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from codemate.models.tokens import count_tokens
from codemate.retrieval.chunking.languages import SymbolKind
from codemate.retrieval.chunking.roles import Role
from codemate.retrieval.flow.calls import CallGraph, Routine
from codemate.retrieval.flow.skeleton import shorten
from codemate.retrieval.flow.syntax import signature_length
from codemate.retrieval.flow.tracing import Step, Tracer
from codemate.retrieval.packing import Packer, cost, fill
from codemate.retrieval.passage import Passage
from codemate.retrieval.ranking.features import QueryFeatures
from codemate.retrieval.ranking.query import in_english, read_query
from codemate.retrieval.ranking.scoring import relative, top
from codemate.retrieval.search import PassageReader
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.tables import table
from codemate.runtime.resources import prompt

_DOCS_SHARE = 0.1
_LAST_SHARE = 0.1
_WITH_ATTRIBUTES = 3  # So many of the surest steps bring those of their class.
_SECTIONS = 2
_LIKELY_STEPS = 40
# Shares of the best step's score. Beside passages that answer, only the heart of the path is sent.
_FALL_OFF, _FALL_OFF_BESIDE = 0.025, 0.25
# A function with more lines of code goes as its skeleton. The surest steps may be longer.
_MAIN_LINES, _OTHER_LINES = 60, 20
_TOKENS_PER_MAIN_STEP = 1_200
_SURE_CALL = 0.6
_MOST_SIGNATURES = 8


@dataclass(frozen=True)
class Tour:
    """Passages in the order in which to read them, and the calls among them as a tree."""

    passages: list[Passage]
    tree: str


def plan_tour(
    reader: PassageReader,
    files: Array,
    subject: str,
    found: Sequence[Passage],
    tokens: int,
    *,
    first: Sequence[Passage] = (),
    last: Sequence[Passage] = (),
) -> Tour | None:
    """Through the files that the mask `files` allows. None when they have no function to follow.

    The path is a guess, so the passages `first` and `last` go along, on it or not.
    """
    graph = CallGraph(reader, files)
    features = QueryFeatures(reader.snapshot, in_english(read_query(subject)))
    tracer = Tracer(graph, features, found, first[0].path if first else "")
    ranked = tracer.ranked(_FALL_OFF_BESIDE if first else _FALL_OFF)
    packer = Packer(reader, tokens - count_tokens(prompt(__package__, "path", lines="")))
    fill(packer, first)
    for section in _sections(reader, features, files):
        packer.add(section, section.line_numbers, len(first), tokens * _DOCS_SHARE)
    kept_back = min(sum(map(cost, last)), int(tokens * _LAST_SHARE))
    packer.left -= kept_back
    likely, main_steps = set(ranked[:_LIKELY_STEPS]), tokens // _TOKENS_PER_MAIN_STEP
    chosen: dict[Routine, Passage] = {}
    for place, routine in enumerate(ranked):
        lines = shorten(graph, routine, likely, _MAIN_LINES if place < main_steps else _OTHER_LINES)
        step = Passage(routine.path, routine.start, routine.end, "", symbol=routine.full_name)
        row = count_tokens(_row(Step(routine, 3))) + 1
        if lines and packer.add(step, lines, 0, packer.left - row):
            chosen[routine] = step
            packer.left -= row
            if place < _WITH_ATTRIBUTES:
                packer.add_attributes(step)
    if not chosen:
        return None
    steps = tracer.in_order(list(chosen))
    for place, one in enumerate(steps, len(first) + 1):
        packer.move(chosen[one.routine], place)
    packer.left += kept_back
    fill(packer, [one for one in last if not packer.touches(one)], place + 1)
    return Tour(packer.passages(), prompt(__package__, "path", lines="\n".join(map(_row, steps))))


def called_signatures(
    reader: PassageReader, files: Array, callers: Sequence[Passage], sent: Sequence[Passage]
) -> list[str]:
    """The files and signatures of what `callers` surely call, and `sent` does not hold."""
    graph, snapshot = CallGraph(reader, files), reader.snapshot
    called: dict[Routine, None] = {}
    for passage in (one for one in callers if one.path in snapshot.numbers):  # Or just deleted.
        file = snapshot.numbers[passage.path]
        lines = passage.line_numbers
        holders = dict.fromkeys(snapshot.function_at(file, line) for line in lines)
        for holder in (graph.routine(symbol) for symbol in holders if symbol is not None):
            sure = (one for one in graph.calls(holder) if one.chance >= _SURE_CALL)
            called |= dict.fromkeys(one.callee for one in sure if one.line in lines)
    unseen = [one for one in called if not any(own.holds(one.path, one.start) for own in sent)]
    return [_signature(graph, one) for one in unseen[:_MOST_SIGNATURES]]


def _signature(graph: CallGraph, routine: Routine) -> str:
    length = signature_length(graph.own_code(routine), routine.name)
    heading = graph.reader.span(routine.path, routine.start, routine.start + length - 1).text
    place = f"{routine.path}, in {routine.owner}" if routine.owner else routine.path
    return f"{place}: {' '.join(heading.split())}"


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
