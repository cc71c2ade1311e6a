"""The `[memory]` settings."""

from dataclasses import dataclass

from codemate.workspace.settings.declare import setting


@dataclass(frozen=True)
class MemorySettings:
    auto: bool = setting(True, "Learn from conversations and detect the project's stack.")
