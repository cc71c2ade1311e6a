"""Chooses the tools that go with a request: codemate's, MCP servers', skills' and an agent's."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from codemate.engine.events import Notice, Progress
from codemate.engine.exchange import Exchange
from codemate.engine.request import Request
from codemate.tools.mcp.servers import Servers
from codemate.tools.tool import Tool
from codemate.tools.toolbox import Toolbox


class Equipment:
    """`skill_tool` reads the skills that `skill_catalog` lists; discovery sets both."""

    def __init__(self, toolbox: Toolbox, servers: Servers) -> None:
        self.skill_catalog = ""
        self.skill_tool: Tool | None = None
        self._toolbox = toolbox
        self._servers = servers

    async def equip(
        self, exchange: Exchange, request: Request, wanted: Sequence[Tool | str]
    ) -> Request:
        """`wanted` holds tools, and patterns of names; a leading `!` leaves tools out."""
        session = exchange.session
        model = request.model or session.model
        if model is None:
            return request
        patterns = [entry for entry in wanted if isinstance(entry, str)]
        if self._servers.starting and _may_want_servers(patterns):
            exchange.emit(Progress("Starting MCP servers"))
            await session.describe(model)  # The model loads while the servers start.
            for name in await self._servers.settle():
                exchange.emit(
                    Notice(f"Going on without the MCP server {name}: it is still starting.")
                )
        return await asyncio.to_thread(self.as_it_stands, request, wanted)

    def as_it_stands(self, request: Request, wanted: Sequence[Tool | str]) -> Request:
        """`equip`, without waiting for any server. The first call takes a moment."""
        patterns = [entry for entry in wanted if isinstance(entry, str)]
        known = [*self._toolbox.offered(), *([self.skill_tool] if self.skill_tool else [])]
        tools = {tool.name: tool for tool in known if _matches(tool.name, patterns)}
        tools |= {tool.name: tool for tool in wanted if isinstance(tool, Tool)}
        catalog = self.skill_catalog if self.skill_tool and self.skill_tool.name in tools else ""
        instructions = "\n\n".join(filter(None, [request.instructions, catalog]))
        return replace(request, instructions=instructions, tools=tuple(tools.values()))

    async def wait_for(self, names: Sequence[str]) -> None:
        """Give MCP servers time to start, if any of these tools is theirs."""
        if _may_want_servers(names):
            await self._servers.settle()


def _may_want_servers(patterns: Sequence[str]) -> bool:
    return any(pattern.startswith(("*", "mcp")) for pattern in patterns)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    hits = [pattern for pattern in patterns if fnmatchcase(name, pattern.removeprefix("!"))]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)
