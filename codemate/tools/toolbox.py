"""Holds the tools of one session, chooses those for a request, and runs calls to them."""

import json
import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING, Any

from codemate.errors import CodemateError
from codemate.memory.memories import Memories
from codemate.models.messages import ToolCall
from codemate.models.tokens import count_tokens
from codemate.retrieval.index import Index
from codemate.settings.live import LiveSettings
from codemate.tools.excerpts import without_middle
from codemate.tools.mcp.servers import McpServers
from codemate.tools.permissions.approval import UNATTENDED, Approver
from codemate.tools.permissions.gate import DeclinedError, Permissions
from codemate.tools.permissions.paths import locate
from codemate.tools.permissions.permission_rules import RuleFile
from codemate.tools.tool import (
    DEFAULT_RESULT_TOKENS,
    CommandRun,
    FailedCommand,
    Tool,
    ToolContext,
    ToolResult,
    failure,
    parse_arguments,
)
from codemate.tools.undo.checkpoints import Checkpoints
from codemate.workspace.text import encodable

if TYPE_CHECKING:
    from codemate.tools.shell.background import JobEnded
    from codemate.tools.shell.commands import Shell

log = logging.getLogger(__name__)

ALL_TOOLS = ("*",)
_LEAST_TOKENS = 400


class Toolbox:
    """Every tool of a session: the built-in ones, and those of MCP servers, skills and plugins."""

    def __init__(
        self, settings: LiveSettings, index: Index, memories: Memories, warn: Callable[[str], None]
    ) -> None:
        self.rules = RuleFile(settings.project)
        self.checkpoints = Checkpoints(settings.project, warn)
        self.servers = McpServers(settings, partial(self.register, "mcp"), warn)
        self.permissions = Permissions(self.rules, settings)
        self.on_job_ended: Callable[[JobEnded], None] = lambda ended: None
        self.on_jobs_changed: Callable[[], None] = lambda: None
        self._settings = settings
        self._warn = warn
        self._index = index
        self._memories = memories
        self._loading = threading.RLock()
        self._shell: Shell | None = None
        self._built_in: list[Tool] = []
        self.more_built_in: Callable[[], list[Tool]] = list  # Those that need the layers above.
        self._registered: dict[str, list[Tool]] = {}

    def register(self, source: str, tools: Iterable[Tool]) -> None:
        """Set the tools that `source` provides, in place of those that it provided before."""
        self._registered = self._registered | {source: list(tools)}  # Other threads read it.

    def all(self) -> dict[str, Tool]:
        """Every tool by name; a built-in name cannot be taken. The first call takes a moment."""
        tools = {tool.name: tool for tool in self._load()}
        for _, provided in sorted(self._registered.items()):
            tools |= {tool.name: tool for tool in provided if tool.name not in tools}
        return tools

    def select(self, wanted: Sequence[Tool | str] = ALL_TOOLS) -> tuple[Tool, ...]:
        """The tools that the mode offers and `wanted` names, and the tools that `wanted` holds.

        In a name `*` matches any text, and a leading `!` leaves tools out.
        """
        patterns = [entry for entry in wanted if isinstance(entry, str)]
        named = (tool for tool in self.all().values() if _matches(tool.name, patterns))
        # A plan is carried out in the same turn, so its mode offers what it does not yet allow.
        plans = self.permissions.mode.plans
        chosen = [tool for tool in named if plans or self._mode_allows(tool)]
        chosen += [entry for entry in wanted if isinstance(entry, Tool)]
        return tuple({tool.name: tool for tool in chosen}.values())

    async def call(self, call: ToolCall, context: ToolContext, tools: Sequence[Tool]) -> ToolResult:
        """Run one call, if it is to one of `tools`. A failure is a result for the model to read."""
        context = replace(context, tokens=max(context.tokens, _LEAST_TOKENS))
        try:
            tool = self._find(call.name, tools)
            result = await self._run(tool, context, parse_arguments(call))
            if tool.kind == "other" and not (tool.read_only or tool.polls or result.failed):
                result = replace(result, acted=True)
        except DeclinedError as error:
            reason = "" if error.reason == UNATTENDED else error.reason
            result = ToolResult(str(error), failed=True, declined=True, reason=reason)
        except CodemateError as error:
            result = failure(error)
        except Exception as error:  # A bug in one tool should not end the turn.
            log.exception("The tool %s failed", call.name)
            result = ToolResult(f"{call.name} failed: {type(error).__name__}: {error}", failed=True)
        return replace(result, text=_within(encodable(result.text), context.tokens))

    def saw(self, path: str) -> None:
        """Note that the model was shown this file as it is now."""
        self.checkpoints.saw(locate(self._settings.project.root, path).name)

    @property
    def last_failure(self) -> FailedCommand | None:
        """The latest command that failed, unless it has since been run with success."""
        return self._shell.last_failure if self._shell else None

    def interrupted_run(self, call_id: str) -> CommandRun | None:
        """The command that was running when that call was interrupted, if one was."""
        return self._shell.interrupted.pop(call_id, None) if self._shell else None

    @property
    def jobs_running(self) -> int:
        return self._shell.jobs.count if self._shell else 0

    @property
    def shell(self) -> "Shell":
        """Runs commands. The first use takes a moment."""
        from codemate.tools.shell.commands import Shell

        settings = self._settings
        with self._loading:
            if self._shell is None:
                shell = self._shell = Shell(
                    settings.project,
                    settings,
                    self.permissions,
                    self.checkpoints,
                    settings.trusted,
                    self._warn,
                )
                shell.jobs.on_ended, shell.jobs.on_changed = self.on_job_ended, self.on_jobs_changed
            return self._shell

    async def close(self) -> None:
        """Disconnect MCP servers, and end the commands that still run."""
        await self.servers.close()
        if self._shell:
            await self._shell.close()
        await self.checkpoints.close()

    def _load(self) -> list[Tool]:
        from codemate.tools.builtin import built_in_tools

        with self._loading:
            if not self._built_in:
                tools = built_in_tools(self.shell, self._index, self._memories)
                self._built_in = [*tools, *self.more_built_in()]
            return self._built_in

    def _mode_allows(self, tool: Tool) -> bool:
        mode = self.permissions.mode
        return mode.writes or tool.read_only or tool.name in mode.also_allows

    def _find(self, name: str, tools: Sequence[Tool]) -> Tool:
        allowed, mode = {tool.name: tool for tool in tools}, self.permissions.mode
        tool = allowed.get(name) or self.all().get(name)
        if tool and not self._mode_allows(tool):
            raise CodemateError(
                f"{name} is not allowed in {mode.name} mode, which only reads.",
                "Put the change in a plan, and call propose_plan."
                if mode.plans
                else "Describe the change instead; the user can switch with /mode agent.",
            )
        if name not in allowed:
            choices = ", ".join(list(allowed)[:60]) or "none"
            raise CodemateError(f"There is no tool {name}.", f"Use: {choices}.")
        return allowed[name]

    async def _run(self, tool: Tool, context: ToolContext, arguments: dict[str, Any]) -> ToolResult:
        if tool.read_only or tool.asks_itself:
            return await tool.run(context, arguments)
        shown = json.dumps(arguments, ensure_ascii=False, indent=2)
        await self.permissions.check_tool(context, tool.name, shown)
        async with self.checkpoints.watching(context.show_output):
            return await tool.run(context, arguments)


@dataclass(frozen=True)
class ToolSet:
    """The tools that one answer may call, and what each call is given."""

    toolbox: Toolbox
    tools: tuple[Tool, ...]
    approve: Approver
    user_text: str = ""
    tokens: int = DEFAULT_RESULT_TOKENS
    takes_images: bool = False
    deferred: tuple[Tool, ...] = ()  # They may be called too, but the model has to search for them.

    @property
    def allowed(self) -> tuple[Tool, ...]:
        return self.tools + self.deferred

    def get(self, name: str) -> Tool | None:
        return next((tool for tool in self.allowed if tool.name == name), None)

    def describe(self, name: str) -> Tool | None:
        """The tool of that name, even if it may not be called now."""
        return self.get(name) or self.toolbox.all().get(name)

    def context(self, call: ToolCall, show_output: Callable[[str], None]) -> ToolContext:
        return ToolContext(
            call.id, self.approve, show_output, self.user_text, self.tokens, self.takes_images
        )

    async def call(self, call: ToolCall, context: ToolContext) -> ToolResult:
        return await self.toolbox.call(call, context, self.allowed)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    hits = [pattern for pattern in patterns if fnmatchcase(name, pattern.removeprefix("!"))]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


def _within(text: str, tokens: int) -> str:
    if count_tokens(text) <= tokens:
        return text
    return without_middle(text.split("\n"), tokens, lambda *_: "ask for less to see them")
