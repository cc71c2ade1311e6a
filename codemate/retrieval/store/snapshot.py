"""The index at one moment: the segments that a manifest names, read as one."""

from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np

from codemate.retrieval.chunking.languages import SymbolKind
from codemate.retrieval.chunking.terms import Terms, exact_term
from codemate.retrieval.copies import find_copies
from codemate.retrieval.store.arrays import Array, Strings, load_arrays
from codemate.retrieval.store.manifest import Manifest
from codemate.retrieval.store.postings import Matches, Postings, spread_out
from codemate.retrieval.store.segment import FIELDS


class Segment:
    """One loaded file of the index. Snapshots share the parts that they have in common."""

    def __init__(self, path: Path) -> None:
        self.arrays, _ = load_arrays(path)
        self._strings: dict[str, Strings] = {}

    def strings(self, name: str) -> Strings:
        if name not in self._strings:
            self._strings[name] = Strings(self.arrays[name])
        return self._strings[name]

    @cached_property
    def paths(self) -> list[str]:
        return self.strings("file.path").all()

    @cached_property
    def path_terms(self) -> Terms:
        return np.fromiter(map(exact_term, self.paths), np.uint32, len(self.paths))

    @cached_property
    def folded_names(self) -> bytes:
        return self.arrays["symbol.name"].tobytes().lower()


class Snapshot:
    """The index at one moment.

    Files, chunks and symbols are numbered across segments. Nothing here ever changes. Segments also
    hold what files contained earlier, ready for a return to that branch. `live` tells the rows that
    are on disk now from those.
    """

    def __init__(self, folder: Path, manifest: Manifest, loaded: Mapping[str, Segment]) -> None:
        self.manifest = manifest
        self.parts = {name: loaded.get(name) or Segment(folder / name) for name in manifest.files}
        self.segments = [self.parts[name] for name in manifest.segments]
        self.history = self.parts.get(manifest.history)
        self.paths = [path for segment in self.segments for path in segment.paths]
        self._columns: dict[str, Array] = {}
        self._firsts = {
            table: [0, *accumulate(len(part.arrays[column]) for part in self.segments)]
            for table, column in (
                ("file", "file.key"),
                ("chunk", "chunk.key"),
                ("symbol", "symbol.kind"),
                ("use", "use.term"),
            )
        }

    def column(self, name: str) -> Array:
        """One array of every segment, end to end."""
        if name not in self._columns:
            arrays = [segment.arrays[name] for segment in self.segments]
            self._columns[name] = np.concatenate(arrays) if arrays else np.zeros(0, np.int32)
        return self._columns[name]

    def lengths(self, field: str) -> Array:
        """The number of terms in each document, or zero for one that is not live."""
        name = f"{field}.live_lengths"
        if name not in self._columns:
            self._columns[name] = self.column(f"{field}.lengths") * self.live[FIELDS[field]]
        return self._columns[name]

    def string(self, name: str, row: int) -> str:
        segment, number = self._locate(name.partition(".")[0], row)
        return segment.strings(name)[number]

    def find(self, field: str, terms: Terms) -> Matches:
        """Where `terms` occur in live files. The matches of one term in one file are adjacent."""
        found = [postings.find(terms) for postings in self._postings[field]]
        matches = Matches(
            np.concatenate([part.asked for part in found]),
            np.concatenate([part.documents for part in found]),
            np.concatenate([part.counts for part in found]),
        )
        if self._all_live:
            return matches
        return matches.where(self.live[FIELDS[field]][matches.documents])

    def frequencies(self, field: str, terms: Terms) -> Array:
        """How many live documents hold each term."""
        if not self._all_live:
            return np.bincount(self.find(field, terms).asked, minlength=len(terms))
        counts: Array = np.sum([part.frequencies(terms) for part in self._postings[field]], axis=0)
        return counts

    def uses(self, chunk: int) -> Terms:
        """The exact terms of the identifiers in a chunk of code."""
        segment, number = self._locate("chunk", chunk)
        counts = segment.arrays["chunk.uses"]
        start = int(counts[:number].sum())
        return segment.arrays["use.term"][start : start + counts[number]]

    def users_of_types(self, files: Array) -> Array:
        """For each of `files`, how often other files mention the types that it defines."""
        sizes = self.column("file.symbols")[files]
        symbols = spread_out(self.first_symbols[files], sizes)
        is_type = self.column("symbol.kind")[symbols] == SymbolKind.TYPE
        names, groups = np.unique(self.column("symbol.term")[symbols[is_type]], return_inverse=True)
        definers = np.maximum(self.frequencies("defines", names), 1)
        users = self.frequencies("mentions", names) / definers
        owners = np.repeat(np.arange(len(files)), sizes)[is_type]
        return np.bincount(owners, users[groups], len(files))

    def chunks_of(self, file: int) -> range:
        return range(self.first_chunks[file], self.first_chunks[file + 1])

    def symbols_of(self, file: int) -> range:
        return range(self.first_symbols[file], self.first_symbols[file + 1])

    def function_at(self, file: int, line: int) -> int | None:
        """The innermost function that holds a line."""
        rows = slice(self.first_symbols[file], self.first_symbols[file + 1])
        kinds, starts, ends = (self.column(f"symbol.{n}")[rows] for n in ("kind", "start", "end"))
        is_function = kinds == int(SymbolKind.FUNCTION)  # numpy is slow to compare with an enum.
        holders = np.flatnonzero(is_function & (starts <= line) & (line <= ends))
        return int(rows.start + holders[-1]) if len(holders) else None

    def full_name(self, symbol: int) -> str:
        """A symbol's name after its owner's, which is known from the chunk that it starts in."""
        name = self.string("symbol.name", symbol)
        parts = self.string("chunk.symbol", self.symbol_chunks[symbol]).split(".")
        return ".".join(parts[: parts.index(name) + 1]) if name in parts else name

    def first_row(self, table: str, segment: int) -> int:
        return self._firsts[table][segment]

    @cached_property
    def live(self) -> dict[str, Array]:
        """For each table, whether each row is part of a file as it is now."""
        keys, firsts = np.unique(self.column("file.key"), return_index=True)
        files = np.zeros(len(self.paths), bool)
        files[firsts[np.isin(keys, np.fromiter(self.manifest.keys.values(), np.int64))]] = True
        return {"file": files, "chunk": files[self.chunk_files], "symbol": files[self.symbol_files]}

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of each live file, by its path."""
        return {self.paths[file]: file for file in np.flatnonzero(self.live["file"]).tolist()}

    @cached_property
    def copies(self) -> Array:
        """The live files that are built or vendored copies of others."""

        def content(path: str) -> set[int]:
            file = self.numbers[path]
            defined = self.column("symbol.term")[list(self.symbols_of(file))]
            return set(defined.tolist()) or {int(self.column("file.bytes")[file])}

        found = find_copies(self.numbers, content)
        return np.array(sorted(self.numbers[path] for path in found), int)

    @cached_property
    def chunk_files(self) -> Array:
        return np.repeat(np.arange(len(self.paths)), self.column("file.chunks"))

    @cached_property
    def chunk_roles(self) -> Array:
        return np.repeat(self.column("file.role"), self.column("file.chunks"))

    @cached_property
    def top_folders(self) -> Array:
        """For each file, a number that it shares with all others under its top-level folder."""
        numbers: dict[str, int] = {}
        tops = (path[: path.find("/") + 1] for path in self.paths)
        return np.array([numbers.setdefault(name, len(numbers)) for name in tops], int)

    @cached_property
    def symbol_files(self) -> Array:
        return np.repeat(np.arange(len(self.paths)), self.column("file.symbols"))

    @cached_property
    def symbol_chunks(self) -> Array:
        chunks: Array = self.first_chunks[self.symbol_files] + self.column("symbol.chunk")
        return chunks

    @cached_property
    def first_chunks(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.column("file.chunks"))])

    @cached_property
    def first_symbols(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.column("file.symbols"))])

    @cached_property
    def opens_with_preamble(self) -> Array:
        """For each file, whether it defines something, but nothing in its first chunk."""
        firsts = np.append(self.column("symbol.chunk"), 0)[self.first_symbols[:-1]]
        return np.asarray((self.column("file.symbols") > 0) & (firsts > 0))

    @cached_property
    def file_lengths(self) -> Array:
        return np.bincount(self.chunk_files, self.lengths("words"), len(self.paths))

    @cached_property
    def files_by_name(self) -> dict[str, list[int]]:
        """Live files by their name without its folder and suffixes, in lower case."""
        named: dict[str, list[int]] = {}
        for file in np.flatnonzero(self.live["file"]).tolist():
            name = self.paths[file].rpartition("/")[2].lstrip(".").partition(".")[0]
            named.setdefault(name.lower(), []).append(file)
        return named

    @cached_property
    def changes(self) -> tuple[Array, Array]:
        """Parallel arrays: a commit of the history, and a live file that it changed."""
        live = np.flatnonzero(self.live["file"])
        if self.history is None or not len(live):
            return live[:0], live[:0]
        terms = np.concatenate([segment.path_terms for segment in self.segments])[live]
        order = np.argsort(terms)
        changed, sizes = self.history.arrays["change.path"], self.history.arrays["commit.changes"]
        places = order[terms.searchsorted(changed, sorter=order).clip(max=len(live) - 1)]
        known = terms[places] == changed
        return np.repeat(np.arange(len(sizes)), sizes)[known], live[places[known]]

    @cached_property
    def _all_live(self) -> bool:
        return bool(self.live["file"].all())

    @cached_property
    def _postings(self) -> dict[str, list[Postings]]:
        return {
            field: [
                Postings(segment.arrays, field, first)
                for segment, first in zip(self.segments, self._firsts[table], strict=False)
            ]
            for field, table in FIELDS.items()
        }

    def _locate(self, table: str, row: int) -> tuple[Segment, int]:
        number = bisect_right(self._firsts[table], row) - 1
        return self.segments[number], row - self._firsts[table][number]
