"""Runs tool calls, and reports them as events."""

from codemate.engine.events import ToolFinished, ToolOutput, ToolStarted
from codemate.engine.exchange import Exchange
from codemate.models.messages import ToolCall
from codemate.tools.tool import Tool, ToolContext, ToolResult
from codemate.tools.toolbox import summarise


async def run_call(
    exchange: Exchange, call: ToolCall, tools: tuple[Tool, ...] | None = None
) -> ToolResult:
    """Run one tool call where the user can see it."""
    exchange.join_conversation()
    exchange.emit(ToolStarted(call, summarise(call)))
    context = ToolContext(
        call.id,
        exchange.approve,
        lambda text: exchange.emit(ToolOutput(call.id, text)),
        exchange.typed,
    )
    result = await exchange.session.toolbox.call(call, context, tools)
    exchange.emit(ToolFinished(call.id, result))
    return result
