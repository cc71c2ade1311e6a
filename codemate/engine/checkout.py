"""What all the conversations in one working tree share."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from codemate.engine.context.surroundings import Lookout
from codemate.engine.events import Emit, Inbox, Notice, StatusChanged
from codemate.memory.memories import Memories
from codemate.retrieval.index import Index
from codemate.retrieval.results import IndexStatus
from codemate.runtime import collector
from codemate.settings.live import LiveSettings
from codemate.tools.lsp.servers import LanguageServers
from codemate.tools.mcp.servers import McpServers
from codemate.tools.permissions.permission_rules import RuleFile
from codemate.tools.tool import Tool
from codemate.tools.toolbox import Toolbox
from codemate.tools.undo.checkpoints import Checkpoints

if TYPE_CHECKING:
    from codemate.tools.shell.commands import Shell


class Checkout:
    """A working tree's settings, index, memories, tools and undo log. Nothing loads until used.

    `more_tools` gives the built-in tools that need the layers above this one.
    """

    def __init__(
        self,
        live: LiveSettings,
        more_tools: Callable[[], list[Tool]],
        announce: Emit,
        editor_servers: Mapping[str, object] | None = None,
    ) -> None:
        self.live = live
        self.project = live.project
        self.inbox = Inbox(announce)
        self.index = Index(live.project, live, on_status=self._index_changed)
        self.lookout = Lookout(live, self.index)
        self.memories = Memories(live.project, live)
        self.rules = RuleFile(live.project)
        self.checkpoints = Checkpoints(live.project)
        self.toolbox = Toolbox(partial(self._built_in_tools, more_tools))
        on_tools = partial(self.toolbox.register, "mcp")
        self.servers = McpServers(live, on_tools, self.inbox.warn, editor_servers)
        self.language_servers = LanguageServers(live, self.index, lambda: self.shell.sandbox)
        self._shell: Shell | None = None
        self._loading = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None  # Once the index is kept fresh.
        self._index_notices = {""}

    @property
    def shell(self) -> "Shell":
        """Runs commands, and owns the sandbox. The first use takes a moment."""
        from codemate.tools.shell.commands import Shell

        with self._loading:
            self._shell = self._shell or Shell(self.live, self.inbox.warn)
            return self._shell

    def start_index(self) -> None:
        """Keep the index fresh in the background, and announce how it goes."""
        self._loop = asyncio.get_running_loop()
        self.index.start()

    async def close(self) -> None:
        await self.servers.close()
        await self.language_servers.close()
        if self._shell:
            await self._shell.close()
        await self.checkpoints.close()
        await asyncio.to_thread(self.index.close)

    def _built_in_tools(self, more: Callable[[], list[Tool]]) -> list[Tool]:
        with collector.paused():
            from codemate.tools.builtin import built_in_tools

        tools = built_in_tools(self.shell, self.index, self.memories, self.language_servers)
        return [*tools, *more()]

    def _index_changed(self, status: IndexStatus) -> None:
        def announce() -> None:
            self.inbox.announce(StatusChanged())
            if status.notice not in self._index_notices:
                self._index_notices.add(status.notice)
                self.inbox.announce(Notice(status.notice))

        if self._loop:
            with suppress(RuntimeError):  # The loop has closed, so nobody is listening.
                self._loop.call_soon_threadsafe(announce)
