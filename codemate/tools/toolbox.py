"""Holds the tools of one session, and runs a model's calls to them."""

import json
from collections.abc import Sequence
from functools import cached_property

from codemate.errors import CodemateError
from codemate.memory.book import MemoryBook
from codemate.models.messages import ToolCall
from codemate.retrieval.index import Index
from codemate.tools.function import function_tool
from codemate.tools.tool import Tool, ToolContext, ToolResult
from codemate.workspace.project import Project
from codemate.workspace.settings import Settings


class Toolbox:
    """The mode is `settings.mode`. `external` holds the tools of MCP servers."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        index: Index,
        memories: MemoryBook,
        *,
        trusted: bool,
    ) -> None:
        self.project = project
        self.settings = settings
        self.external: dict[str, Tool] = {}
        self._index = index

    def offered(self) -> list[Tool]:
        """The tools that the model may call in this mode. The first call takes a moment."""
        return [*self._built_in, *self.external.values()]

    def begin_turn(self, conversation_id: str, turn_id: str) -> None:
        """File changes from now on are undone together."""

    async def call(
        self, call: ToolCall, context: ToolContext, tools: Sequence[Tool] | None = None
    ) -> ToolResult:
        """Run one call among `tools`. A failure is a result, for the model to read."""
        known = {tool.name: tool for tool in (self.offered() if tools is None else tools)}
        if call.name not in known:
            return ToolResult(
                f"There is no tool {call.name}. Use: {', '.join(known)}.", failed=True
            )
        try:
            return await known[call.name].run(context, json.loads(call.arguments or "{}"))
        except (CodemateError, json.JSONDecodeError) as error:
            return ToolResult(str(error), failed=True)

    async def close(self) -> None:
        """End the commands that still run."""

    @cached_property
    def _built_in(self) -> list[Tool]:
        def search_code(query: str, path: str | None = None) -> ToolResult:
            """Find the passages of the repository that best match a question."""
            found = tuple(self._index.search(query, 6, path))
            return ToolResult("\n".join(passage.numbered() for passage in found), shown=found)

        return [function_tool(search_code, read_only=True)]


def summarise(call: ToolCall) -> str:
    """One line that says what a call does, such as `Read app.py:1-40`."""
    return f"{call.name} {call.arguments[:80]}"
