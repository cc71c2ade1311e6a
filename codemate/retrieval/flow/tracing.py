"""Chooses the functions that a question about flow runs through, and puts them in order.

Every function gets a relevance to the question's subject. An entry point is one from which much
relevance can be reached, and the steps are what lies on the way.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from codemate.retrieval.chunking.languages import SymbolKind
from codemate.retrieval.chunking.terms import exact_term, split_words, term
from codemate.retrieval.flow.calls import CallGraph, CallSite, Routine, word_list
from codemate.retrieval.outline import importance
from codemate.retrieval.passage import Passage
from codemate.retrieval.ranking.features import QueryFeatures
from codemate.retrieval.ranking.scoring import relative, top
from codemate.retrieval.search import PassageReader
from codemate.retrieval.store.arrays import Array

_CANDIDATES = 100  # For entry points.
_ENTRIES = 8
_NAMESAKES = 3
_UNNAMED_SHARE = 0.4  # Of the weight of an entry point that the question names.
_LEAST_REACH = 0.05
_MOST_REACHED = 80
_ASIDE_SHARE = 0.4
_CALLER_SHARE = 0.8
_STEPS_PER_FILE = 10  # The next counts for half.
_FULL_LINES = 15  # Of code. A shorter function counts for less.
_SURE_EDGE = 0.4
_AS_SURE = 0.9  # Of the strongest call to a function.
_LEADING_REACH = 0.2
_FAIR_MATCH = 0.3  # Of the best function's.
_OTHER_CHOICE = 0.1  # What a branch keeps that is not the default.
_CHOOSES = re.compile(r"\breturn\b|=")
# As Python's packaging names the function behind a command: `tool = "package.module:function"`.
_SCRIPT = re.compile(r"""= *["']?[\w.]+:(\w+)""")
_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")


@dataclass(frozen=True)
class Step:
    """A function on the path, `depth` calls below an entry point."""

    routine: Routine
    depth: int


class Tracer:
    """The path for one question. `features` are those of its subject, and `found` its passages.

    Given the file `through`, every entry point leads into it.
    """

    def __init__(
        self, graph: CallGraph, features: QueryFeatures, found: Sequence[Passage], through: str = ""
    ) -> None:
        self._graph, self._features, self._snapshot = graph, features, graph.snapshot
        self._asked = set(map(term, features.query.words))
        self._scripts = _scripts(graph.reader)
        is_function = self._snapshot.column("symbol.kind") == SymbolKind.FUNCTION
        self._allowed = graph.files[self._snapshot.symbol_files] & is_function
        self._name_matches, self._line_matches = self._matches()
        self._symbol_relevances = self._relevances(found)
        self._relevance = cache(self._relevance_of)
        self._size = cache(self._size_of)
        self._reach = cache(self._reach_from)
        self._edges = cache(self._edges_from)
        self._named = self._named_functions()
        self._entries = self._choose_entries(through)

    def ranked(self, least: float) -> list[Routine]:
        """The functions that may be steps, the surest first, down to the share `least` of that."""
        scores: dict[Routine, float] = defaultdict(float)
        for entry, weight in self._entries.items():
            for routine, score in self._scores_below(entry).items():
                scores[routine] = max(scores[routine], weight * score)
        # A path crosses files, so one file's many helpers must not fill it.
        taken: Counter[int] = Counter()
        for routine in sorted(scores, key=scores.__getitem__, reverse=True):
            scores[routine] /= 1 + taken[routine.file] / _STEPS_PER_FILE
            taken[routine.file] += 1
        floor = least * max(scores.values(), default=0)
        return sorted((one for one in scores if scores[one] > floor), key=lambda one: -scores[one])

    def in_order(self, chosen: Sequence[Routine]) -> list[Step]:
        """Each entry point, then depth first what it calls, as the code runs."""
        waiting = set(chosen)
        # A type goes under a caller that runs it, rather than one that only hands it on.
        floors: dict[Routine, float] = defaultdict(lambda: _SURE_EDGE)
        for callee, edge in (item for one in chosen for item in self._edges(one).items()):
            if callee.runs_type:
                floors[callee] = max(floors[callee], _AS_SURE * edge)
        callees = {
            routine: [one for one, edge in self._edges(routine).items() if edge > floors[one]]
            for routine in chosen
        }

        def visit(routine: Routine, depth: int) -> Iterator[Step]:
            waiting.remove(routine)
            yield Step(routine, depth)
            for callee in callees[routine]:
                if callee in waiting:
                    yield from visit(callee, depth + 1)

        called = {callee for own in callees.values() for callee in own}
        starts = [*(one for one in self._entries if one in waiting), *chosen]
        starts.sort(key=lambda one: one in called and self._entries.get(one, 0) < 1)
        if not self._named:  # The reader starts where users do, if that leads to the rest.
            doors = [one for one in starts if one.name in self._scripts]
            starts[:0] = [one for one in doors if starts[0] in self._reach(one)][:1]
        return [step for start in starts if start in waiting for step in visit(start, 0)]

    def _scores_below(self, entry: Routine) -> dict[Routine, float]:
        """From the far end back, since a function that only hands on is the way to later steps."""
        scores: dict[Routine, float] = {}
        for routine, reach in reversed(self._reach(entry).items()):
            own = reach * self._substance(routine) * (0.5 + self._relevance(routine))
            onward = (scores.get(one, 0) * edge for one, edge in self._edges(routine).items())
            scores[routine] = max(own, _CALLER_SHARE * max(onward, default=0))
        return scores

    def _matches(self) -> tuple[Array, Array]:
        """How well each function's name and its lines match the subject, from 0 to 1."""
        features, allowed = self._features, self._allowed
        names = features.symbol_words.total(features.title_weights)
        lines = features.chunk_title_scores[self._snapshot.symbol_chunks]
        return relative(names * allowed), relative(lines * allowed)

    def _relevances(self, found: Sequence[Passage]) -> Array:
        """From 0 to 1 for each symbol: by its name, its lines and its file."""
        snapshot, allowed = self._snapshot, self._allowed
        names, lines = self._name_matches, self._line_matches
        files = relative(importance(snapshot, self._graph.files)) ** 4
        paths = dict.fromkeys(one.path for one in found if one.path in snapshot.numbers)
        for place, path in enumerate(paths):
            files[snapshot.numbers[path]] += 1 / (1 + place / 2)
        entry_names = [exact_term(name) for name in word_list("entry_names")]
        is_entry = np.isin(snapshot.column("symbol.term"), entry_names)
        is_script = np.isin(snapshot.column("symbol.term"), [*map(exact_term, self._scripts)])
        verbs = np.array([term(word) for word in word_list("driving_words")], np.uint32)
        drives = np.bincount(snapshot.find("names", verbs).documents, minlength=len(allowed)) > 0
        words = 0.1 + 0.3 * names + 0.5 * lines + 0.15 * is_entry + 0.25 * (drives | is_script)
        return relative(words * (0.3 + files[snapshot.symbol_files]) * allowed)

    def _relevance_of(self, routine: Routine) -> float:
        forms = self._graph.overloads(routine)
        return float(max(self._symbol_relevances[form.symbol] for form in forms))

    def _size_of(self, routine: Routine) -> float:
        """Up to 1, by the lines of code in its longest overload."""
        forms = map(self._graph.own_code, self._graph.overloads(routine))
        return min(max(sum(bool(line.strip()) for line in code) for code in forms) / _FULL_LINES, 1)

    def _choose_entries(self, through: str) -> dict[Routine, float]:
        """Those that the question names, then each that adds most to what is reached already."""
        graph, entries = self._graph, dict.fromkeys(self._named, 1.0)
        scale = _UNNAMED_SHARE if entries else 1.0
        best = (graph.routine(int(one)) for one in top(self._symbol_relevances, _CANDIDATES))
        candidates = [*dict.fromkeys(graph.overloads(one)[0] for one in best if not one.is_test)]
        main = [one for one in candidates if not (self._is_sibling(one) or self._serves_tests(one))]
        candidates = main or candidates
        if through:
            candidates = [one for one in candidates if self._leads_into(one, through)]
        if entries:
            candidates = [one for one in candidates if self._bears_on_named(one)]
        reached: dict[Routine, float] = defaultdict(float)
        first_gain, added = 0.0, list(entries)
        while len(entries) < _ENTRIES and candidates:
            for routine, reach in (item for one in added for item in self._reach(one).items()):
                reached[routine] = max(reached[routine], reach)
            if len(entries) == 1 and first_gain:
                candidates = [one for one in candidates if not self._is_other_door(one, added[0])]
            gains = [self._gain(candidate, reached) for candidate in candidates] or [0.0]
            first_gain = first_gain or max(gains)
            if not max(gains):
                break
            added = [candidates.pop(int(np.argmax(gains)))]
            entries.setdefault(added[0], scale * (max(gains) / first_gain) ** 0.5)
        return entries

    def _leads_into(self, entry: Routine, path: str) -> bool:
        reached = self._reach(entry).items()
        return any(one.path == path and reach > _SURE_EDGE for one, reach in reached)

    def _is_sibling(self, candidate: Routine) -> bool:
        """Whether it is for another case: `CsvReader`, where `PdfReader` is meant or is usual."""
        *case, kind = split_words(candidate.owner) or [""]
        asked = self._features.query.words
        if not case or not self._asked.isdisjoint(map(term, case)):
            return False
        others = self._graph.named(candidate.name) if candidate.runs_type else []
        alike = [one for one in others if split_words(one.owner)[1:][-1:] == [kind]]
        if max(alike, key=self._odds_as_choice, default=candidate).owner != candidate.owner:
            return True
        forms = (form for word in asked for form in (word.title(), word.upper()))
        return any(self._graph.named(form + kind.title()) for form in forms)

    def _serves_tests(self, candidate: Routine) -> bool:
        """A library's test client runs the whole path too, but users do not come in by it."""
        test = term("test")
        return test not in self._asked and test in map(term, split_words(candidate.path))

    def _is_other_door(self, candidate: Routine, entry: Routine) -> bool:
        """Whether it is only another way into the heart of the path from `entry`."""
        path, own = self._reach(entry), self._reach(candidate)
        covered = {term(word) for one in path for word in split_words(one.full_name)}
        added = self._asked.intersection(map(term, split_words(candidate.name))) - covered
        if candidate in path or entry in own or added:
            return False
        below = (one for one in path if one != entry and path[one] > _SURE_EDGE)
        heart = max(below, key=lambda one: path[one] * self._relevance(one), default=None)
        return heart is not None and own.get(heart, 0) > _SURE_EDGE

    def _bears_on_named(self, candidate: Routine) -> bool:
        """Whether it matches the question, or leads to a function that the question names."""
        symbol, reach = candidate.symbol, self._reach(candidate)
        is_matched = max(self._name_matches[symbol], self._line_matches[symbol]) >= _FAIR_MATCH
        return bool(is_matched) or any(reach.get(one, 0) > _LEADING_REACH for one in self._named)

    def _gain(self, entry: Routine, reached: Mapping[Routine, float]) -> float:
        gain = sum(
            max(reach - reached.get(one, 0), 0) * self._relevance(one) ** 2 * self._size(one)
            for one, reach in self._reach(entry).items()
        )
        return gain * math.sqrt(1.0 if entry.name in self._scripts else self._relevance(entry))

    def _named_functions(self) -> list[Routine]:
        """The functions that the question names, by their owner too if it says which."""
        graph, names = self._graph, self._features.query.names
        sure = [name for name, certainty in names.items() if certainty == 1]
        dotted = {name: found for name in sure if "." in name and (found := graph.named(name))}
        parts = {part for name in dotted for part in name.split(".")}
        bare = [name for name in sure if "." not in name and name not in parts]
        named = []
        for found in [*dotted.values(), *map(graph.named, bare)]:
            functions = [one for one in found if one.kind == SymbolKind.FUNCTION]
            for kind in (one for one in found if one.kind == SymbolKind.TYPE):
                functions += [
                    one for one in graph.inside(kind) if one.name in word_list("entry_names")
                ]
            # A name with no type in front is more often a function's than a method's.
            functions.sort(key=lambda one: self._relevance(one) / (3 if one.owner else 1))
            named += functions[::-1][:_NAMESAKES]
        return named

    def _reach_from(self, entry: Routine) -> dict[Routine, float]:
        """For each function below `entry`, the strength of the strongest chain of calls to it."""
        reached: dict[Routine, float] = {}
        queue = [(-1.0, entry.symbol)]
        while queue and len(reached) < _MOST_REACHED:
            strength, symbol = heapq.heappop(queue)
            if (routine := self._graph.routine(symbol)) not in reached:
                reached[routine] = -strength
                for callee, edge in self._edges(routine).items():
                    if -strength * edge >= _LEAST_REACH and callee not in reached:
                        heapq.heappush(queue, (strength * edge, callee.symbol))
        return reached

    def _edges_from(self, routine: Routine) -> dict[Routine, float]:
        """What each callee keeps of the caller's reach."""
        sites: dict[tuple[object, ...], list[CallSite]] = defaultdict(list)
        for call in self._graph.calls(routine):
            # The rows of a table of handlers share its reach, as implementations do.
            is_table = routine.kind == SymbolKind.VALUE
            sites[() if is_table else (call.line, call.name, call.callee.name)].append(call)
        edges: dict[Routine, float] = {}
        for calls in sites.values():
            # Of an interface's implementations, the question is about the relevant ones.
            leanings = [call.chance * (0.02 + self._relevance(call.callee)) for call in calls]
            scale = min(sum(call.chance for call in calls), 1) / sum(leanings)
            named = {call.callee for call in calls}.intersection(self._named)
            for call, leaning in zip(calls, leanings, strict=True):
                decay = 0.97 if len(sites) == 1 else self._decay(call.callee)
                if named and call.callee not in named:
                    decay *= _OTHER_CHOICE
                edges[call.callee] = max(
                    edges.get(call.callee, 0), (leaning * scale) ** 0.5 * decay
                )
        for callee in self._other_choices(routine):
            edges[callee] *= _OTHER_CHOICE
        return edges

    def _other_choices(self, routine: Routine) -> set[Routine]:
        """Where branches differ only in the type that they choose, all but the likeliest."""
        code, choices = self._graph.code(routine.path), defaultdict(list)
        for call in self._graph.calls(routine):
            line = "".join(code[call.line - 1 : call.line]).strip()
            if call.name == call.callee.owner and _CHOOSES.search(line):
                choices[line.replace(call.name, ""), call.callee.name].append(call.callee)
        odds = self._odds_as_choice
        return {one for own in choices.values() for one in set(own) - {max(own, key=odds)}}

    def _odds_as_choice(self, method: Routine) -> tuple[int, int]:
        """The likeliest type is the one which the question is about, or which most files use."""
        named = len(self._asked.intersection(map(term, split_words(method.owner))))
        return named, self._users(method.owner)

    def _users(self, name: str) -> int:
        terms = np.array([exact_term(name)], np.uint32)
        return int(self._snapshot.frequencies("mentions", terms)[0])

    def _decay(self, callee: Routine) -> float:
        """A path goes on through what is relevant, and seldom through the handling of errors."""
        unasked = word_list("aside_words").difference(self._features.query.words)
        is_aside = not unasked.isdisjoint(split_words(callee.name))
        decay = 0.75 + 0.2 * math.sqrt(self._relevance(callee))
        return decay * _ASIDE_SHARE if is_aside else decay

    def _substance(self, routine: Routine) -> float:
        """None for a setting; little for an accessor, a leaf, or a helper that everything uses."""
        if routine in self._entries or routine.runs_type:
            return 1.0
        is_table = routine.name.isupper() or bool(self._edges(routine))
        if routine.kind == SymbolKind.VALUE and not is_table:
            return 0.0
        name = np.array([exact_term(routine.name)], np.uint32)
        users = self._users(routine.name)
        definers = max(int(self._snapshot.frequencies("defines", name)[0]), 1)
        onward = 0.7 + 0.2 * math.log1p(sum(self._edges(routine).values()))
        return (0.45 + 0.55 * self._size(routine)) * onward / (1 + math.log1p(users / definers) / 5)


def _scripts(reader: PassageReader) -> set[str]:
    """The functions behind the commands that the project installs."""
    texts = ("\n".join(reader.lines(one)) for one in _MANIFESTS if one in reader.snapshot.numbers)
    return {name for text in texts for name in _SCRIPT.findall(text)}
