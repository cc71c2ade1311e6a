"""The `[tui]` settings."""

from dataclasses import dataclass
from typing import Literal

from codemate.workspace.settings.declare import setting


@dataclass(frozen=True)
class TuiSettings:
    theme: Literal["auto", "dark", "light", "terminal"] = setting(
        "auto", "The colours; `terminal` keeps the terminal's own."
    )
    bell: bool = setting(True, "Ring the bell when an approval waits or a long turn ends.")
    mouse: bool = setting(True, "Take clicks and the wheel; false leaves them to the terminal.")
    history: bool = setting(True, "Keep earlier prompts between runs.")
    keys: dict[str, object] = setting({}, 'Other keys for actions, such as `memory = "f5"`.')
