"""The memories that one project can see."""

import os
from dataclasses import replace
from pathlib import Path

from codemate.errors import CodemateError
from codemate.memory.record import Change, Memory, Scope, Status
from codemate.workspace.atomic import write_atomic
from codemate.workspace.project import Project
from codemate.workspace.secrets import find_secret
from codemate.workspace.settings import Settings
from codemate.workspace.tomlfile import read_toml


class MemoryBook:
    """Every method blocks on the disk, and is safe to call from a thread."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self.project = project
        self.settings = settings

    def path(self, scope: Scope) -> Path:
        folder = self.project.folders.data if scope == "global" else self.project.data_folder
        return folder / "memory.toml"

    def applicable(self) -> list[Memory]:
        """The active memories that apply in this project."""
        both = self._read("global") + self._read("project")
        return [memory for memory in both if memory.status == "active"]

    def recall(self, request: str, k: int = 10) -> list[Memory]:
        """Applicable memories, the most relevant to `request` first."""
        words = set(request.lower().split())
        return sorted(self.applicable(), key=lambda m: -len(words & set(m.text.lower().split())))[
            :k
        ]

    def add(self, text: str, scope: Scope | None = None, *, via: str = "") -> Change:
        """`via` names the agent or the MCP client that sent it, when the user did not."""
        if secret := find_secret(text):
            return Change("refused", None, f"it holds {secret}.")
        memory = Memory(os.urandom(4).hex(), text.strip(), scope or "project")
        self._write(memory.scope, [*self._read(memory.scope), memory])
        return Change("added", memory)

    def forget(self, memory_id: str) -> Change:
        return Change("deleted", self._mark(memory_id, "deleted"))

    def restore(self, memory_id: str) -> Change:
        return Change("restored", self._mark(memory_id, "active"))

    def _mark(self, memory_id: str, status: Status) -> Memory:
        for memory in self._read("global") + self._read("project"):
            if memory.id == memory_id:
                marked = replace(memory, status=status)
                stored = self._read(memory.scope)
                self._write(memory.scope, [marked if m == memory else m for m in stored])
                return marked
        raise CodemateError(f"No memory has the id {memory_id}.", "See `codemate memory list`.")

    def _read(self, scope: Scope) -> list[Memory]:
        return [Memory(**entry) for entry in read_toml(self.path(scope)).get("memory", [])]

    def _write(self, scope: Scope, memories: list[Memory]) -> None:
        import tomli_w

        table = {"version": 1, "memory": [memory.to_json() for memory in memories]}
        write_atomic(self.path(scope), tomli_w.dumps(table).encode(), private=True)
