"""A turn: prepare the request, ask the model, run its calls, and decide whether to go on.

A sub-agent is the same, with a conversation of its own: it `is_fresh`. What surrounds an answer is
in assistant/client.py: a wish to be remembered, the user's `turn_start` hooks, and the receipt.
"""

from dataclasses import replace
from functools import partial

from codemate.engine.answering import Answering, begin_answer
from codemate.engine.calls import run_blocks, run_calls
from codemate.engine.context.news import as_update
from codemate.engine.context.prompt import paragraphs
from codemate.engine.events import LimitReached, Notice, Progress, Text
from codemate.engine.language import in_users_language
from codemate.engine.limits import limit_reached
from codemate.engine.planning import take_as_plan
from codemate.engine.request import Request
from codemate.engine.sources import check_citations, show_passages
from codemate.engine.streaming import stream_reply
from codemate.engine.subagents import fresh_turn
from codemate.engine.turn_context import TurnContext
from codemate.models.chat import RefusedRequestError
from codemate.models.messages import Message
from codemate.models.text_tool_calls import text_tool_calls
from codemate.runtime.resources import prompt
from codemate.translation import phrase

_MOST_REPAIRS = 5


async def answer(turn: TurnContext, request: Request) -> str:
    """Stream the answer as events, keep it in the conversation, and return its text."""
    async with turn.one_answer:
        request = in_users_language(turn, request)
        turn = fresh_turn(turn, request.prompt) if request.fresh else turn
        if (model := request.model or turn.session.model) is None:
            await show_passages(turn, request)
            return ""
        work = await begin_answer(turn, request, model)
        await _work_until_done(work)
        text = paragraphs(*(step.text for step in work.steps if step.role == "assistant"))
        await check_citations(turn, text)
        return text


async def _work_until_done(work: Answering) -> None:
    turn, limits = work.turn, work.turn.session.settings.agent
    while True:
        await prepare_request(work)
        reply = await ask_model(work)
        if reply.tool_calls:
            if work.tools.can_edit and work.builder.sources and len(work.steps) == 1:
                turn.edit_checks.expect_edit(work.builder.sources[0])
            goes_on = await run_calls(work, reply.tool_calls) != "turn"
        else:
            goes_on = await should_continue(work, reply.text)
        if not goes_on:
            return
        cost = turn.conversation.turn_usage.cost
        if reason := limit_reached(work.steps, cost, work.tools, limits):
            turn.emit(LimitReached(reason))
            return


async def prepare_request(work: Answering) -> None:
    """Add all that the model has yet to be told, and then make it fit."""
    reason_to_rewrite = await work.builder.update()  # The question's code, or a change of mode.
    await work.recall.retract()
    await work.steer.deliver()
    if not work.turn.is_fresh:
        _add_news(work)
    await work.builder.fit_window(reason_to_rewrite)
    if not work.turn.is_fresh:
        await work.turn.session.gauge_context(work.builder.info)


async def ask_model(work: Answering) -> Message:
    """One reply. A request that the server refuses is repaired, if it can be, and sent again."""
    for _ in range(_MOST_REPAIRS):
        try:
            return await _request(work)
        except RefusedRequestError as refusal:
            if not await work.builder.repair(refusal):
                raise
            work.turn.session.correct(work.builder.info)
    return await _request(work)


async def should_continue(work: Answering, reply: str) -> bool:
    """The model has called no tool. The first reason to send it back to work has its way."""
    turn = work.turn
    if work.builder.takes_blocks() and await run_blocks(work, reply):
        return True  # An edit that it wrote as text has failed.
    if turn.is_fresh:
        return False
    return (
        work.steer.needs_answer
        or await take_as_plan(turn, work.tools.approve, reply)
        or await _ask_for_claimed_edit(work, reply)
        or await work.checks.sends_back(reply)
        or bool(turn.turn_hooks and await turn.turn_hooks.sends_back(reply))
    )


def _add_news(work: Answering) -> None:
    """Tell what has happened outside the turn, and that the one before was interrupted."""
    session, conversation = work.turn.session, work.turn.conversation
    for ended in session.jobs.take_ended():
        session.tell_model(ended.news)
    news, work.news_sent = session.news[work.news_sent :], len(session.news)
    *earlier, current = conversation.turns
    # A turn that reached no model, such as `!command`, may stand in between.
    last = next((one for one in reversed(earlier) if one.notes or one.prefix), None)
    if last and last.interrupted and all(message.role == "user" for message in current.messages):
        news.insert(0, prompt(__package__, "interrupted"))
    if news:
        conversation.add_aside(as_update(*news))


async def _request(work: Answering) -> Message:
    conversation, emit = work.turn.conversation, work.turn.emit
    prefix, messages = conversation.prefix, conversation.request_messages()
    specs = prefix.tools if prefix else tuple(tool.spec for tool in work.tools.tools)
    emit(Progress(phrase("Thinking")))
    accepted = partial(_on_accepted, work)
    reply = await stream_reply(
        work.model, messages, specs, emit, conversation=conversation.id, on_accepted=accepted
    )
    conversation.spend("chat", work.model.name, reply.usage)
    message = reply.message
    if not message.tool_calls and (calls := text_tool_calls(message.text, specs)):
        emit(Notice(phrase("The model wrote a tool call as text; running it as a call.")))
        message = replace(message, tool_calls=calls)
    conversation.add(message)
    return message


def _on_accepted(work: Answering) -> None:
    """Until the model begins to answer, the request may fail, and its news be needed again."""
    work.builder.report_sources()
    del work.turn.session.news[: work.news_sent]
    work.news_sent = 0


async def _ask_for_claimed_edit(work: Answering, reply: str) -> bool:
    """Ask once for the edit that a reply claims or announces, and that was never made."""
    turn, blocks = work.turn, work.builder.takes_blocks()
    can_edit = work.tools.can_edit and (blocks or work.builder.info.takes_tools)
    may_edit = turn.session.settings.current_mode.writes and not turn.ledger.was_declined
    if work.has_asked_for_edit or not (can_edit and may_edit):
        return False
    if not await turn.ledger.contradicts(turn.conversation, reply, promises=True):
        return False
    work.has_asked_for_edit = True
    turn.emit(Text("\n\n"))
    turn.emit(Notice(phrase("The reply speaks of a change that was not made; asking for it.")))
    how = "write the search/replace blocks" if blocks else "call the tools"
    turn.conversation.add_aside(prompt(__package__, "act", how=how))
    return True
