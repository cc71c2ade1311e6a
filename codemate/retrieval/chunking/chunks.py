"""Cuts a file into chunks: along definitions, headings or cells, and otherwise by lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from codemate.retrieval.chunking.definitions import Definition, guess_definitions, parse_definitions
from codemate.retrieval.chunking.headings import find_sections
from codemate.retrieval.chunking.indentation import python_definitions
from codemate.retrieval.chunking.languages import SymbolKind, language_of, suffix_of
from codemate.retrieval.chunking.notebooks import Cell, cell_lines, read_cells
from codemate.retrieval.chunking.roles import has_suffix
from codemate.workspace.text import split_lines

MAX_LINES = 80
MAX_CHARACTERS = 3_200
# A shorter piece says too little to be found alone, so it joins a neighbour.
_SCRAP_CHARACTERS = 120
_JOINED_LINES = 30
_PREAMBLES = ("#", "//", "/*", "*", "@", "[", "--", "template")


class Chunk(NamedTuple):
    """A run of lines that is indexed as one. Lines count from 1 and include `end_line`."""

    start_line: int
    end_line: int
    symbol: str = ""  # What encloses them, if anything.


@dataclass(frozen=True)
class Layout:
    """A file's lines, what they define, and chunks that cover every line that is not blank."""

    lines: list[str]
    definitions: list[Definition]
    chunks: list[Chunk]


def chunk_file(path: str, text: str) -> Layout:
    if suffix_of(path) == "ipynb" and (cells := read_cells(text)) is not None:
        return _lay_out_notebook(cells)
    lines = split_lines(text)
    definitions = _definitions(path, text, lines)
    pieces = list(_pieces(lines, definitions))
    if not has_suffix(path, "prose"):
        pieces = _join_scraps(lines, pieces)
    return Layout(lines, definitions, [part for piece in pieces for part in _split(lines, piece)])


def _definitions(path: str, text: str, lines: Sequence[str]) -> list[Definition]:
    if language := language_of(path, text[:80]):
        is_python = language.grammar == "indentation"
        return python_definitions(text) if is_python else parse_definitions(language, text)
    if has_suffix(path, "prose"):
        return find_sections(lines)
    return guess_definitions(lines) if has_suffix(path, "code") else []


def _lay_out_notebook(cells: Sequence[Cell]) -> Layout:
    lines = cell_lines(cells)
    definitions: list[Definition] = []
    chunks: list[Chunk] = []
    for number, cell in enumerate(cells, 1):
        above = cell.start_line - 1
        name = "cell.py" if cell.is_code else "cell.md"
        definitions += [
            found._replace(start_line=found.start_line + above, end_line=found.end_line + above)
            for found in _definitions(name, "\n".join(cell.lines), cell.lines)
        ]
        chunks += _split(lines, Chunk(cell.start_line, above + len(cell.lines), f"cell {number}"))
    return Layout(lines, definitions, chunks)


def _pieces(lines: Sequence[str], definitions: Sequence[Definition]) -> Iterator[Chunk]:
    """Runs of lines that belong to one definition, or to none."""
    owners = [-1] * len(lines)
    for number, definition in enumerate(definitions):
        start, end = definition.start_line - 1, min(definition.end_line, len(lines))
        if start >= end or (definition.kind is SymbolKind.VALUE and end - start < 10):
            continue
        # Comments and decorators go with what they stand above.
        while (
            definition.kind is not SymbolKind.HEADING
            and start > 0
            and lines[start - 1].lstrip().startswith(_PREAMBLES)
            and (owners[start - 1] == owners[start])
        ):
            start -= 1
        owners[start:end] = [number] * (end - start)
    line = 1
    for owner, run in groupby(owners):
        length = len(list(run))
        symbol = definitions[owner].full_name if owner >= 0 else ""
        if piece := _trimmed(lines, Chunk(line, line + length - 1, symbol)):
            yield piece
        line += length


def _join_scraps(lines: Sequence[str], pieces: Sequence[Chunk]) -> list[Chunk]:
    joined: list[Chunk] = []
    for piece in pieces:
        last = joined[-1] if joined else None
        is_closing = len(lines[piece.start_line - 1]) < 12 and _size(lines, piece) < 12
        if last and is_closing:
            joined[-1] = last._replace(end_line=piece.end_line)
        elif last and _is_lead_in(lines, last, piece):
            joined[-1] = piece._replace(start_line=last.start_line)
        else:
            joined.append(piece)
    return joined


def _is_lead_in(lines: Sequence[str], first: Chunk, second: Chunk) -> bool:
    """Whether `first` is a scrap, such as imports or a class line, that encloses `second`."""
    return (
        (not first.symbol or second.symbol.startswith(f"{first.symbol}."))
        and second.end_line - first.start_line < _JOINED_LINES
        and _size(lines, first) < _SCRAP_CHARACTERS
    )


def _split(lines: Sequence[str], piece: Chunk) -> Iterator[Chunk]:
    """`piece` in even parts within the limits, cut at blank lines where there are any."""
    start = piece.start_line
    remaining = _size(lines, piece)
    if remaining <= MAX_CHARACTERS and piece.end_line - start < MAX_LINES:
        yield from filter(None, [_trimmed(lines, piece)])
        return
    while start <= piece.end_line:
        count = piece.end_line - start + 1
        parts = max(-(-count // MAX_LINES), -(-remaining // MAX_CHARACTERS))
        end = piece.end_line if parts <= 1 else _cut(lines, start, max(count // parts, 1))
        part = Chunk(start, end, piece.symbol)
        if trimmed := _trimmed(lines, part):
            yield trimmed
        remaining -= _size(lines, part)
        start = end + 1


def _cut(lines: Sequence[str], start: int, length: int) -> int:
    while length > 1 and _size(lines, Chunk(start, start + length - 1)) > MAX_CHARACTERS:
        length = length * 3 // 4
    end = start + length - 1
    blanks = (line for line in range(end, end - length // 3, -1) if not lines[line - 1].strip())
    return next(blanks, end)


def _trimmed(lines: Sequence[str], chunk: Chunk) -> Chunk | None:
    start, end = chunk.start_line, chunk.end_line
    while start <= end and not lines[start - 1].strip():
        start += 1
    while start <= end and not lines[end - 1].strip():
        end -= 1
    return Chunk(start, end, chunk.symbol) if start <= end else None


def _size(lines: Sequence[str], chunk: Chunk) -> int:
    return sum(map(len, lines[chunk.start_line - 1 : chunk.end_line]))
