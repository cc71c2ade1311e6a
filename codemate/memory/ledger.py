"""Reads the memories as they stand in one project, and ranks them for a request."""

import logging
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from codemate.errors import CodemateError
from codemate.memory.ranking import Ranked, rank, shorten
from codemate.memory.record import Memory, Scope
from codemate.memory.store import Store
from codemate.memory.survey import Survey
from codemate.memory.usage import digest, read_usage, write_usage
from codemate.workspace.project import Project
from codemate.workspace.settings import Settings

if TYPE_CHECKING:
    from codemate.memory.meaning import Meaning

log = logging.getLogger(__name__)


class Ledger:
    """The half of a MemoryBook that changes no memory. A file that does not parse is left out."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self.project = project
        self.settings = settings
        self.store = Store(project)
        self.survey = Survey(project)
        self._meanings: dict[str, Meaning] = {}

    def path(self, scope: Scope) -> Path:
        return (self.store.personal if scope == "global" else self.store.local).path

    def listing(self, *, everywhere: bool = False) -> list[Memory]:
        """This project's and the global memories, of any status; or those of every project."""
        return self.survey.annotate(self.store.read(everywhere=everywhere)[0])

    def applicable(self) -> list[Memory]:
        """The active memories that apply in this project."""
        return [memory for memory in self.listing() if memory.applies]

    def problems(self, *, everywhere: bool = False) -> list[CodemateError]:
        """What is wrong with the files that cannot be read."""
        return self.store.read(everywhere=everywhere)[1]

    def find(self, wanted: str) -> Memory:
        """The memory, as stored, whose id is or starts with `wanted`."""
        memories, problems = self.store.read(everywhere=True)
        matches = [memory for memory in memories if memory.id == wanted] or [
            memory for memory in memories if wanted and memory.id.startswith(wanted.lower())
        ]
        if len(matches) > 1:
            raise CodemateError(f"{len(matches)} memories match {wanted}.", "Give more of the id.")
        if not matches:
            mend = str(problems[0]) if problems else "See `codemate memory list --all`."
            raise CodemateError(f"No memory has the id {wanted}.", mend)
        return matches[0]

    def recall(self, request: str, k: int = 10, *, wait: bool = False) -> list[Memory]:
        """Applicable memories, the most relevant to `request` first.

        The embedding models load in the background and join in when ready, unless one must `wait`.
        """
        memories = self.applicable()
        if wait or len(memories) > k:
            self._open_models([request, *(memory.text for memory in memories)])
        return [found.memory for found in self.rank(request, memories, wait=wait)[:k]]

    def rank(self, request: str, memories: Sequence[Memory], *, wait: bool = False) -> list[Ranked]:
        """Uses the embedding models that `warm` or `recall` has opened, and opens none."""
        texts = [memory.text for memory in memories]
        models = list(self._meanings.values()) if texts else []
        rows = (model.similarities(shorten(request), texts, wait=wait) for model in models)
        return rank(request, memories, [row for row in rows if row])

    def warm(self, request: str = "") -> None:
        """Start to load the embedding models, and to embed the memories, in the background."""
        if texts := [memory.text for memory in self.applicable()]:
            self._open_models([request, *texts])
            for model in list(self._meanings.values()):
                model.prepare(texts)

    def model_problems(self) -> list[str]:
        return [model.problem for model in self._meanings.values() if model.problem]

    def note_use(self, memories: Sequence[Memory] = ()) -> None:
        """Count one use of each of `memories`, and today as a day on which codemate ran here."""
        today = date.today().isoformat()
        try:
            with self.store.locked():
                for scope in ("global", "project"):
                    folder = self.path(scope).parent
                    usage = read_usage(folder)
                    used = [memory.id for memory in memories if memory.scope == scope]
                    if used or today not in usage.days:
                        usage.days = sorted({*usage.days, today})
                        usage.count(used)
                        write_usage(folder, usage)
        except CodemateError as error:
            log.warning("Uses were not counted: %s", error)

    def was_purged(self, *texts: str) -> bool:
        """Whether one of `texts` was the text or the quote of a memory that the user purged."""
        folders = (self.path("global").parent, self.path("project").parent)
        purged = {mark for folder in folders for mark in read_usage(folder).purged}
        return any(digest(text) in purged for text in texts)

    def close(self) -> None:
        for model in self._meanings.values():
            model.close()
        self._meanings = {}

    def _open_models(self, texts: Sequence[str]) -> None:
        from codemate.memory.meaning import Meaning, model_names

        cache = self.project.folders.cache
        for name in model_names(self.settings, texts):
            self._meanings.setdefault(name, Meaning(name, self.settings, cache))
