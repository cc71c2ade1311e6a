"""Knows the agents that can be addressed, and runs them."""

from dataclasses import replace

from codemate.agents.agent import Agent
from codemate.agents.builtin.workspace import workspace
from codemate.agents.turn import Turn
from codemate.engine.answering import answer
from codemate.engine.exchange import Exchange
from codemate.engine.request import Request
from codemate.engine.session import Session


class Registry:
    """`agents` holds the built-in ones at once, and the rest after `start`."""

    def __init__(self, session: Session) -> None:
        self.agents: dict[str, Agent] = {workspace.name: workspace}

    async def start(self) -> None:
        """Discover agents and skills, and begin to connect MCP servers."""

    async def close(self) -> None:
        """Disconnect MCP servers."""

    async def run(self, exchange: Exchange, name: str | None, request: Request) -> None:
        """Hand a request to the agent `name`, or to the plain assistant when that is None."""
        if name is None:
            await answer(exchange, request)
            return
        agent = self.agents[name]
        first, _, rest = request.prompt.partition(" ")
        command = first[1:] if first.startswith("/") and first[1:] in agent.commands else ""
        turn = Turn(exchange, replace(request, prompt=rest) if command else request, command)
        exchange.metadata.update(await agent.handler(turn) or {})
