"""Turns a typed function into a tool."""

import asyncio
import inspect
import json
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from codemate.errors import CodemateError
from codemate.models.messages import ToolSpec
from codemate.tools.parameters import Parameters
from codemate.tools.result import ToolResult
from codemate.tools.tool import Tool, ToolContext


def function_tool(function: Callable[..., Any], **traits: Any) -> Tool:
    """The docstring describes the tool, and the annotations check its arguments.

    `Annotated[str, "text"]` describes an argument. A parameter of type ToolContext is filled in
    and hidden from the model. A plain function runs in a thread. `traits` are fields of Tool.
    """
    parameters = _parameters(getattr(function, "__func__", function), inspect.ismethod(function))
    taken = parameters.names

    async def run(context: ToolContext, arguments: dict[str, Any]) -> ToolResult:
        unknown = [k for k, v in arguments.items() if k not in taken and v is not None]
        if not unknown:
            return await call(context, arguments)
        note = (
            f"[Unknown, and so ignored: {', '.join(unknown)[:200]}. "
            f"{function.__name__} takes {', '.join(taken) or 'no arguments'}.]"
        )
        try:
            result = await call(context, arguments)
        except CodemateError as error:
            error.mend = f"{error.mend}\n{note}"
            raise
        return replace(result, text=f"{result.text}\n{note}")

    async def call(context: ToolContext, arguments: dict[str, Any]) -> ToolResult:
        values = parameters.checked(arguments) | dict.fromkeys(parameters.contexts, context)
        if inspect.iscoroutinefunction(function):
            return _as_result(await function(**values))
        return _as_result(await asyncio.to_thread(function, **values))

    spec = ToolSpec(function.__name__, inspect.getdoc(function) or "", parameters.schema)
    return Tool(spec, run, **traits)


@lru_cache(maxsize=256)  # Each checkout has the same tools.
def _parameters(function: Callable[..., Any], is_method: bool) -> Parameters:
    return Parameters(function, is_method=is_method)


def _as_result(value: object) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return ToolResult(text)
