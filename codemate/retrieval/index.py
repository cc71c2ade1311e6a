"""Searches a project's files as they are on disk."""

import re
from dataclasses import dataclass

from codemate.retrieval.passage import Passage
from codemate.workspace.project import Project
from codemate.workspace.secrets import is_secrets_file
from codemate.workspace.settings import Settings
from codemate.workspace.text import decode, split_lines
from codemate.workspace.tree import list_files

_WINDOW = 40


@dataclass(frozen=True)
class IndexStatus:
    """`label` is a few words for the status line; `notice` is something to say once."""

    label: str
    busy: bool = False
    notice: str = ""


@dataclass(frozen=True)
class Symbol:
    name: str
    path: str
    start_line: int
    end_line: int


class Index:
    """Safe to use from several threads. Everything but `status`, `start` and `close` blocks."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self.project = project
        self.settings = settings
        self.status = IndexStatus("")

    def start(self, *, vectors: bool = True) -> None:
        """Bring the index up to date in the background."""

    def close(self) -> None:
        """Stop background work."""

    def files(self) -> list[str]:
        return [path for path in list_files(self.project) if not is_secrets_file(path)]

    def symbols(self, prefix: str, limit: int = 20) -> list[Symbol]:
        """Definitions whose names match what was typed, quickly enough for a menu."""
        return []

    def search(self, query: str, k: int = 10, under: str | None = None) -> list[Passage]:
        """The best passages, best first, optionally only from the folder or file `under`."""
        words = set(re.findall(r"[^\W_]+", query.lower()))
        found = []
        for path in self.files():
            decoded = decode((self.project.root / path).read_bytes())
            lines = split_lines(decoded.text) if decoded and path.startswith(under or "") else []
            for start in range(0, len(lines), _WINDOW):
                window = lines[start : start + _WINDOW]
                text = "\n".join(window)
                if score := len(words & set(re.findall(r"[^\W_]+", f"{path} {text}".lower()))):
                    found.append(Passage(path, start + 1, start + len(window), text, score))
        return sorted(found, key=lambda passage: -passage.score)[:k]
