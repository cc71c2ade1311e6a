"""Says which lines must go with a passage for it to be read: its definition and its class."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from codemate.retrieval.chunking.languages import SymbolKind, suffix_of
from codemate.retrieval.chunking.roles import is_code
from codemate.retrieval.flow.calls import word_list
from codemate.retrieval.flow.syntax import code_lines, signature_length
from codemate.retrieval.passage import Passage
from codemate.retrieval.questions import wants_imports
from codemate.retrieval.search import PassageReader
from codemate.retrieval.tables import table

_LEAST_OPENING_LINES = 3
_LONGEST_TYPE = 80
_MOST_ATTRIBUTE_LINES = 50
_LONGEST_COMMENT = 30  # Lines in a row. The rest of a longer one is examples, as a rule.
_KEPT_OF_COMMENT = 12


def without_imports(
    reader: PassageReader, question: str, ranked: Sequence[Passage]
) -> list[Passage]:
    """`ranked` without imports and licences, unless the question is about them.

    A file that was found by them alone shows its main definition instead.
    """
    if wants_imports(question):
        return list(ranked)
    kept: list[Passage] = []
    for passage in (one for one in ranked if one.path in reader.snapshot.numbers):  # Or deleted.
        own = _past_imports(reader, passage) if is_code(passage.path) else passage
        if own is None and all(one.path != passage.path or one is passage for one in ranked):
            own = _main_definition(reader, passage) or (None if kept else passage)
        kept += [own] if own else []
    return kept


def _past_imports(reader: PassageReader, passage: Passage) -> Passage | None:
    """None when little else is left."""
    snapshot = reader.snapshot
    first = snapshot.chunks_of(snapshot.numbers[passage.path])[0]
    if passage.symbol and passage.start_line > snapshot.column("chunk.start")[first]:
        return passage
    pattern = re.compile(table("words")["boilerplate"], re.VERBOSE | re.MULTILINE)
    text, count = pattern.subn(lambda found: "\n" * found[0].count("\n"), passage.text)
    lines = enumerate(text.split("\n"), passage.start_line)
    filled = [number for number, line in lines if line.strip()]
    if len(filled) < (1 if passage.symbol else _LEAST_OPENING_LINES):
        return None if count else passage
    return passage.keeping(filled) if count else passage


def _main_definition(reader: PassageReader, opening: Passage) -> Passage | None:
    """The start of the longest."""
    snapshot = reader.snapshot
    starts, ends = snapshot.column("symbol.start"), snapshot.column("symbol.end")
    symbols = snapshot.symbols_of(snapshot.numbers[opening.path])
    main = max(symbols, key=lambda symbol: ends[symbol] - starts[symbol], default=None)
    found = None if main is None else reader.chunk(snapshot.symbol_chunks[main])
    return found and replace(found, score=opening.score)


class Extents:
    """Line numbers, for passages of one snapshot."""

    def __init__(self, reader: PassageReader) -> None:
        self._reader, self._snapshot = reader, reader.snapshot
        self._code = cache(lambda path: code_lines(reader.lines(path), suffix_of(path)))

    def whole(self, passage: Passage) -> list[int]:
        """Its lines and those of its function, or of the short type that it opens."""
        lines = set(passage.line_numbers).union(*self._functions(passage))
        for span in self._spans(passage.path, passage.symbol, SymbolKind.TYPE):
            if len(span) <= _LONGEST_TYPE and not lines.isdisjoint(span):
                lines.update(span)
        return self._without_long_comments(passage, lines)

    def part(self, passage: Passage) -> list[int]:
        """Its own lines, under the signature of its function."""
        name = passage.symbol.rpartition(".")[2]
        headings = (self._heading(passage.path, span, name) for span in self._functions(passage))
        return self._without_long_comments(passage, set(passage.line_numbers).union(*headings))

    def type_views(self, passage: Passage) -> list[list[int]]:
        """If it opens a type: all of that, and for want of room the signatures of its methods."""
        for span in self._spans(passage.path, passage.symbol, SymbolKind.TYPE):
            if span.start in passage.line_numbers:
                methods = self._spans(passage.path, None, SymbolKind.FUNCTION)
                headings = (self._heading(passage.path, one) for one in methods if one[0] in span)
                own = set(passage.line_numbers)
                views = own.union(span), own.union(*headings)
                return [self._without_long_comments(passage, view) for view in views]
        return []

    def main_method(self, passage: Passage) -> Passage | None:
        """What runs when its type is used, such as `__call__`, if it is about a type with one."""
        for span in self._spans(passage.path, passage.symbol, SymbolKind.TYPE):
            for symbol in self._snapshot.symbols_of(self._snapshot.numbers[passage.path]):
                name = self._snapshot.string("symbol.name", symbol)
                if name in word_list("operator_names") and self._span(symbol).start in span:
                    method = self._reader.definition(symbol)
                    return method and replace(method, score=passage.score)
        return None

    def attributes(self, passage: Passage) -> list[int]:
        """The code of its type, or of the type that it is a member of, down to the first method."""
        path, owner = passage.path, passage.symbol.rpartition(".")[0]
        spans = self._spans(path, passage.symbol, SymbolKind.TYPE)
        if not (spans := spans or self._spans(path, owner, SymbolKind.TYPE)):
            return []
        span = min(spans, key=lambda span: abs(span.start - passage.start_line))
        members = self._spans(path, None, SymbolKind.FUNCTION, SymbolKind.TYPE)
        # What stands between methods is modifiers and brackets far more often than attributes.
        end = min([span.stop, *(one.start for one in members if one.start > span.start)])
        lines = enumerate(self._code(path)[span.start - 1 : end - 1], span.start)
        kept = [number for number, line in lines if line.strip()[:1] not in ("", "@")]
        return kept[:_MOST_ATTRIBUTE_LINES]

    def _functions(self, passage: Passage) -> list[range]:
        if (file := self._snapshot.numbers.get(passage.path)) is None:
            return []  # Deleted since it was found.
        edges = passage.start_line, passage.end_line
        symbols = {self._snapshot.function_at(file, line) for line in edges}
        return [self._span(symbol) for symbol in symbols if symbol is not None]

    def _spans(self, path: str, name: str | None, *kinds: SymbolKind) -> list[range]:
        """Of the file's definitions of `kinds`: all, or those named as `name` ends."""
        snapshot = self._snapshot
        if name == "" or path not in snapshot.numbers:
            return []
        symbols = np.array(snapshot.symbols_of(snapshot.numbers[path]), int)
        return [
            self._span(symbol)
            for symbol in symbols[np.isin(snapshot.column("symbol.kind")[symbols], kinds)].tolist()
            if name is None or snapshot.string("symbol.name", symbol) == name.rpartition(".")[2]
        ]

    def _span(self, symbol: int) -> range:
        start, end = (self._snapshot.column(f"symbol.{edge}")[symbol] for edge in ("start", "end"))
        return range(int(start), int(end) + 1)

    def _heading(self, path: str, span: range, name: str = "") -> range:
        code = self._code(path)[span.start - 1 : span.stop - 1]
        return span[: signature_length(code, name)]

    def _without_long_comments(self, passage: Passage, lines: set[int]) -> list[int]:
        """A comment that was found stays whole: it may be the answer."""
        code, found = self._code(passage.path), set(passage.line_numbers)
        comment: list[int] = []
        for line in [*sorted(lines), 0]:
            if 0 < line <= len(code) and not code[line - 1].strip():
                comment.append(line)
                continue
            if len(comment) > _LONGEST_COMMENT:
                lines -= set(comment[_KEPT_OF_COMMENT:-1]) - found
            comment = []
        return sorted(lines)
