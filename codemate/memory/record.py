"""What one memory holds, and what can happen to it."""

from dataclasses import asdict, dataclass
from typing import Literal

Scope = Literal["global", "project"]
Kind = Literal["preference", "fact", "solution", "todo"]
Origin = Literal["explicit", "learned", "detected", "imported"]
Status = Literal["active", "superseded", "archived", "deleted"]


@dataclass(frozen=True)
class Memory:
    id: str
    text: str
    scope: Scope = "project"
    kind: Kind = "preference"
    keywords: tuple[str, ...] = ()
    origin: Origin = "explicit"
    status: Status = "active"
    stale: bool = False

    def to_json(self) -> dict[str, object]:
        return asdict(self)


@dataclass(frozen=True)
class Change:
    """The outcome of a request to the store. `reason` explains a refusal."""

    action: Literal["added", "merged", "replaced", "refused", "deleted", "restored", "edited"]
    memory: Memory | None
    reason: str = ""

    def describe(self) -> str:
        """One line for the user."""
        if self.memory is None:
            return f"Not remembered: {self.reason}"
        return f"Memory {self.action} ({self.memory.scope}): {self.memory.text}"

    def to_json(self) -> dict[str, object]:
        return {"action": self.action, "memory": self.memory.to_json() if self.memory else None}
