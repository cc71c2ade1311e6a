"""Gathers what an answer needs before its first request: the tools, the question and its code."""

import asyncio
import glob
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from codemate.engine.checks.turn_checks import MemoryChecks
from codemate.engine.context.attachments import fit_files, question_message, read_pinned
from codemate.engine.context.budget import budget_for, fit
from codemate.engine.context.builder import Code, ContextBuilder
from codemate.engine.context.file_guard import FileGuard
from codemate.engine.context.prompt import Prompt
from codemate.engine.context.recall import MemoryRecall
from codemate.engine.context.retrieve import retrieve_context
from codemate.engine.conversation.conversation import Conversation
from codemate.engine.events import Notice, Progress
from codemate.engine.personal_files import name_personal_files
from codemate.engine.planning import PLANNING_TOOLS
from codemate.engine.request import Request
from codemate.engine.steering import Steer
from codemate.engine.subagents import MAX_DEPTH
from codemate.engine.turn_context import TurnContext
from codemate.memory.recall.prompt import MemoryPromptBuilder
from codemate.models.chat import ChatModel, ModelInfo
from codemate.models.messages import Message
from codemate.tools.dialects import PATCH_TOOL, writes_patches
from codemate.tools.mcp.tool_search import defer_tools
from codemate.tools.permissions.restrictions import restrictions_in
from codemate.tools.tool import Tool
from codemate.tools.toolbox import ALL_TOOLS, ToolSet
from codemate.translation import phrase
from codemate.workspace.text import file_digest

_SHORT_WINDOW = 16_384


@dataclass
class Answering:
    """One answer in the making. An agent may give several in one turn."""

    turn: TurnContext
    model: ChatModel
    tools: ToolSet
    builder: ContextBuilder
    guard: FileGuard
    recall: MemoryRecall
    checks: MemoryChecks
    steer: Steer
    start: int  # The position of the first message after the question.
    news_sent: int = 0  # How much of the session's news is in a request that may yet fail.
    has_asked_for_edit: bool = False

    @property
    def steps(self) -> list[Message]:
        return self.turn.conversation.messages[self.start :]


async def begin_answer(turn: TurnContext, request: Request, model: ChatModel) -> Answering:
    session, conversation, emit = turn.session, turn.conversation, turn.emit
    if model is not session.model:
        await name_personal_files(session, emit, model.name)
    emit(Progress(phrase("Loading {name}", name=model.name)))
    # The first use of each takes a moment, and git and MCP servers are at work meanwhile.
    looking = asyncio.create_task(turn.checkout.lookout.look_around())
    info, _ = await asyncio.gather(
        session.describe(model), asyncio.to_thread(turn.checkout.toolbox.all)
    )
    await _wait_for_servers(turn, request.tools)
    steer = Steer(turn.steering, conversation, info, emit, is_subagent=turn.is_fresh)
    tools = replace(_tools_for(turn, request.tools, info), approve=steer.withdrawing(turn.approve))
    code = replace(await _add_question(turn, request, model, info), surroundings=await looking)
    builder = ContextBuilder(
        conversation,
        request,
        code,
        model=model,
        info=info,
        tools=tools,
        memory=session.memory_prompts,
        project=session.project,
        settings=session.live,
        emit=emit,
    )
    withheld = turn.checkout.toolbox.all().keys() - {tool.name for tool in tools.allowed}
    restrictions = (*turn.restrictions, *restrictions_in(request.tools))
    return Answering(
        replace(turn, withheld=frozenset(withheld), restrictions=restrictions),  # Sub-agents too.
        model,
        tools,
        builder,
        FileGuard(turn.session.project.root, conversation, info),
        MemoryRecall(conversation, turn.checkout.memories, emit),
        MemoryChecks(turn),
        steer,
        start=len(conversation.messages),
    )


async def direct_tools(turn: TurnContext, name: str) -> ToolSet:
    """The tools that an agent may call itself, once the one called `name` has had time to load."""
    toolbox, mode = turn.checkout.toolbox, turn.session.settings.current_mode
    await _wait_for_servers(turn, [name])
    selected = await asyncio.to_thread(toolbox.select, mode, _without(ALL_TOOLS, turn.withheld))
    return ToolSet(toolbox, selected, turn.approve)


async def preview(turn: TurnContext, info: ModelInfo) -> tuple[Conversation, Prompt]:
    """A copy of the conversation, ready for an empty question, and that request in parts."""
    session = turn.session
    conversation = session.conversation.copy()
    conversation.begin_turn("")
    conversation.add(Message("user", ""))
    files = await read_pinned(session.project.root, conversation.pinned, turn.emit)
    pinned = fit_files(files, budget_for(info).files, turn.emit)
    builder = ContextBuilder(
        conversation,
        Request(""),
        Code(pinned=pinned, surroundings=await turn.checkout.lookout.look_around()),
        model=None,
        info=info,
        tools=await asyncio.to_thread(_tools_for, turn, ALL_TOOLS, info),
        memory=MemoryPromptBuilder(turn.checkout.memories, preview=True),
        project=session.project,
        settings=session.live,
        emit=turn.emit,
    )
    await builder.fit_window(await builder.update())
    return conversation, fit(await builder.fresh_prompt(None), info)


def _tools_for(turn: TurnContext, wanted: Sequence[Tool | str], info: ModelInfo) -> ToolSet:
    """A small model, or one with a short window, gets an advanced tool only by name."""
    toolbox, mode = turn.checkout.toolbox, turn.session.settings.current_mode
    unfit = {*turn.withheld, *(PLANNING_TOOLS if turn.is_fresh else ())}
    if turn.depth + 1 >= MAX_DEPTH:
        unfit.add("delegate")
    tools = toolbox.select(mode, _without(wanted, unfit))
    if info.small or info.window <= _SHORT_WINDOW:
        named = (*wanted, *mode.also_allows)
        tools = tuple(tool for tool in tools if not tool.advanced or tool.name in named)
    tools = tuple(tool for tool in tools if not _evades_hook(turn, tool))
    unlisted = _other_dialect(tools, info)
    tools = tuple(tool for tool in tools if tool not in unlisted)
    prefix = None if info.small else turn.conversation.prefix
    tools, deferred = defer_tools(tools, info.window, prefix.tools if prefix else ())
    tokens = budget_for(info).tool_result
    return ToolSet(toolbox, tools, turn.approve, tokens, info.takes_images, deferred, unlisted)


def _evades_hook(turn: TurnContext, tool: Tool) -> bool:
    """A hook for one tool may be a guard, and would not be shown the calls of its variant."""
    hooks = turn.hook_runner.hooks
    events = ("before_tool", "after_tool") if tool.variant_of else ()
    return any({*hooks(event, tool.variant_of)} - {*hooks(event, tool.name)} for event in events)


def _other_dialect(tools: Sequence[Tool], info: ModelInfo) -> tuple[Tool, ...]:
    """Of `apply_patch` and the tool that it stands for, the one that is not this model's own."""
    by_name = {tool.name: tool for tool in tools}
    if (patch := by_name.get(PATCH_TOOL)) is None or patch.variant_of not in by_name:
        return ()
    return (by_name[patch.variant_of] if info.takes_tools and writes_patches(info.name) else patch,)


def _without(wanted: Sequence[Tool | str], names: Iterable[str]) -> list[Tool | str]:
    return [*wanted, *(f"!{glob.escape(name)}" for name in names)]


async def _wait_for_servers(turn: TurnContext, wanted: Sequence[Tool | str]) -> None:
    """Give MCP servers time to start, if `wanted` may mean their tools."""
    servers = turn.checkout.servers
    patterns = [entry for entry in wanted if isinstance(entry, str)]
    if servers.starting and any(pattern.startswith(("*", "mcp")) for pattern in patterns):
        turn.emit(Progress(phrase("Starting MCP servers")))
        for name in await servers.settle():
            turn.emit(
                Notice(
                    phrase(
                        "Going on without the MCP server {name}: it is still starting.", name=name
                    )
                )
            )


async def _add_question(
    turn: TurnContext, request: Request, model: ChatModel, info: ModelInfo
) -> Code:
    """Add the user's message to the conversation, and find the code that goes with it."""
    checkout, conversation, budget = turn.checkout, turn.conversation, budget_for(info)
    question, attached = question_message(request, info, budget.files, turn.emit)
    conversation.add(question)
    found = await retrieve_context(
        checkout.index, request, budget.passages, model, conversation, turn.emit
    )
    files = await read_pinned(checkout.project.root, conversation.pinned, turn.emit)
    pinned = fit_files(files, budget.files, turn.emit)
    for passage in (*attached, *pinned):
        path = checkout.project.root / passage.path
        turn.versions[passage.path] = await asyncio.to_thread(file_digest, path)
    return Code(attached, pinned, found)
