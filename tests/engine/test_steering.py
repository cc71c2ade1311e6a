"""A message typed during a turn reaches the model before it does anything more."""

import asyncio

import pytest

from codemate.engine.events import Steered, Text, ToolFinished, ToolOutput
from codemate.errors import CodemateError
from codemate.models.scripted import ScriptedModel, call
from tests.support.turns import Events, User, send

READ = call("read_file", path="shop/cart.py")
WRITE = call("write_file", path="new.py", content="import requests\n")


def typing(assistants, typed, step):
    """A step during which the user types."""

    def reply(request):
        assert assistants[0].steer(typed)
        return step

    return reply


async def test_calls_that_have_not_started_wait_for_the_message(start, repo):
    held = []
    assistant = start(typing(held, "wait, use httpx", [READ, WRITE]), "OK.", flags={"mode": "yolo"})
    held.append(assistant)
    events = await send(assistant, "hi")
    assert [one.result.skipped for one in events.of(ToolFinished)] == [True, True]
    assert not (repo / "new.py").exists()
    first, second = assistant.session.model.requests
    assert second.messages[: len(first.messages)] == first.messages
    assert [message.role for message in second.messages[-3:]] == ["tool", "tool", "user"]
    assert second.messages[-1].text.endswith("wait, use httpx")
    assert events.of(Steered) == [Steered("wait, use httpx")]
    assert assistant.conversation.turns[-1].steering == ["wait, use httpx"]
    assert not assistant.conversation.turns[-1].failed_calls


async def test_a_running_command_ends_and_its_result_comes_with_the_message(start, repo):
    waits = call("run_shell", command="echo begun; until [ -e go ]; do sleep 0.02; done; echo end")
    assistant = start([waits, WRITE], "OK.", flags={"mode": "yolo"})
    async for event in assistant.send("hi"):
        if isinstance(event, ToolOutput) and not (repo / "go").exists():
            assistant.steer("stop after this")
            (repo / "go").touch()
    ran, skipped, message = assistant.session.model.requests[-1].messages[-3:]
    assert "begun\nend" in ran.text
    assert skipped.text.startswith("Not run")
    assert message.text.endswith("stop after this")


async def test_a_message_during_the_last_reply_is_answered_in_the_same_turn(start):
    held = []
    assistant = start(typing(held, "and in Japanese?", "A cart."), "カート。")
    held.append(assistant)
    assert (await send(assistant, "what is it?")).text == "A cart.カート。"
    assert len(assistant.conversation.turns) == 1


async def test_a_message_in_place_of_an_answer_takes_the_question_back(start, repo):
    assistant = start(WRITE, "OK.")

    async def types_instead(request):
        assistant.steer("no, use httpx")
        await asyncio.Event().wait()

    events = await send(assistant, "hi", approve=types_instead)
    assert events.outcome == "finished"
    assert events.of(ToolFinished)[0].result.skipped
    assert not (repo / "new.py").exists()


async def test_what_the_message_mentions_is_attached(start):
    held = []
    assistant = start(typing(held, "see @shop/sessions.py", READ), "OK.")
    held.append(assistant)
    await send(assistant, "hi")
    assert "def sign_cookie" in assistant.session.model.requests[-1].messages[-1].text


async def test_commands_and_messages_to_other_agents_do_not_steer(start):
    accepted = []

    def reply(request):
        accepted.extend(map(assistant.steer, ["/undo", "!ls", "@git /commit", "/nonsense"]))
        return "OK."

    assistant = start(reply)
    await send(assistant, "hi")
    assert accepted == [False] * 4
    assert not assistant.steer("too late")


async def test_a_withdrawn_message_is_not_sent(start):
    def reply(request):
        assistant.steer("never mind")
        assistant.withdraw_steering()
        return READ

    assistant = start(reply, "OK.")
    await send(assistant, "hi")
    assert "never mind" not in assistant.session.model.requests[-1].text


async def test_steering_is_there_after_a_restart(start):
    held = []
    first = start(typing(held, "shorter, please", READ), "OK.")
    held.append(first)
    await send(first, "hi")
    await first.close()
    second = start("Yes.", resume="")
    assert Steered("shorter, please") in second.replay(second.conversation.turns[0])
    await send(second, "thanks")
    before = first.session.model.requests[-1].messages
    assert second.session.model.requests[0].messages[: len(before)] == before


async def test_the_model_is_told_once_that_it_was_interrupted(start):
    assistant = start(model=ScriptedModel("word " * 500, "OK.", "Fine.", delay=0.01))
    events = Events()
    async for event in assistant.send("hi", approve=User(True)):
        events.append(event)
        if isinstance(event, Text):
            assistant.interrupt()
    assert events.outcome == "interrupted"
    for typed in ("!echo between", "something else", "thanks"):
        await send(assistant, typed)
    _, second, third = assistant.session.model.requests
    assert "interrupted your last turn" in second.messages[-1].text
    assert third.text.count("interrupted your last turn") == 1


async def test_news_from_outside_the_turn_goes_with_the_next_request(start):
    def reply(request):
        assistant.session.tell_model("The server has ended.")
        return READ

    assistant = start(reply, "OK.")
    await send(assistant, "hi")
    assert "The server has ended." in assistant.session.model.requests[-1].messages[-1].text


async def test_news_outlives_a_request_that_fails(start):
    assistant = start(CodemateError("The line is down."), "OK.", "Fine.")
    assistant.session.tell_model("The server has ended.")
    for typed in ("hi", "hi", "thanks"):
        await send(assistant, typed)
    assert assistant.session.model.requests[-1].text.count("The server has ended.") == 1


async def test_the_model_is_not_told_to_act_while_the_user_has_more_to_say(start):
    held = []
    assistant = start(typing(held, "wait, change nothing", "I'll fix cart.py."), "Understood.")
    held.append(assistant)
    await send(assistant, "Fix the total")
    assert "no file has been changed" not in assistant.session.model.requests[-1].text


@pytest.mark.parametrize("token", ["ghp_" + "a1B2c3D4e5" * 4, "hunter2x9"])
async def test_a_secret_that_memory_refuses_is_neither_sent_nor_stored(start, token):
    held = []
    assistant = start(typing(held, f"remember that my password is {token}", READ), "OK.")
    held.append(assistant)
    await send(assistant, "hi")
    assert assistant.conversation.turns[-1].steering
    assert token not in assistant.conversation.journal.path.read_text("utf-8")
