"""Runs tool calls: the checks before each, the tool itself, and what follows from its result."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from codemate.engine.answering import Answering, direct_tools
from codemate.engine.context.file_guard import check_version
from codemate.engine.context.path_rules import add_path_rules
from codemate.engine.events import MemoryChanged, ToolFinished, ToolOutput, ToolStarted
from codemate.engine.turn_context import CallContext, TurnContext
from codemate.errors import CodemateError
from codemate.models.messages import ToolCall
from codemate.models.tokens import count_tokens
from codemate.runtime.resources import prompt
from codemate.tools.dialects import in_own_dialect
from codemate.tools.excerpts import without_middle
from codemate.tools.files.blocks import edit_calls
from codemate.tools.mcp.tool_search import real_call
from codemate.tools.permissions.approval import UNATTENDED
from codemate.tools.permissions.gate import DeclinedError
from codemate.tools.permissions.restrictions import check_restrictions
from codemate.tools.result import EditBatch, SkippedError, Stops, ToolResult, failure
from codemate.tools.shell.kept import without_kept
from codemate.tools.shell.output import Output, interrupted
from codemate.tools.tool import parse_arguments, text_argument
from codemate.tools.toolbox import ToolSet
from codemate.workspace.secret_survey import learn_secrets
from codemate.workspace.secrets import mask
from codemate.workspace.text import digest, encodable, split_lines

log = logging.getLogger(__name__)

_LEAST_TOKENS = 400
_STOPPED = "Not run, because of the result of an earlier call in this reply."


async def run_calls(work: Answering, calls: Sequence[ToolCall]) -> Stops:
    """In order, except that neighbouring reads run together. Returns what a result `stops`."""
    stops: Stops = ""
    batch = await _edit_batch(work, calls)

    def only_reads(call: ToolCall) -> bool:
        tool = work.tools.get(call.name)
        return tool is not None and tool.read_only and not tool.alone

    async def run(call: ToolCall) -> None:
        nonlocal stops
        running = RunningCall(work.turn, work.tools, call)
        if stops:
            running.finish(failure(SkippedError(_STOPPED)))
        else:
            later = calls[calls.index(call) + 1 :]
            result = await run_call(running, work, batch, last=all(map(only_reads, later)))
            stops = stops or result.stops

    for together, neighbours in groupby(calls, only_reads):
        if together:
            async with asyncio.TaskGroup() as reads:  # An interrupt waits for each to be stored.
                for call in neighbours:
                    reads.create_task(run(call))
        else:
            for call in neighbours:
                await run(call)
    return stops


async def run_blocks(work: Answering, reply: str) -> bool:
    """Make the edits that a model without tool calls wrote as text. True if one went wrong."""
    calls = edit_calls(reply)
    batch = await _edit_batch(work, calls)
    results = [
        await run_call(
            RunningCall(work.turn, work.tools, call, direct=True),
            work,
            batch,
            last=call is calls[-1],
        )
        for call in calls
    ]
    if results:
        texts = mask("\n\n".join(result.text for result in results))
        work.turn.conversation.add_aside(prompt(__package__, "blocks-applied", results=texts))
    return any(one.caused_errors or (one.failed and not one.declined) for one in results)


async def call_tool(turn: TurnContext, call: ToolCall) -> ToolResult:
    """Run a call that no model made, with the same approval, hooks and undo."""
    running = RunningCall(turn, await direct_tools(turn, call.name), call, direct=True)
    return await run_call(running, None, EditBatch({}, turn.front_end.batches_edits))


async def run_call(
    running: "RunningCall", work: Answering | None, batch: EditBatch, *, last: bool = True
) -> ToolResult:
    """Run one call, and store its result however it ends.

    `work` is None if no model made it. It is `last` if no later call of its reply may write.
    """
    turn, result = running.context.turn, None
    try:
        stamps = await _before(running, work)
        result = await _attempt(running, _run_tool(running))
        if result.proposed:
            result = await _apply(running, result, work, batch)
        result = await _after(running, work, result, stamps)
    except CodemateError as error:
        result = failure(error)
    except BaseException:
        turn.ledger.record_interrupted(running.interrupt(result))
        raise
    try:  # The language servers, also after a failure: the reply's earlier edits wait for them.
        result = await turn.edit_checks.after_call(result, last=last)
    finally:
        running.finish(result)
    return result


async def _before(running: "RunningCall", work: Answering | None) -> Mapping[str, object]:
    """Raises if the call may not start. Returns what the ledger needs to see what it changes."""
    call, tool, turn = running.call, running.tool, running.context.turn
    if running.may_write:
        await turn.writer.acquire()  # It may wait long, so the checks come after it.
    if work and tool:
        work.guard.refuse_redactions(call, tool)
    check_restrictions(turn.restrictions, call, turn.session.project.root)
    await turn.hook_runner.before_tool(call)
    command = text_argument(call, "command") if tool and tool.kind == "execute" else ""
    if command:
        await asyncio.to_thread(learn_secrets, turn.session.project.root, command)
    if work and command:
        await work.checks.before_command()
    stamps = await turn.ledger.before_change(command) if running.may_write else {}
    if work:
        work.steer.hold_call()
    return stamps


async def _run_tool(running: "RunningCall") -> ToolResult:
    """The mode, then approval, then the tool. Edits and commands put their own questions."""
    context = running.context
    tool = running.tools.find(running.call.name, context.gate.mode)
    arguments = parse_arguments(running.call)
    context.gate.check_not_denied(tool.name)
    if tool.read_only or tool.asks_itself:
        result = await tool.run(context, arguments)
    else:
        await context.gate.check_tool(
            tool.name, json.dumps(arguments, ensure_ascii=False, indent=2)
        )
        async with context.undo.watching(context.show_output):
            result = await tool.run(context, arguments)
    acted = tool.kind == "other" and not (tool.read_only or tool.polls or result.failed)
    return replace(result, acted=True) if acted else result


async def _apply(
    running: "RunningCall", proposal: ToolResult, work: Answering | None, batch: EditBatch
) -> ToolResult:
    """Have proposed edits checked against what their author has seen, approved and written."""
    from codemate.tools.files.edit.apply import apply_edits  # It loads parsers.

    context, turn = running.context, running.context.turn
    check = work.guard.check_edit if work else partial(check_version, versions=turn.versions)
    project, is_unsaved = turn.session.project, turn.front_end.has_unsaved_changes
    applying = apply_edits(proposal.proposed, context, project, check, batch, is_unsaved)
    result = await _attempt(running, applying)
    return replace(result, text=result.text + proposal.text)  # A remark on the arguments, if any.


async def _after(
    running: "RunningCall", work: Answering | None, result: ToolResult, stamps: Mapping[str, object]
) -> ToolResult:
    """Note what the call did, and add to its result what the model should know of that."""
    call, context, turn = running.call, running.context, running.context.turn
    if running.may_write:
        turn.writer.release_unless_written(result)
    if work:
        result = await work.guard.note(result, context.tokens)
        result = await work.builder.note_shown(result)
    _note_versions(turn.versions, result)
    own_lines = len(split_lines(result.text))
    result = await turn.hook_runner.after_tool(call, context, result)  # `after_edit` too.
    await turn.ledger.record(call.name, result, stamps)
    if work:
        result = await work.checks.add_to(result)
        result = await work.recall.add_to(result, context.tokens)
        result = await add_path_rules(context, call, running.tool, result)
    return replace(result, remark_lines=len(split_lines(result.text)) - own_lines)


async def _attempt(running: "RunningCall", step: Awaitable[ToolResult]) -> ToolResult:
    """A failure is a result for the model to read, and a result is cut to its share of tokens."""
    name, tokens = running.call.name, running.context.tokens
    try:
        result = await step
    except DeclinedError as error:
        reason = "" if error.reason == UNATTENDED else error.reason
        result = ToolResult(str(error), failed=True, declined=True, reason=reason)
    except CodemateError as error:
        result = failure(error)
    except Exception as error:  # A bug in one tool should not end the turn.
        log.exception("The tool %s failed", name)
        result = ToolResult(f"{name} failed: {type(error).__name__}: {error}", failed=True)
    if count_tokens(text := encodable(result.text)) > tokens:
        text = without_middle(text.split("\n"), tokens, lambda *_: "ask for less to see them")
    return replace(result, text=text)


async def _edit_batch(work: Answering, calls: Sequence[ToolCall]) -> EditBatch:
    """What the reply's edits propose. An edit tool changes nothing, so it can be asked early."""
    editors = {tool.name: tool for tool in work.tools.allowed if tool.kind == "edit"}
    ours = (in_own_dialect(call, work.tools.allowed) for call in calls)
    edits = [call for call in ours if call.name in editors]
    proposed = {}
    for call in edits if edits[1:] and work.turn.front_end.batches_edits else ():
        with suppress(Exception):  # The call will say so itself when its turn comes.
            context = work.turn.call_context(call.id, work.tools.approve, lambda _: None)
            result = await editors[call.name].run(context, parse_arguments(call))
            proposed[call.id] = result.proposed
    return EditBatch(proposed, work.turn.front_end.batches_edits)


def _note_versions(versions: dict[str, str], result: ToolResult) -> None:
    """An edit shows an agent nothing of what others changed elsewhere in the file."""
    if result.version and result.shown:
        versions[result.shown[0].path] = result.version
    for edit in result.edited:
        if edit.whole or versions.get(edit.place.name) in (None, digest(edit.before or b"")):
            versions[edit.place.name] = edit.version


class RunningCall:
    """A call from its start to its end, as the user sees it and the conversation stores it.

    A `direct` call is in no message of the model's, so the model is not sent its result.
    """

    def __init__(
        self, turn: TurnContext, tools: ToolSet, call: ToolCall, *, direct: bool = False
    ) -> None:
        self.call = in_own_dialect(real_call(call, tools.allowed), tools.allowed)
        self.tools = tools
        self.tool = tools.get(self.call.name)
        self.may_write = self.tool is not None and not self.tool.read_only
        tokens = max(tools.tokens, _LEAST_TOKENS)
        self.context: CallContext = turn.call_context(
            call.id, tools.approve, self._show, tokens, takes_images=tools.takes_images
        )
        self._turn = turn
        self._direct = direct
        self._output = Output()
        self._started = ToolStarted.of(self.call, tools.describe(self.call.name))
        turn.conversation.keep_turn()
        turn.emit(self._started)

    def finish(self, result: ToolResult) -> None:
        conversation, emit = self._turn.conversation, self._turn.emit
        if not result.masked:
            result = replace(result, text=mask(result.text))
        store = conversation.add_direct_call if self._direct else conversation.add_result
        store(self._started, result)
        emit(ToolFinished(self.call.id, result))
        if result.shown:
            conversation.add_shown(result.shown)
        if result.memory_change:
            emit(MemoryChanged(result.memory_change))

    def interrupt(self, result: ToolResult | None) -> ToolResult:
        """End the call with what it had printed, or with its `result` if it was done."""
        if result is None or result.proposed:
            ran = self.context.jobs.interrupted.pop(self.call.id, None)
            result = interrupted(self._output, self.context.tokens)
            text = without_kept(result.text, self._turn.session.project)
            result = replace(result, text=text, ran=ran)
        else:
            result = replace(result, text=f"{result.text}\n[The checks after it were interrupted.]")
        self.finish(result)
        return result

    def _show(self, text: str) -> None:
        self._output.add(text.encode(errors="replace"))
        self._turn.emit(ToolOutput(self.call.id, text))
