"""Outlines a repository: its folders, and its most telling files with what they define."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from codemate.models.tokens import count_tokens
from codemate.retrieval.chunking.languages import SymbolKind
from codemate.retrieval.chunking.roles import Role
from codemate.retrieval.ranking.scoring import relative, top
from codemate.retrieval.store.arrays import Array
from codemate.retrieval.store.snapshot import Snapshot

_FILES = 200
_FOLDERS = 20
_NAMES_PER_FILE = 8


def outline(snapshot: Snapshot, files: Array, first: Sequence[str], tokens: int) -> str:
    """Of the files that the mask `files` allows, within `tokens`. The paths `first` lead."""
    ranked = important_files(snapshot, files, _FILES)
    near = [snapshot.numbers[path] for path in first if path in snapshot.numbers]
    lines = []
    folders = _folders([snapshot.paths[file] for file in np.flatnonzero(files).tolist()])
    ordered = dict.fromkeys([*near, *ranked])
    described = (_describe(snapshot, file) for file in ordered if files[file])
    for line in filter(None, (part for parts in ([folders], described) for part in parts)):
        tokens -= count_tokens(line) + 1
        if tokens < 0:
            break
        lines.append(line)
    return "\n".join(lines)


def important_files(snapshot: Snapshot, files: Array, count: int) -> list[int]:
    return [int(file) for file in top(importance(snapshot, files, 2 * count), count)]


def importance(snapshot: Snapshot, files: Array, count: int = 2 * _FILES) -> Array:
    """Source first, by how often it changes and its size; the best `count` also by their users."""
    churn = np.bincount(snapshot.changes[1], minlength=len(files))
    guess = relative(np.log1p(churn)) + relative(np.log1p(snapshot.file_lengths))
    guess = (guess + 3 * (snapshot.column("file.role") == Role.SOURCE)) * files
    shortlist = top(guess, count)
    guess[shortlist] += relative(np.log1p(snapshot.users_of_types(shortlist)))
    return np.asarray(guess)


def _folders(paths: Sequence[str]) -> str:
    """The largest folders, one level down, or two inside a folder that holds most of the files."""
    folders = Counter(path[: path.rfind("/")] for path in paths if "/" in path)
    tops: Counter[str] = Counter()
    for folder, size in folders.items():
        tops[folder.partition("/")[0]] += size
    counts: Counter[str] = Counter()
    for folder, size in folders.items():
        parts = folder.split("/", 2)
        counts["/".join(parts[: 2 if tops[parts[0]] > len(paths) / 3 else 1])] += size
    listed = ", ".join(f"{name}/ ({size})" for name, size in sorted(counts.most_common(_FOLDERS)))
    return f"Folders, with their number of files: {listed}" if listed else ""


def _describe(snapshot: Snapshot, file: int) -> str:
    symbols = snapshot.symbols_of(file)
    kinds, starts, ends = (
        snapshot.column(f"symbol.{name}")[symbols.start : symbols.stop].tolist()
        for name in ("kind", "start", "end")
    )
    rows, outermost, covered = range(len(symbols)), [], 0
    for row in rows:
        if kinds[row] != SymbolKind.SCOPE and starts[row] > covered:
            outermost.append(row)
            covered = ends[row]
    outermost = [row for row in outermost if kinds[row] != SymbolKind.VALUE] or outermost
    if len(outermost) == 1:  # One class or module wraps the file, so its members say more.
        outermost = [row for row in rows if kinds[row] != SymbolKind.VALUE] or outermost
    outermost.sort(key=lambda row: (kinds[row], starts[row] - ends[row]))
    names = dict.fromkeys(snapshot.string("symbol.name", symbols[row]) for row in outermost[:40])
    public = sorted(names, key=lambda name: name.startswith("_"))[:_NAMES_PER_FILE]
    return f"{snapshot.paths[file]}: {', '.join(public)}" if public else snapshot.paths[file]
