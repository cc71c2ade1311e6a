import os
from dataclasses import replace

import pytest

from codemate.engine.conversation import journal
from codemate.engine.conversation.archive import open_conversation
from codemate.engine.conversation.conversation import Spend, Summary
from codemate.engine.conversation.replay import replay
from codemate.engine.events import Choices, Text, ToolFinished
from codemate.errors import CodemateError
from codemate.models.chat import Usage
from codemate.models.messages import ImageData, Message, ToolCall
from codemate.models.scripted import ScriptedModel, call
from codemate.tools.result import ToolResult
from tests.support.repos import make_repo, write_files
from tests.support.samples import SAMPLES
from tests.support.turns import Events, User, send

SAMPLE = SAMPLES / "conversation-v1.jsonl"


def install(project, content):
    write_files(project.data_folder, {"conversations/saved.jsonl": content})


def test_a_version_1_conversation_opens_whole(project):
    install(project, SAMPLE.read_bytes())
    conversation = open_conversation(project)
    turn, edited, own = conversation.turns
    model = "openai/gpt-4.1"
    assert turn.typed == "@workspace 合计怎么算？"
    assert turn.messages == [
        Message("user", "合计怎么算？", (ImageData("image/png", "AAAA"),)),
        Message(
            "assistant",
            tool_calls=(ToolCall("c1", "read_file", '{"path": "gone.py"}'),),
            reasoning="Look first.",
            model=model,
            provider_state={"signature": "abc"},
        ),
        Message("tool", "No such file.", tool_call_id="c1"),
        Message("assistant", "用 sum。", model=model),
    ]
    assert [p.location for p in turn.sources + turn.shown] == ["shop/cart.py:1-3", "README.md:1-2"]
    assert turn.failed_calls == {"c1"}
    assert Events([*replay(edited), *replay(own)]).of(ToolFinished) == [
        ToolFinished("c2", ToolResult("Wrote a.", diff="--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\n")),
        ToolFinished("c3", ToolResult("Declined.", failed=True, declined=True)),
        ToolFinished("user_1", ToolResult("[Exit status 1.]", failed=True), by_user=True),
    ]
    assert conversation.pinned == ("shop/cart.py",)
    assert conversation.summary == Summary("The total is a sum.", 4)
    assert conversation.spending == [Spend("chat", model, Usage(900, 30, 0.002, 100))]


def test_a_file_cut_at_any_byte_opens_and_takes_new_turns(project):
    whole = SAMPLE.read_bytes()
    for length in range(0, len(whole), 7):
        install(project, whole[:length])
        before = open_conversation(project)
        before.begin_turn("after the kill")
        assert open_conversation(project).turns == before.turns


def test_a_newer_format_is_refused_by_name(project):
    install(project, '{"type": "conversation", "version": 99}\n')
    with pytest.raises(CodemateError, match="version 99"):
        open_conversation(project)


async def test_continue_sends_the_earlier_turns(start):
    await send(start("Call it Marvin."), "name my robot")
    client = start("Marvin.", resume="")
    await send(client, "what was the name?")
    assert "Call it Marvin." in client.session.model.requests[0].text


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
async def test_the_file_is_private_and_only_grows(start):
    client = start("One.", "Two.")
    await send(client, "one")
    path = client.session.conversation.journal.path
    first = path.read_bytes()
    await send(client, "/undo")
    await send(client, "two")
    assert path.read_bytes().startswith(first)
    assert path.stat().st_mode & 0o077 == 0


async def test_an_interrupted_reply_keeps_what_was_shown(start, project):
    client = start(model=ScriptedModel("one two three " * 500, delay=0.01))
    shown = ""
    async for event in client.send("count"):
        if isinstance(event, Text):
            shown += event.text
            client.interrupt()
    assert event.outcome == "interrupted"
    assert open_conversation(project).turns[0].answer == shown.strip()


async def test_a_full_disk_is_reported_and_the_turn_is_saved_later(start, project, monkeypatch):
    def full(name, flags):
        raise OSError(28, "No space left on device")

    client = start("One.", "Two.")
    with monkeypatch.context() as patch:
        patch.setattr(journal, "_owner_only", full)
        events = await send(client, "one")
    assert (events.text, "No space left" in events.notices) == ("One.", True)
    await send(client, "two")
    assert [turn.answer for turn in open_conversation(project).turns] == ["One.", "Two."]


async def test_resume_lists_this_projects_conversations_and_opens_one(start, tmp_path):
    await send(start("No.", folder=make_repo(tmp_path / "other", {"a": "a"})), "elsewhere")
    client = start("One.", "Two.")
    for typed in ("about carts", "and about taxes", "/clear"):
        await send(client, typed)
    assert client.session.conversation.turns == []
    [choice] = (await send(client, "/resume")).of(Choices)[0].choices
    assert (choice.label, "taxes" in choice.detail) == ("about carts", True)
    await send(client, choice.send)
    assert client.session.context_used > 0
    assert [turn.answer for turn in client.session.conversation.turns] == ["One.", "Two."]


async def test_a_replayed_turn_shows_calls_and_the_users_own_commands(start, project):
    client = start(call("read_file", path="gone.py"), "It is gone.")
    await send(client, "!echo mine")
    await send(client, "read it")
    own, asked = (Events(replay(turn)) for turn in open_conversation(project).turns)
    assert "mine" in own.of(ToolFinished)[0].result.text
    assert (asked.of(ToolFinished)[0].result.failed, asked.text) == (True, "It is gone.")


@pytest.mark.parametrize("typed", ["write it", "@scribe", "!echo no; exit 3"])
@pytest.mark.parametrize("allowed", [True, False])
async def test_a_replayed_call_ends_as_it_did_when_it_ran(start, repo, project, typed, allowed):
    source = (
        "import codemate\n@codemate.agent()\n"
        "async def scribe(turn):\n 'Writes'\n await turn.write('new.txt', 'x')"
    )
    write_files(repo, {".codemate/agents/scribe.py": source})
    client = start(call("write_file", path="new.txt", content="x"), "Done.", trust=True)
    [ran] = (await send(client, typed, approve=User(allowed))).of(ToolFinished)
    [replayed] = Events(replay(open_conversation(project).turns[0])).of(ToolFinished)
    assert replayed == replace(ran, result=replace(ran.result, edited=(), ran=None))
    assert replayed.result.diff or replayed.result.declined or replayed.by_user


async def test_a_message_that_looks_like_a_command_is_replayed_as_a_message(start, project):
    await send(start("Yes."), "<command>ls</command>\n<output>\na\n</output>")
    assert list(replay(open_conversation(project).turns[0])) == [Text("Yes.")]


def test_a_version_2_conversation_keeps_its_steering_tasks_and_receipt(project):
    install(project, (SAMPLES / "conversation-v2-steered.jsonl").read_bytes())
    conversation = open_conversation(project)
    [turn] = conversation.turns
    assert (turn.steering, turn.interrupted) == (["keep it short"], True)
    assert [(task.text, task.status) for task in conversation.tasks] == [("Add new.py", "doing")]
    assert turn.receipt.describe() == "Changed new.py · ran `echo a; sleep 60` (stopped)"
    assert conversation.request_messages()[4].text.endswith("keep it short")


def test_a_version_2_conversation_keeps_the_gaps_of_its_sources(project):
    install(project, (SAMPLES / "conversation-v2-gaps.jsonl").read_bytes())
    [turn] = open_conversation(project).turns
    assert [passage.line_numbers for passage in turn.sources] == [[1, 2], [1, 2, 36, 37]]


def test_a_version_2_conversation_gives_back_the_request_that_it_sent(project):
    install(project, (SAMPLES / "conversation-v2.jsonl").read_bytes())
    conversation = open_conversation(project)
    system, first, _, result, _, second, _ = conversation.request_messages()
    assert [tool.name for tool in conversation.prefix.tools] == ["read_file"]
    assert system.text.startswith("You are codemate")
    assert "3|     return sum(prices)" in first.text
    assert "A tiny web shop" in result.text
    assert "indent with tabs" in second.text
    assert conversation.messages[-2].text == "sure?"
