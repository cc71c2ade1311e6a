"""The `[tui]` settings."""

from dataclasses import dataclass

from codemate.workspace.settings.declare import setting


@dataclass(frozen=True)
class TuiSettings:
    bell: bool = setting(True, "Ring the bell when an approval waits or a long turn ends.")
