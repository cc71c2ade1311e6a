"""Declares an agent."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from codemate.agents.turn import Turn

Handler = Callable[[Turn], Awaitable[Mapping[str, object] | None]]


@dataclass(frozen=True)
class Agent:
    """`commands` maps the names of the agent's slash commands to their descriptions."""

    name: str
    description: str
    handler: Handler
    commands: Mapping[str, str] = field(default_factory=dict)


def agent(
    name: str = "", *, description: str = "", commands: Mapping[str, str] | None = None
) -> Callable[[Handler], Agent]:
    """Make an async function an agent. Its name and docstring stand in for what is not given."""

    def declare(handler: Handler) -> Agent:
        return Agent(
            name or handler.__name__, description or handler.__doc__ or "", handler, commands or {}
        )

    return declare
