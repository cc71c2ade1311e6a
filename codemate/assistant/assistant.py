"""A checkout's agents, commands and learning, which all of its conversations share."""

import asyncio
from collections.abc import Iterable, Mapping

from codemate.agents.api import Agent
from codemate.agents.delegation import Delegation
from codemate.agents.registry import Registry
from codemate.assistant.command import Command
from codemate.assistant.command_files.running import CommandFiles
from codemate.assistant.commands import all_commands
from codemate.assistant.housekeeping import tidy
from codemate.assistant.learning.service import MemoryService
from codemate.assistant.mcp_prompts import prompt_commands
from codemate.engine.checkout import Checkout
from codemate.engine.conversation.archive import new_conversation
from codemate.engine.conversation.conversation import Conversation
from codemate.engine.conversation.search import search_tool
from codemate.engine.conversation.setup import restore_mode, warn_of_other_checkout
from codemate.engine.events import Event, Notice
from codemate.engine.planning import planning_tools
from codemate.engine.sandbox_offer import start_as_remembered
from codemate.engine.session import Session
from codemate.models.chat import ChatModel
from codemate.settings.live import LiveSettings
from codemate.tools.tool import Tool
from codemate.workspace.trust import needing_trust


class Assistant:
    """Opens conversations on one checkout. An `interactive` one also works while they are idle.

    `agents` are those of a program that uses codemate as a library.
    """

    def __init__(
        self,
        live: LiveSettings,
        *,
        interactive: bool = False,
        agents: Iterable[Agent] = (),
        editor_servers: Mapping[str, object] | None = None,
    ) -> None:
        self.interactive = interactive
        self.is_closed = False
        self.checkout = Checkout(live, self._turn_tools, self._announce, editor_servers)
        self.sessions: list[Session] = []  # The open ones; the last was used last.
        self.registry = Registry(self.checkout, agents)
        self.command_files = CommandFiles(self.checkout, self.registry)
        self.memory_service = MemoryService(self.checkout, self._latest, interactive=interactive)
        self._warnings: list[Notice] = []  # For the sessions that open later.
        self._starting: asyncio.Task[None] | None = None

    @property
    def commands(self) -> dict[str, Command]:
        return all_commands() | self.command_files.commands | prompt_commands(self.checkout.servers)

    def ignored_files(self) -> list[str]:
        """The project's files that have no effect, because the folder is not trusted."""
        return [] if self.checkout.live.trusted else needing_trust(self.checkout.project)

    def open(
        self,
        conversation: Conversation | None = None,
        *,
        model: ChatModel | None = None,
        in_place_of: Session | None = None,
    ) -> Session:
        """A session for `conversation`, or a new one. Without a `model`, the settings choose."""
        opened = conversation or new_conversation(self.checkout.project)
        if in_place_of:
            in_place_of.release()
            self.sessions.remove(in_place_of)
            session = in_place_of.followed_by(opened)
        else:
            session = Session(self.checkout, opened, model)
        self.sessions.append(session)
        start_as_remembered(session)
        for warning in () if in_place_of else self._warnings:
            session.inbox.announce(warning)
        if conversation:
            session.claim()
            restore_mode(session)
            warn_of_other_checkout(session)
        return session

    def note_use(self, session: Session) -> None:
        """Background work goes on with the model of the session that was used last."""
        self.sessions.sort(key=lambda one: one is session)

    def start(self) -> "asyncio.Task[None]":
        """Find the agents and begin background work. Safe to call again."""
        self._starting = self._starting or asyncio.create_task(self._start())
        return self._starting

    async def close(self, session: Session) -> None:
        """Close a session, and with the last one everything else."""
        if self.is_closed or session not in self.sessions:
            return
        if self.sessions[1:]:
            self.sessions.remove(session)
            await session.close()
            return
        self.is_closed = True
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        await self.memory_service.close()
        self.registry.close()
        await session.close()
        await self.checkout.close()

    async def _start(self) -> None:
        checkout = self.checkout
        for warning in checkout.live().warnings:
            checkout.inbox.warn(warning)
        if self.interactive:
            checkout.start_index()
        asyncio.get_running_loop().run_in_executor(None, tidy, checkout.project)
        await checkout.servers.start()
        await self.registry.start()
        await self.command_files.reload(checkout.inbox.announce)
        await self.memory_service.start()

    def _latest(self) -> Session:
        return max(reversed(self.sessions), key=lambda session: session.model is not None)

    def _announce(self, event: Event) -> None:
        """What happens to the checkout is told in each of its conversations."""
        if isinstance(event, Notice) and event.level == "warning" and event not in self._warnings:
            self._warnings.append(event)
        for session in self.sessions:
            session.inbox.announce(event)

    def _turn_tools(self) -> list[Tool]:
        """The built-in tools that act on a turn, or on conversations."""
        earlier = search_tool(self.checkout.memories)
        return [*planning_tools(), Delegation(self.registry).tool(), earlier]
