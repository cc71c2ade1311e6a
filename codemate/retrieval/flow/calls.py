"""Finds what a function calls. With no types to go by, each call has a chance, not a certainty."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from codemate.retrieval.chunking.languages import SymbolKind, suffix_of
from codemate.retrieval.chunking.roles import Role
from codemate.retrieval.chunking.terms import exact_term, split_words
from codemate.retrieval.flow import syntax
from codemate.retrieval.flow.syntax import Reference
from codemate.retrieval.search import PassageReader
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.tables import table

_SELF = frozenset({"self", "this", "cls", "Self", "super", "static"})
_ONE_LANGUAGE = {
    **dict.fromkeys(["ts", "tsx", "mts", "jsx", "mjs", "cjs"], "js"),
    **dict.fromkeys(["h", "cc", "cpp", "cxx", "hpp", "hh"], "c"),
    **dict.fromkeys(["kt", "scala"], "java"),
}
_MOST_NAMESAKES = 60
_LEAST_CHANCE = 0.02
_UNCALLED = 0.6  # A function that is only named is being passed on, or is a variable's namesake.


@dataclass(frozen=True)
class Routine:
    """A definition in the graph. Lines count from 1 and include `end`."""

    symbol: int
    kind: int = field(compare=False)
    file: int = field(compare=False)
    path: str = field(compare=False)
    name: str = field(compare=False)
    owner: str = field(compare=False)
    start: int = field(compare=False)
    end: int = field(compare=False)
    is_test: bool = field(compare=False)  # Rust keeps tests in the file that they test.

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name

    @property
    def runs_type(self) -> bool:
        """Whether it stands for its type, as `__call__` does."""
        return self.name in word_list("operator_names")


@dataclass(frozen=True)
class CallSite:
    """A line that runs `callee`, with the chance that this is the definition meant."""

    callee: Routine
    line: int
    chance: float
    name: str  # As written. Calls with the same line and name are alternatives.


class CallGraph:
    """The calls among the source files that the mask `files` allows, read as they are asked for."""

    def __init__(self, reader: PassageReader, files: Array) -> None:
        self.reader, self.snapshot = reader, reader.snapshot
        source = files & (self.snapshot.column("file.role") == Role.SOURCE)
        self.files = source if source.any() else files
        self.routine = cache(self._routine)
        self.calls = cache(self._calls)
        self.code = cache(self._code)
        self.overloads = cache(self._overloads)
        self.named = cache(self._definitions)
        self._lines_with = cache(lambda path, name: syntax.lines_with(self.code(path), name))
        self._types = cache(syntax.declared_types)
        self._named: dict[str, list[int]] = {}
        self._identifiers = cache(self._identifiers_of)

    def inside(self, outer: Routine) -> list[Routine]:
        """The functions that are defined within a type or a function."""
        snapshot, symbols = self.snapshot, self.snapshot.symbols_of(outer.file)
        later = np.arange(outer.symbol + 1, symbols.stop)
        is_function = snapshot.column("symbol.kind")[later] == SymbolKind.FUNCTION
        held = later[is_function & (snapshot.column("symbol.end")[later] <= outer.end)]
        return [self.routine(symbol) for symbol in held.tolist()]

    def own_code(self, routine: Routine) -> list[str]:
        """Its lines of code, with those of the functions inside it blanked."""
        code = self.code(routine.path)[routine.start - 1 : routine.end]
        for inner in self.inside(routine):
            span = slice(inner.start - routine.start, inner.end - routine.start + 1)
            code[span] = [""] * len(code[span])
        return code

    def calls_in(self, code: Sequence[str], first_line: int, caller: Routine) -> list[CallSite]:
        """In the order of their lines."""
        found = list(syntax.references(code, first_line, suffix_of(caller.path)))
        self._look_up(reference.name for reference in found)
        return [call for reference in found for call in self._calls_by(reference, caller)]

    def _calls_by(self, reference: Reference, caller: Routine) -> Iterable[CallSite]:
        """A variable that is called, such as `line_builder(page)`, holds the type of its name."""
        if self._named[reference.name]:
            return self._resolve(reference, caller)
        words = split_words(reference.name)
        if not reference.is_call or len(words) < 2:
            return ()
        kinds = self.named("".join(map(str.title, words)))
        runs = [one for kind in kinds for one in self.inside(kind) if one.runs_type]
        return [CallSite(one, reference.line, 1 / len(runs), reference.name) for one in runs]

    def _definitions(self, name: str) -> list[Routine]:
        """The definitions of `name`, which may follow its owner's. Overloads count as one."""
        self._look_up([name])
        found = (self.routine(symbol) for symbol in self._named[name][:_MOST_NAMESAKES])
        return list(dict.fromkeys(self.overloads(one)[0] for one in found if not one.is_test))

    def _calls(self, routine: Routine) -> list[CallSite]:
        calls = []
        for form in self.overloads(routine):
            code = self.own_code(form)
            heading = syntax.signature_length(code, routine.name) if len(code) > 1 else 0
            calls += self.calls_in(code[heading:], form.start + heading, form)
            inner = (self.overloads(one)[0] for one in self.inside(form))
            calls += [CallSite(one, one.start, _UNCALLED, one.name) for one in inner]
        return sorted(calls, key=lambda call: call.line)

    def _overloads(self, routine: Routine) -> list[Routine]:
        """The definitions of one kind that share its name, owner and file, the first first."""
        symbols, terms = self.snapshot.symbols_of(routine.file), self.snapshot.column("symbol.term")
        same = np.flatnonzero(terms[symbols.start : symbols.stop] == terms[routine.symbol])
        found = (self.routine(symbols[place]) for place in same)
        return [one for one in found if (one.owner, one.kind) == (routine.owner, routine.kind)]

    def _resolve(self, reference: Reference, caller: Routine) -> Iterable[CallSite]:
        language = _language(caller.path)
        namesakes = [one for one in self.named(reference.name) if _language(one.path) == language]
        itself = self.overloads(caller)[0]
        others = [one for one in namesakes if one != itself]
        odds = [self._odds(reference, caller, callee) for callee in others]
        total = sum(odds) + _odds_of_foreign(reference)
        for callee, own in zip(others, odds, strict=True):
            yield from self._run_by(callee, reference, own / total)

    def _run_by(self, callee: Routine, reference: Reference, chance: float) -> Iterable[CallSite]:
        if callee.kind == SymbolKind.TYPE:
            names = dict.fromkeys(
                [*word_list("constructors"), callee.name], 0.5 * reference.is_call
            )
            names |= dict.fromkeys(word_list("operator_names"), 0.8)
            runs = [(one, chance * names.get(one.name, 0)) for one in self.inside(callee)]
        elif callee.kind == SymbolKind.FUNCTION:
            runs = [(callee, chance if reference.is_call else chance * _UNCALLED)]
        else:  # A constant of several lines is often a table of handlers.
            runs = [(callee, chance * _UNCALLED)] if callee.end > callee.start + 1 else []
        return (
            CallSite(self.overloads(one)[0], reference.line, own, reference.name)
            for one, own in runs
            if own >= _LEAST_CHANCE
        )

    def _odds(self, reference: Reference, caller: Routine, callee: Routine) -> float:
        """How likely `callee` is meant, against 1 for a method of which nothing else is known."""
        is_short = callee.end <= callee.start + 1
        if callee.kind == SymbolKind.VALUE and (is_short or (reference.is_call and callee.owner)):
            return 0.0  # A declaration, whose implementations are the ones to follow.
        is_near = callee.file == caller.file
        is_own = bool(callee.owner) and callee.owner == caller.owner
        place = callee.path.rpartition(".")[0].split("/")[-2:]
        odds = 3.0 if is_near else 1.5 if _folder(callee.path) == _folder(caller.path) else 1.0
        if not is_near and exact_term(callee.owner or place[-1]) in self._identifiers(caller.file):
            odds *= 2.5
        if reference.receiver is None:
            is_reachable = is_own or not callee.owner or (is_near and reference.is_call)
            is_plain = not reference.is_call and len(split_words(callee.name)) < 2
            if is_plain and callee.kind != SymbolKind.TYPE:
                return 0.0
            return odds * (20 if is_own and is_near else 3 if is_reachable else 0.1)
        if reference.receiver in _SELF:
            return odds * (30 if is_own else 1 if callee.owner else 0.05)
        receiver = _words(reference.receiver)
        is_typed = receiver and receiver == _words(callee.owner)
        if is_typed or self._is_declared(caller.path, reference.receiver, callee.owner):
            return odds * 40
        if receiver & _words(f"{callee.owner} {place[-1] if callee.owner else ' '.join(place)}"):
            return odds * 8
        if not reference.is_call and len(split_words(callee.name)) < 2:
            return 0.0
        return odds * (1 if callee.owner else 0.2)

    def _is_declared(self, path: str, variable: str, type_name: str) -> bool:
        text = self._lines_with(path, variable) if variable and type_name else ""
        return bool(text) and type_name in text and type_name in self._types(text, variable)

    def _look_up(self, names: Iterable[str]) -> None:
        if new := [name for name in dict.fromkeys(names) if name not in self._named]:
            found = self.snapshot.find("defines", np.fromiter(map(exact_term, new), np.uint32))
            found = found.where(self.files[self.snapshot.symbol_files[found.documents]])
            self._named |= {name: [] for name in new}
            for asked, symbol in zip(found.asked.tolist(), found.documents.tolist(), strict=True):
                self._named[new[asked]].append(symbol)

    def _routine(self, symbol: int) -> Routine:
        snapshot, file = self.snapshot, int(self.snapshot.symbol_files[symbol])
        kind, start, end = (
            int(snapshot.column(f"symbol.{n}")[symbol]) for n in ("kind", "start", "end")
        )
        owners = snapshot.full_name(symbol).split(".")[:-1]
        owner, is_test = "".join(owners[-1:]), "tests" in owners
        name = snapshot.string("symbol.name", symbol)
        return Routine(symbol, kind, file, snapshot.paths[file], name, owner, start, end, is_test)

    def _code(self, path: str) -> list[str]:
        return syntax.code_lines(self.reader.lines(path), suffix_of(path))

    def _identifiers_of(self, file: int) -> frozenset[int]:
        uses = (self.snapshot.uses(chunk).tolist() for chunk in self.snapshot.chunks_of(file))
        return frozenset().union(*uses)


@cache
def word_list(name: str) -> frozenset[str]:
    return frozenset(table("flow")[name].split())


def _odds_of_foreign(reference: Reference) -> float:
    """That the name is a library's or a variable's, though the project defines it too."""
    if reference.name in word_list("builtin_methods"):
        return 25.0
    return 0.2 if len(split_words(reference.name)) > 1 else 1.0


@cache
def _words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in split_words(name) if len(word) > 1)


def _language(path: str) -> str:
    return _ONE_LANGUAGE.get(suffix_of(path), suffix_of(path))


def _folder(path: str) -> str:
    return path.rpartition("/")[0]
