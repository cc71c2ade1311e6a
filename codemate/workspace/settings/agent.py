"""The `[agent]` and `[shell]` settings."""

from dataclasses import dataclass
from typing import Literal

from codemate.workspace.settings.declare import setting

Mode = Literal["ask", "agent", "auto-edit", "yolo"]


@dataclass(frozen=True)
class AgentSettings:
    max_steps: int = setting(50, "Model requests allowed in one turn.", minimum=1)
    max_cost: float = setting(5.0, "US dollars allowed in one turn; 0 sets no limit.")
    after_edit: str = setting(
        "", "A command to run after each edit, with {path} for the file; the model sees a failure."
    )


@dataclass(frozen=True)
class ShellSettings:
    timeout: float = setting(120.0, "Seconds that a command may run.", minimum=1)
    pass_env: tuple[str, ...] = setting((), "Provider keys that the model's commands may see.")
    allow: tuple[str, ...] = setting((), 'Commands that run unasked, such as "pytest *".')
