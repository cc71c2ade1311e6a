"""Chooses what a model is shown of a repository, within a number of tokens."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from codemate.models.tokens import count_tokens
from codemate.retrieval.chunking.languages import suffix_of
from codemate.retrieval.chunking.terms import exact_term
from codemate.retrieval.flow.tour import Tour, called_signatures, plan_tour
from codemate.retrieval.index import Index
from codemate.retrieval.outline import important_files, outline
from codemate.retrieval.packing import cost, pack, with_extras, within
from codemate.retrieval.passage import Passage
from codemate.retrieval.questions import subject_of, wants_flow, wants_mechanism, wants_overview
from codemate.retrieval.ranking.query import read_query
from codemate.retrieval.results import SearchResult
from codemate.retrieval.search import PassageReader, files_under
from codemate.runtime.resources import prompt

# A large window is no reason to fill it: every token sent is paid for and waited for.
_WHOLE_TOKENS = 24_000
_PASSAGE_TOKENS = 12_000
_OUTLINE_TOKENS = 1_000
_BYTES_PER_TOKEN = 5  # Above any real text, so that it rules out no repository that would fit.
_FAR_BEHIND = 5.5  # In the ranker's log-odds: 250 times less likely than the best.
_FEWEST = 3
_CALLERS = 3
_WHOLE_FUNCTIONS = 3
_FRONT_PAGE = re.compile(
    r"readme(?:\.\w+)?|pyproject\.toml|package\.json|cargo\.toml|go\.mod|composer\.json", re.I
)


class ContextSelector:
    """The answer to one search: `found` for `question`, in the index as that search left it."""

    def __init__(
        self, index: Index, question: str, found: Sequence[SearchResult], under: str | None = None
    ) -> None:
        self._snapshot = index.latest
        self._files = files_under(self._snapshot, index.inside(under), question)
        self._reader = PassageReader(index.project.root, self._snapshot)
        self._found = [one.passage for one in found]
        self._question = question
        self._is_overview = wants_overview(question)

    def whole(self, tokens: int) -> list[Passage]:
        """Every file, those that were found leading; nothing if they do not all fit."""
        snapshot, tokens = self._snapshot, min(tokens, _WHOLE_TOKENS)
        if snapshot.column("file.bytes")[self._files].sum() > tokens * _BYTES_PER_TOKEN:
            return []
        passages: list[Passage] = []
        for file in np.flatnonzero(self._files).tolist():
            path = snapshot.paths[file]
            if suffix_of(path) == "ipynb":
                passages += filter(None, map(self._reader.chunk, snapshot.chunks_of(file)))
            elif lines := self._reader.lines(path):
                passages.append(self._reader.span(path, 1, len(lines)))
        if sum(map(cost, passages)) > tokens:
            return []
        scores = {passage.path: passage.score for passage in reversed(self._found)}
        passages = [replace(passage, score=scores.get(passage.path, 0.0)) for passage in passages]
        return sorted(passages, key=lambda passage: (passage.path not in scores, -passage.score))

    def passages(self, tokens: int, most: int | None = None) -> list[Passage]:
        """The best that fit, with neighbours merged."""
        if self._is_overview and self._files.any():
            return pack(
                self._reader, [*self._introduction()][:most], min(tokens, _PASSAGE_TOKENS), 0
            )
        return worth_sending(self._reader, self._found[:most], tokens)

    def with_signatures(self, tokens: int) -> list[Passage]:
        """As `passages`, and then the signatures of the functions that the best of them call."""
        tokens = min(tokens, _PASSAGE_TOKENS)
        passages = self.passages(tokens)
        if self._is_overview:
            return passages
        room = tokens - sum(map(cost, passages))
        called = called_signatures(self._reader, self._files, passages[:_CALLERS], passages)
        return [*passages, *within(called, room)]

    def tour(self, tokens: int) -> Tour | None:
        """The path of calls that the question asks about, if it asks and there is one."""
        share = 1.0 if wants_flow(self._question) else 0.5 if wants_mechanism(self._question) else 0
        is_for_source = share == 1 or not read_query(self._question).wanted
        if not (share and is_for_source and self._files.any()) or (self._is_overview and share < 1):
            return None
        tokens = int(min(tokens, _PASSAGE_TOKENS) * share)
        # The path is a guess, so the passages that match best go along, on it or not.
        beside = self._introduction() if self._is_overview else self._found[:_FEWEST]
        extras = pack(self._reader, beside, tokens // (3 if self._is_overview else 8), 0)
        room, subject = tokens - sum(map(cost, extras)), subject_of(self._question)
        tour = plan_tour(self._reader, self._files, subject, self._found, room)
        return tour and replace(tour, passages=with_extras(self._reader, tour.passages, extras))

    def names_code(self) -> bool:
        """Whether a word of the question is defined in the project."""
        words = re.findall(r"[A-Za-z_]\w{2,}", self._question, re.ASCII)
        terms = np.array([exact_term(word) for word in words], np.uint32)
        return bool(words) and bool(self._snapshot.frequencies("defines", terms).any())

    def outline(self, tokens: int) -> str:
        """It takes a small share of `tokens`, and more when there are no passages to go by."""
        is_main_thing = self._is_overview or not self._found
        share = 3 if is_main_thing else 1
        room = share * min(tokens // 9, _OUTLINE_TOKENS)
        room -= count_tokens(prompt(__package__, "outline", lines=""))
        first = [] if is_main_thing else [passage.path for passage in self._found]
        lines = outline(self._snapshot, self._files, first, room) if self._files.any() else ""
        return prompt(__package__, "outline", lines=lines) if lines else ""

    def _introduction(self) -> Iterator[Passage]:
        """What a newcomer reads first: the README, the manifest, and the main files' main types."""
        snapshot = self._snapshot
        paths = {
            file: snapshot.paths[file].lower() for file in np.flatnonzero(self._files).tolist()
        }
        pages = [file for file, path in paths.items() if _FRONT_PAGE.fullmatch(path.split("/")[-1])]
        depth = min((paths[file].count("/") for file in pages), default=0)
        chunks: list[int] = []
        for file in sorted(pages, key=lambda file: "readme" not in paths[file]):
            if paths[file].count("/") == depth:
                chunks += snapshot.chunks_of(file)[: 4 if "readme" in paths[file] else 1]
        kinds, starts, ends = (
            snapshot.column(f"symbol.{name}") for name in ("kind", "start", "end")
        )
        for file in important_files(snapshot, self._files, 12):
            rows = snapshot.symbols_of(file)
            main = min(rows, key=lambda row: (kinds[row], starts[row] - ends[row]), default=None)
            chunks.append(
                snapshot.chunks_of(file)[0] if main is None else snapshot.symbol_chunks[main]
            )
        return filter(None, map(self._reader.chunk, chunks))


def worth_sending(reader: PassageReader, ranked: Sequence[Passage], tokens: int) -> list[Passage]:
    """The best passages, down to where their chance falls off or `tokens` run out."""
    close = sum(passage.score > ranked[0].score - _FAR_BEHIND for passage in ranked)
    return pack(
        reader, ranked[: max(close, _FEWEST)], min(tokens, _PASSAGE_TOKENS), _WHOLE_FUNCTIONS
    )
