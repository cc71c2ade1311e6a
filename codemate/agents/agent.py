"""The two decorators of the public API: `agent` and `tool`."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, overload

from codemate.agents.turn import Turn
from codemate.errors import CodemateError
from codemate.tools.function import function_tool
from codemate.tools.tool import Tool

Handler = Callable[[Turn], Awaitable[Mapping[str, object] | None]]

NAME = re.compile(r"\w[\w-]*")


@dataclass(frozen=True)
class Agent:
    """What `@agent` makes. `commands` maps the agent's slash commands to their descriptions."""

    name: str
    description: str
    handler: Handler
    commands: Mapping[str, str] = field(default_factory=dict)


@overload
def agent(name: Handler, /) -> Agent: ...
@overload
def agent(
    name: str = "", *, description: str = "", commands: Mapping[str, str] | None = None
) -> Callable[[Handler], Agent]: ...
def agent(
    name: str | Handler = "", *, description: str = "", commands: Mapping[str, str] | None = None
) -> Agent | Callable[[Handler], Agent]:
    """Make an async function of one `Turn` an agent.

    The function's name and the first line of its docstring stand in for `name` and
    `description`. It may return a dictionary, which becomes the result's metadata.
    """
    if not isinstance(name, str):
        return agent()(name)
    if commands is not None and not isinstance(commands, Mapping):
        raise CodemateError("`commands` is not a dictionary.", 'Write {"teach": "What it does"}.')

    def declare(handler: Handler) -> Agent:
        _check_handler(handler)
        return Agent(
            _checked_name(name.removeprefix("@") or handler.__name__.replace("_", "-")),
            description or (inspect.getdoc(handler) or "").partition("\n")[0],
            handler,
            {
                _checked_name(key.removeprefix("/")): str(text)
                for key, text in (commands or {}).items()
            },
        )

    return declare


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(*, read_only: bool = False) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, *, read_only: bool = False
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a typed function, plain or async, a tool for `Turn.answer`.

    The model reads its docstring, and its annotations check the arguments. The user approves
    each call, unless the tool is `read_only`.
    """

    def declare(function: Callable[..., Any]) -> Tool:
        return function_tool(function, read_only=read_only)

    return declare(function) if function else declare


def _check_handler(handler: Handler) -> None:
    mend = f"Write `async def {handler.__name__}(turn):`."
    if not inspect.iscoroutinefunction(handler):
        raise CodemateError("An agent is an async function, with no `yield`.", mend)
    try:
        inspect.signature(handler).bind(None)
    except TypeError:
        raise CodemateError("An agent takes one argument.", mend) from None


def _checked_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise CodemateError(f"{name!r} cannot be typed as a name.", "Use letters, digits, _ and -.")
    return name.lower()
