"""Builds a segment: the chunks, symbols and postings of some files, written once and never changed.

A segment's tables are its files, their chunks and their symbols. A column is the array
`TABLE.NAME`, and each field of postings has the rows of one table as its documents.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from codemate.retrieval.chunking.chunks import Layout, chunk_file
from codemate.retrieval.chunking.filters import Skip, skip_by_text
from codemate.retrieval.chunking.languages import SymbolKind
from codemate.retrieval.chunking.roles import Role, is_code, role_of
from codemate.retrieval.chunking.source import (
    chunk_key,
    chunk_text,
    content_key,
    read_content,
    text_of,
)
from codemate.retrieval.chunking.terms import exact_term
from codemate.retrieval.store.arrays import Array, pack_strings, save_arrays
from codemate.retrieval.store.corpus import Corpus
from codemate.retrieval.store.postings import Occurrences, invert

# The fields of postings, each with the table whose rows are its documents.
FIELDS = {
    "words": "chunk",  # Stemmed words, and whole identifiers of several words.
    "pairs": "chunk",  # Neighbouring words.
    "names": "symbol",  # The words of a definition's name.
    "defines": "symbol",  # Its exact name, alone and after its owner's.
    "mentions": "file",  # The exact identifiers that code uses.
    "paths": "file",  # The words of its path.
}
_NUMBERS = {
    "file.key": np.int64,
    "file.bytes": np.int32,
    "file.role": np.uint8,
    "file.chunks": np.int32,
    "file.symbols": np.int32,
    "chunk.key": np.int64,
    "chunk.start": np.int32,
    "chunk.end": np.int32,
    "symbol.kind": np.uint8,
    "symbol.start": np.int32,
    "symbol.end": np.int32,
    "symbol.chunk": np.int32,
    "symbol.term": np.uint32,
}
_STRINGS = ("file.path", "chunk.symbol", "symbol.name")

ParseResult = int | str  # A file's content key, or the reason that it was skipped.


def build_segment(root: Path, paths: Iterable[str], target: Path) -> dict[str, ParseResult]:
    """Index `paths` into the file `target`. Each is parsed before the next is taken."""
    builder = _Builder()
    outcomes: dict[str, ParseResult] = {}
    for path in paths:
        content = read_content(root, path)
        outcomes[path] = content if isinstance(content, Skip) else builder.add(path, content)
    save_arrays(target, builder.arrays())
    return outcomes


class _Builder:
    """Gathers parsed files into the arrays of one segment."""

    def __init__(self) -> None:
        self._columns: dict[str, list[Any]] = defaultdict(list)
        self._texts = Corpus()

    def add(self, path: str, content: bytes) -> ParseResult:
        text = text_of(content)
        if text is None:
            return Skip.BINARY
        if reason := skip_by_text(path, text):
            return reason
        layout = chunk_file(path, text)
        if not layout.chunks:
            return Skip.EMPTY
        key = content_key(path, content)
        self._add_chunks(path, layout)
        self._add_symbols(layout)
        self._extend(
            "file",
            path=[path],
            key=[key],
            bytes=[sum(map(len, layout.lines)) + len(layout.lines)],
            role=[role_of(path)],
            chunks=[len(layout.chunks)],
            symbols=[len(layout.definitions)],
        )
        return key

    def arrays(self) -> dict[str, Array]:
        columns, texts = self._columns, self._texts
        arrays = {name: np.array(columns[name], kind) for name, kind in _NUMBERS.items()}
        arrays |= {name: pack_strings(columns[name]) for name in _STRINGS}
        paths = columns["file.path"]
        files = np.repeat(np.arange(len(paths), dtype=np.uint32), arrays["file.chunks"])
        uses = texts.identifiers(np.array([*map(is_code, paths)], bool)[files])
        arrays["use.term"] = uses.terms
        arrays["chunk.uses"] = np.bincount(uses.documents, minlength=len(files)).astype(np.int32)
        fields = {
            "words": texts.terms(),
            "pairs": texts.pairs(arrays["file.role"][files] != Role.DATA),
            "names": Corpus(columns["symbol.name"]).terms(),
            "defines": self._defines(arrays["symbol.kind"], arrays["symbol.term"]),
            "mentions": Occurrences(uses.terms, files[uses.documents]),
            "paths": Corpus(paths).terms(),
        }
        sizes = {"file": len(paths), "chunk": len(files), "symbol": len(arrays["symbol.kind"])}
        for field, found in fields.items():
            arrays |= invert(field, found, sizes[FIELDS[field]])
        return arrays

    def _add_chunks(self, path: str, layout: Layout) -> None:
        keys = []
        for start, end, symbol in layout.chunks:
            text = chunk_text(layout.lines, start, end)
            self._texts.add(f"{symbol} {text}")
            keys.append(chunk_key(path, symbol, text))
        starts, ends, symbols = zip(*layout.chunks, strict=True)
        self._extend("chunk", key=keys, start=starts, end=ends, symbol=symbols)

    def _add_symbols(self, layout: Layout) -> None:
        if not layout.definitions:
            return
        chunk_starts = [chunk.start_line for chunk in layout.chunks]
        names, kinds, starts, ends, owners = zip(*layout.definitions, strict=True)
        chunks = [max(bisect_right(chunk_starts, start) - 1, 0) for start in starts]
        self._extend("symbol", name=names, kind=kinds, start=starts, end=ends, owner=owners)
        self._extend("symbol", chunk=chunks, term=map(exact_term, names))

    def _defines(self, kinds: Array, terms: Array) -> Occurrences:
        names, owners = self._columns["symbol.name"], self._columns["symbol.owner"]
        rows = np.flatnonzero(~np.isin(kinds, (SymbolKind.SCOPE, SymbolKind.HEADING)))
        owned = [row for row in rows.tolist() if owners[row]]
        dotted = [exact_term(f"{owners[row].rpartition('.')[2]}.{names[row]}") for row in owned]
        return Occurrences(
            np.append(terms[rows], np.array(dotted, np.uint32)),
            np.append(rows, owned).astype(np.uint32),
        )

    def _extend(self, table: str, /, **columns: Iterable[object]) -> None:
        for name, values in columns.items():
            self._columns[f"{table}.{name}"] += values
