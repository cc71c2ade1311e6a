"""The small values that a Turn hands to an agent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """How an edit, a command or a tool call went. `text` is its output, or why it is not `ok`."""

    text: str
    ok: bool
    declined: bool = False


@dataclass(frozen=True)
class FailedCommand:
    """A shell command that ended badly. `status` is None when it was stopped."""

    command: str
    output: str
    status: int | None


@dataclass(frozen=True)
class Setting:
    """A setting in force. `value` is written as in a config file; `origin` says who set it."""

    name: str
    value: str
    description: str
    origin: str
    choices: tuple[str, ...] = ()
