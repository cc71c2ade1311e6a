"""Chooses what a model is shown of a repository, within a number of tokens."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from codemate.models.tokens import count_tokens
from codemate.retrieval.chunking.languages import suffix_of
from codemate.retrieval.chunking.roles import Role
from codemate.retrieval.chunking.terms import exact_term
from codemate.retrieval.extent import without_imports
from codemate.retrieval.flow.tour import Tour, called_signatures, plan_tour
from codemate.retrieval.index import Index
from codemate.retrieval.outline import important_files, outline
from codemate.retrieval.packing import cost, pack
from codemate.retrieval.passage import Passage
from codemate.retrieval.questions import subject_of, wants_flow, wants_mechanism, wants_overview
from codemate.retrieval.ranking.features import QueryFeatures
from codemate.retrieval.ranking.query import in_english, is_report, read_query
from codemate.retrieval.ranking.scoring import top
from codemate.retrieval.results import SearchResult
from codemate.retrieval.search import PassageReader, files_under
from codemate.runtime.resources import prompt

# A large window is no reason to fill it: every token sent is paid for and waited for.
_WHOLE_TOKENS = 24_000
_QUESTION_TOKENS = 4_800
_MOST_TOKENS = 12_000  # For a flow or a report.
_OUTLINE_TOKENS = 400
_MAIN_OUTLINE_TOKENS = 2_000  # When it is most of what the model has to go by.
_PAGE_TOKENS = 1_000
_PAGE_MATCH = 0.6  # Of the score of the best passage of source.
_BYTES_PER_TOKEN = 5  # Above any real text, so that it rules out no repository that would fit.
_BEHIND, _FAR_BEHIND = 3.5, 5.5  # In log-odds: 30 and 250 times less likely than the best.
_BEHIND_IN_REPORT = 7.0  # Its long text spreads the scores wider.
_FEWEST = 3
_SURE_RELEVANCE = 0.75
_OWN_SUBJECT_WORDS = 3
_CALLERS = 3
_LEADING_FILES = 5
_BESIDE_PATH = 6
_FRONT_PAGE = re.compile(
    r"readme(?:\.\w+)?|pyproject\.toml|package\.json|cargo\.toml|go\.mod|composer\.json", re.I
)


class ContextSelector:
    """The answer to one search: `found` for `question`, in the index as that search left it.

    `terms` were searched for too. Unless a model has judged `is_flow`, the question's words decide.
    """

    def __init__(
        self,
        index: Index,
        question: str,
        found: Sequence[SearchResult],
        under: str | None = None,
        terms: str = "",
        is_flow: bool | None = None,
    ) -> None:
        self._snapshot = index.latest
        self._files = files_under(self._snapshot, index.inside(under), question)
        self._reader = PassageReader(index.project.root, self._snapshot)
        self._found = [one.passage for one in found]
        self._question, self._terms = question, terms
        self.is_overview = wants_overview(question)
        self.is_flow = wants_flow(question) if is_flow is None else is_flow
        self._is_judged = is_flow is not None
        self._is_hit = any(one.is_clear for one in found[:1])
        self._is_sure_hit = self._is_hit and found[0].relevance >= _SURE_RELEVANCE

    @property
    def is_clear(self) -> bool:
        """Whether the question's own words found the answer. One fair hit does not give a flow."""
        return (self._is_sure_hit or self._names_code()) if self.is_flow else self._is_hit

    @property
    def stands_alone(self) -> bool:
        """Whether they did so surely that it cannot be leaning on an earlier question.

        A follow-up's few words, such as "and the error handling?", always match something.
        """
        is_full = len(read_query(self._question).words) >= _OWN_SUBJECT_WORDS
        return (self._is_sure_hit and is_full) or (self.is_clear and self._names_code())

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
        """The best that fit, each a whole definition where there is room."""
        if self.is_overview and self._files.any():
            introduction = [*self._introduction()][:most]
            return pack(self._reader, introduction, min(tokens, _QUESTION_TOKENS))
        return worth_sending(self._reader, self._question, self._found[:most], tokens)

    def page(self, sent: Sequence[Passage], tokens: int) -> list[Passage]:
        """A section of the docs that matches nearly as well as any code, if it fits beside `sent`.

        Ranking puts source first, though "how do I…" is often answered in the README.
        """
        query = in_english(read_query(f"{self._terms} {self._question}"))
        if self.is_overview or not sent or query.wanted or is_report(query.text):
            return []
        snapshot = self._snapshot
        scores = QueryFeatures(snapshot, query).chunk_scores * self._files[snapshot.chunk_files]
        floor = _PAGE_MATCH * (scores * (snapshot.chunk_roles == Role.SOURCE)).max()
        best = top(scores * (snapshot.chunk_roles == Role.DOCS) * (scores >= floor), 1)
        room = min(tokens - sum(map(cost, sent)), _PAGE_TOKENS)
        sections = filter(None, map(self._reader.chunk, best.tolist()))
        paths = {one.path for one in sent}
        return [one for one in sections if one.path not in paths and cost(one) <= room]

    def signatures(self, sent: Sequence[Passage], tokens: int) -> str:
        """Of the functions that the best of `sent` call, if they fit in `tokens` beside it."""
        callers = [] if self.is_overview else sent[:_CALLERS]
        lines = "\n".join(called_signatures(self._reader, self._files, callers, sent))
        text = prompt(__package__, "signatures", lines=lines) if lines else ""
        return text if count_tokens(text) + sum(map(cost, sent)) < tokens else ""

    def tour(self, tokens: int) -> Tour | None:
        """The path of calls that the question asks about, if it asks and there is one."""
        subject = f"{self._terms} {subject_of(self._question)}".strip()
        if not self._files.any():
            return None
        found = without_imports(self._reader, self._question, self._found)
        plan = partial(plan_tour, self._reader, self._files, subject, found)
        if self.is_flow:
            beside = [*self._introduction()] if self.is_overview else found
            return plan(min(tokens, _MOST_TOKENS), last=beside[:_FEWEST])
        is_for_source = not self.is_overview and not read_query(self._question).wanted
        is_mechanism = not self._is_judged and wants_mechanism(self._question)
        if self.is_clear and is_for_source and is_mechanism:
            return plan(min(tokens, _QUESTION_TOKENS), first=_of_best(found)[:_BESIDE_PATH])
        return None

    def outline(self, tokens: int) -> str:
        """It takes a small share of `tokens`, and more when there are no passages to go by."""
        if self.is_overview or not self._found:
            return self._outline([], min(tokens // 3, _MAIN_OUTLINE_TOKENS))
        return self._outline(self._found, min(tokens // 9, _OUTLINE_TOKENS))

    def vocabulary(self, tokens: int) -> str:
        """The repository's own words, for a model to choose search terms from."""
        return self._outline(self._found, min(tokens // 4, _MAIN_OUTLINE_TOKENS))

    def _outline(self, leading: Sequence[Passage], tokens: int) -> str:
        tokens -= count_tokens(prompt(__package__, "outline", lines=""))
        first = [passage.path for passage in leading]
        lines = outline(self._snapshot, self._files, first, tokens) if self._files.any() else ""
        return prompt(__package__, "outline", lines=lines) if lines else ""

    def _names_code(self) -> bool:
        """Whether the question names something that the project defines."""
        names = read_query(self._question).names
        terms = np.array([exact_term(name) for name in names if names[name] == 1], np.uint32)
        return bool(len(terms) and self._snapshot.frequencies("defines", terms).any())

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


def worth_sending(
    reader: PassageReader, question: str, ranked: Sequence[Passage], tokens: int
) -> list[Passage]:
    """The best passages, down to where their chance falls off or `tokens` run out."""
    ranked = without_imports(reader, question, ranked)
    if "\n" in question.strip() or is_report(question):
        return pack(reader, _close(ranked, _BEHIND_IN_REPORT), min(tokens, _MOST_TOKENS))
    # So small a budget would otherwise go to the first file alone.
    chosen = [*ranked[:_FEWEST], *_leaders(ranked), *_close(ranked, _BEHIND), *_of_best(ranked)]
    return pack(reader, list(dict.fromkeys(chosen)), min(tokens, _QUESTION_TOKENS))


def _close(ranked: Sequence[Passage], lag: float) -> Sequence[Passage]:
    return ranked[: max(sum(one.score > ranked[0].score - lag for one in ranked), _FEWEST)]


def _of_best(ranked: Sequence[Passage]) -> list[Passage]:
    """The likely passages of the best file. They complete an answer, as other files seldom do."""
    return [one for one in _close(ranked, _FAR_BEHIND) if one.path == ranked[0].path]


def _leaders(ranked: Sequence[Passage]) -> list[Passage]:
    """The best passage of each of the best files."""
    best: dict[str, Passage] = {}
    for passage in _close(ranked, _BEHIND):
        best.setdefault(passage.path, passage)
    return list(best.values())[:_LEADING_FILES]
