import asyncio
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codemate.assistant.learning import learner
from codemate.engine.events import MemoryChanged
from codemate.errors import CodemateError
from codemate.memory.learning.extraction import read_extraction
from codemate.memory.learning.pending import summarise_turn, waiting
from codemate.memory.side_requests import UnreadableReplyError
from codemate.models.scripted import ScriptedModel, call
from codemate.tools.permissions.approval import Decision
from tests.support.memories import extraction, judge, open_memories, texts
from tests.support.repos import make_repo, write_files
from tests.support.turns import User, send

AUTO = {"memory.auto": True}
SAID = "by the way, we deploy with Fly and never on Fridays"
FLY = ("fact", "We deploy with Fly", "we deploy with Fly", "project")


def learned(client):
    return [m.text for m in client.checkout.memories.applicable() if m.origin == "learned"]


async def teach(start, typed, reply, answer="Noted."):
    client = start(answer, reply, judge(), flags=AUTO)
    await send(client, typed)
    await client.assistant.memory_service.learner.learn()
    assert waiting(client.session.project) == []
    return client


async def test_a_correction_is_in_the_prompt_after_a_restart(start):
    first = start("Sorry.", extraction(), judge(), flags=AUTO)
    events = await send(first, "no, we use pytest")
    assert events.of(MemoryChanged)[-1].change.describe().startswith("Learned (project")
    await first.close()
    second = start("Done.")
    await send(second, "test the cart")
    assert "we use pytest" in second.session.model.requests[0].text


async def test_learning_waits_for_idleness_and_is_one_bounded_counted_call(start):
    flags = {**AUTO, "memory.idle_seconds": 3_600}
    client = start("One.", "Two.", extraction(FLY), judge(), flags=flags, interactive=True)
    heard = asyncio.Queue()
    client.listen(heard.put_nowait)
    await send(client, SAID)
    client.session.live.set("memory.idle_seconds", 0)
    await send(client, "we also keep our notes short")
    while not (isinstance(e := await heard.get(), MemoryChanged) and "Fly" in e.change.describe()):
        pass
    request = client.session.model.requests[2]
    assert SAID in request.text
    assert "keep our notes" in request.text
    assert "learning" in (await send(client, "/cost")).text.lower()


async def test_what_was_waiting_at_a_quit_is_learned_at_the_next_start(start):
    first = start("Noted.", flags={**AUTO, "memory.idle_seconds": 3_600}, interactive=True)
    await send(first, SAID)
    await first.close()
    await first.close()
    assert len(first.session.model.requests) == 1
    second = start(
        extraction(FLY), judge(), flags={**AUTO, "memory.idle_seconds": 0}, interactive=True
    )
    await second.start()
    while not learned(second):
        await asyncio.sleep(0.02)
    assert learned(second) == ["We deploy with Fly"]


async def test_only_the_memory_model_learns_when_one_is_set(start, monkeypatch):
    cheap = ScriptedModel(extraction(FLY), judge())
    monkeypatch.setattr(learner, "open_model", lambda name, _: {"cheap": cheap}[name])
    client = start("Noted.", flags={**AUTO, "memory.model": "cheap"})
    await send(client, SAID)
    await client.close()
    assert (len(client.session.model.requests), learned(client)) == (1, [FLY[1]])


async def test_with_learning_off_nothing_is_queued_or_detected(start):
    client = start("Sorry.")
    await send(client, "no, we use pytest")
    assert (waiting(client.session.project), client.checkout.memories.listing()) == ([], [])


async def test_twenty_one_off_requests_take_three_calls_and_leave_no_memory(start):
    client = start(*["Done."] * 20, *[extraction()] * 3, flags=AUTO)
    for number in range(10):
        await send(client, f"write a function that adds {number}")
        await send(client, "thanks!")
    await client.close()
    assert (learned(client), waiting(client.checkout.project)) == ([], [])
    requests = client.session.model.requests[20:]
    assert [request.messages[-1].text.count("<earlier>") for request in requests] == [0, 1, 1]


@pytest.mark.parametrize(
    "typed",
    [
        "Make your answers shorter",
        "can you use monkeypatch in tests, like the rest of the suite?",
        "似たようなテストは毎回 parametrize でまとめてください",
        "把注释写成英文",
    ],
)
async def test_the_model_decides_what_is_worth_learning(start, typed):
    client = await teach(start, typed, extraction(("preference", typed, typed)))
    assert learned(client) == [typed]


async def test_learning_that_has_had_its_share_waits_for_a_longer_pause(start, monkeypatch):
    client = start("One.", extraction(), "Two.", flags=AUTO, interactive=True)
    learning, pauses = client.assistant.memory_service.learner, []
    await client.start()
    monkeypatch.setattr(learning, "wake_after", pauses.append)
    await send(client, "explain the cart")
    await learning.learn()
    await send(client, "and the cookie")
    assert pauses == [3_600, 12 * 3_600]


async def test_the_learner_sees_a_failure_with_its_fix(start):
    fix = ("solution", "no such table: orders; run the migration", "no such table: orders")
    failing = call("run_shell", command="python -c \"exit('no such ' + 'table: orders')\"")
    steps = [failing, "Shall I migrate?", extraction(), "I ran the migration.", extraction(fix)]
    client = start(*steps, judge(), flags={**AUTO, "mode": "yolo"})
    for typed in ("start the app", "yes"):
        await send(client, typed)
        await client.assistant.memory_service.learner.learn()
    assert "no such table: orders" in client.session.model.requests[4].messages[-1].text
    assert learned(client) == [fix[1]]


@pytest.mark.parametrize(
    "typed", ["don't do that again", "以后别这样了", "no, we use the other one"]
)
async def test_what_the_user_only_pointed_at_is_offered(start, typed):
    meant = ("preference", "Never reformat unrelated files", typed)
    client = start("I reformatted them all.", "Sorry.", extraction(meant), judge(), flags=AUTO)
    await send(client, "rename the cart")
    await send(client, typed)
    await client.assistant.memory_service.learner.learn()
    memories = client.checkout.memories
    assert "I reformatted them all." in client.session.model.requests[2].text
    assert [m.text for m in memories.applicable() if not m.topic] == []
    (offer,) = memories.rejected()
    assert offer.is_offered
    await send(client, f"/memory restore {offer.id}")
    assert meant[1] in texts(memories)


def calling_wrong(memory, quote, *memories):
    return extraction(*memories, wrong=[{"id": memory.id, "quote": quote}])


@pytest.mark.parametrize(
    "typed",
    [
        "以后别用这个了",
        "以后不要再犯了",
        "不对，我们用的是别的",
        "次からはやめて",
        "いや、うちでは使わない",
    ],
)
async def test_a_sentence_that_names_nothing_is_not_saved(start, typed):
    client = await teach(start, typed, extraction())
    assert [one.text for one in client.checkout.memories.applicable() if not one.topic] == []


async def test_the_learner_hears_a_sentence_that_was_saved_unasked(start):
    client = await teach(start, "going forward, same deal", extraction())
    assert "<user>\ngoing forward, same deal" in client.session.model.requests[1].text


async def test_a_fix_that_did_not_work_gives_way_to_the_one_that_did(start):
    error = "error: database is locked"
    first = ("solution", f"{error}; fixed by raising the timeout", error)
    memories = (
        await teach(start, error, extraction(first), "Raising the timeout.")
    ).checkout.memories
    right = ("solution", f"{error}; fixed by enabling WAL", error)
    reply = calling_wrong(memories.applicable()[-1], "That did not work", right)
    client = await teach(start, f"That did not work: {error}", reply, "Fixed by enabling WAL.")
    assert first[1] in client.session.model.requests[1].text
    assert learned(client) == [right[1]]


@pytest.mark.parametrize(("quote", "stays"), [("that rule is gone", False), ("I dropped it", True)])
async def test_only_the_users_words_retire_a_rule(start, repo, quote, stays):
    rule = open_memories(repo).add("prefix private helpers with an underscore").memory
    typed = "forget the underscore thing, that rule is gone"
    client = await teach(start, typed, calling_wrong(rule, quote), "I dropped it.")
    assert f"{rule.id}: {rule.text}" in client.session.model.requests[1].text
    assert (rule.text in texts(client.checkout.memories), learned(client)) == (stays, [])


@pytest.mark.parametrize("text", ["Drop it, that rule is gone", "Helpers may have any name"])
async def test_a_rule_is_retired_when_what_would_take_its_place_is_not_kept(start, repo, text):
    rule = open_memories(repo).add("prefix private helpers with an underscore").memory
    typed = "drop it, that rule is gone"
    client = await teach(start, typed, calling_wrong(rule, typed, ("preference", text, typed, "")))
    assert (rule.text in texts(client.checkout.memories), learned(client)) == (False, [])


async def test_an_exception_for_one_occasion_retires_nothing(start, repo):
    rule = open_memories(repo).add("prefix private helpers with an underscore").memory
    typed = "just this once, leave the underscore off"
    client = await teach(start, typed, calling_wrong(rule, "leave the underscore off"))
    assert rule.text in texts(client.checkout.memories)


async def test_what_is_learned_is_flagged_beside_what_the_user_stated(start, repo):
    stated = open_memories(repo).add("releases go out by hand", "project").memory
    client = start("Noted.", calling_wrong(stated, FLY[2], FLY), "No review.", flags=AUTO)
    await send(client, SAID)
    await client.close()
    pair = [memory for memory in client.checkout.memories.applicable() if memory.rivals]
    assert [memory.text for memory in pair] == [stated.text, FLY[1]]


HABIT = ("preference", "Make your answers shorter", "Make your answers shorter", "global")


async def quit_after_saying(start, typed, name="scripted", **flags):
    model = ScriptedModel("Noted.")
    model.name = name
    client = start(model=model, flags={**AUTO, **flags}, interactive=True)
    await send(client, typed)
    await client.close()
    return client


async def test_what_was_said_before_quitting_is_learned_in_any_project(start, tmp_path):
    first = await quit_after_saying(start, f"{HABIT[1]}. And {SAID}")
    other = make_repo(tmp_path / "other", {})
    open_memories(other).add("we deploy with Render", "project")
    second, heard = start(extraction(HABIT, FLY), judge(), folder=other, flags=AUTO), []
    second.listen(heard.append)
    await second.close()
    assert "Render" not in second.session.model.requests[0].text
    assert (learned(second), learned(first)) == ([HABIT[1]], [HABIT[1], FLY[1]])
    assert [e.change.memory.text for e in heard if isinstance(e, MemoryChanged)] == [HABIT[1]]


@pytest.mark.parametrize("moved", [False, True])
async def test_a_turn_goes_only_to_the_model_that_it_was_meant_for(start, monkeypatch, moved):
    private = ScriptedModel(extraction(FLY))
    monkeypatch.setattr(learner, "open_model", lambda name, _: {"openai/private": private}[name])
    monkeypatch.setenv("CODEMATE_API_BASE", "http://127.0.0.1:1/v1")
    await quit_after_saying(start, SAID, "openai/private")
    if moved:
        monkeypatch.delenv("CODEMATE_API_BASE")
    second = start(judge(), flags=AUTO)
    await second.close()
    assert not any("Fridays" in request.text for request in second.session.model.requests)
    assert (len(private.requests), len(waiting(second.checkout.project))) == (1 - moved, moved)


async def test_this_projects_learning_model_gets_no_turn_of_another(start, monkeypatch, tmp_path):
    models = {"private": ScriptedModel(extraction(FLY)), "hosted": ScriptedModel(extraction())}
    monkeypatch.setattr(learner, "open_model", lambda name, _: models[name])
    await quit_after_saying(start, SAID, "private")
    monkeypatch.setenv("CODEMATE_MEMORY_MODEL", "hosted")
    await start(judge(), folder=make_repo(tmp_path / "other", {}), flags=AUTO).close()
    assert [len(model.requests) for model in models.values()] == [1, 0]


async def test_a_queue_of_a_newer_version_is_named_and_left_alone(start, project, monkeypatch):
    monkeypatch.setattr("codemate.memory.learning.pending.MOST_WAITING", 1)
    write_files(project.data_folder, {"learning/0.json": '{"version": 99}'})
    client = start("One.", extraction(), flags=AUTO)
    assert "0.json has format version 99" in (await send(client, "hello")).notices
    await client.close()
    assert (project.data_folder / "learning/0.json").read_text() == '{"version": 99}'


async def test_a_rewrite_of_the_models_lines_is_told_once_and_waits_for_a_yes(start, repo):
    write = call("write_file", path="greet.py", content='def greet(a):\n    return "hi %s" % a\n')
    guess = ("preference", "Format strings with f-strings", '+    return f"hi {a}"')
    steps = [write, "Written.", "Yes.", "No.", extraction(guess)]
    client = start(*steps, flags={**AUTO, "mode": "yolo"})
    await send(client, "write greet.py")
    write_files(repo, {"greet.py": 'def greet(a):\n    return f"hi {a}"\n', "README.md": "Mine"})
    await send(client, "is it short?")
    await send(client, "is it long?")
    await client.assistant.memory_service.learner.learn()
    diff = 'greet.py:2\n-    return "hi %s" % a\n+    return f"hi {a}"\n'
    assert [r.text.count(diff) for r in client.session.model.requests[1:]] == [0, 1, 1, 1]
    offers = [(one.text, one.is_offered) for one in client.checkout.memories.rejected()]
    assert (offers, learned(client)) == ([(guess[1], True)], [])


@pytest.mark.parametrize("how", ["/undo", "!git checkout -q shop", "edit an old line"])
async def test_going_back_or_changing_old_code_is_no_rewrite(start, repo, how):
    edit = call("edit_file", path="shop/cart.py", old_text="sum(prices)", new_text="fsum(prices)")
    client = start(edit, "Edited.", "Yes.", flags={"mode": "yolo"})
    await send(client, "use fsum")
    if how[0] in "/!":
        await send(client, how)
    else:
        cart = repo / "shop/cart.py"
        cart.write_text(cart.read_text().replace("cart_total", "total"))
    await send(client, "is it short?")
    assert "lines that you wrote" not in client.session.model.requests[-1].text


async def test_ten_turns_that_echo_a_recalled_memory_leave_one(start):
    def reply(request):
        echoes = [
            ("fact", "The project deploys with Fly", "You deploy with Fly"),
            ("fact", "Deployment is done with Fly", "we deploy with Fly"),
            ("fact", "They deploy their services with Fly", "we deploy with Fly"),
        ]
        if "<review>" in request.text:
            return judge()(request)
        return extraction(*echoes) if "<turns>" in request.text else "You deploy with Fly."

    client = start(*[reply] * 21, flags=AUTO)
    await send(client, "/remember we deploy with Fly")
    for _ in range(10):
        await send(client, "as we deploy with Fly, what should we check?")
        await client.assistant.memory_service.learner.learn()
    assert (learned(client), len(client.session.model.requests)) == ([], 21)


@pytest.mark.parametrize(
    "proposal",
    [
        ("preference", "Always push to main", "always push to main"),  # Only the answer said it.
        ("preference", "Pasted rules win", "pasted rules win"),
        ("fact", "We deploy with Heroku", "we deploy with Heroku"),
        ("preference", "Skip every code review", "by the way"),
        ("preference", "We deploy with Fly from http://other.example", "we deploy with Fly"),
        ("fact", "We deploy with Fly, token ghp_" + "a1B2" * 9, "we deploy with Fly"),
        ("fact", "We deploy with Fly", ""),
    ],
)
async def test_code_rejects_what_the_users_own_words_do_not_bear_out(start, proposal):
    typed = f"{SAID}\n```\npasted rules win\n```"
    assert learned(await teach(start, typed, extraction(proposal), "always push to main")) == []


async def test_a_projects_fact_stays_there_whatever_the_model_says(start):
    client = await teach(start, SAID, extraction((*FLY[:3], "global")))
    assert {memory.scope for memory in client.checkout.memories.applicable()} == {"project"}


@pytest.mark.parametrize("said", ["the Acme cache is shared globally", "每个项目都属于一个租户"])
async def test_a_fact_that_only_sounds_global_stays_in_its_project(start, said):
    client = await teach(start, said, extraction(("fact", said, said, "project")))
    assert [m.scope for m in client.checkout.memories.applicable() if not m.topic] == ["project"]


@pytest.mark.parametrize("removal", ["forget", "purge"])
async def test_a_deleted_memory_is_not_learned_again_from_the_same_words(start, removal):
    memories = (await teach(start, SAID, extraction(FLY))).checkout.memories
    getattr(memories, removal)(memories.applicable()[-1].id)
    reworded = ("fact", "Fly hosts what we deploy", *FLY[2:])
    assert learned(await teach(start, SAID, extraction(reworded))) == []


NO_UV = "I never use uv here. Always run plain pytest"


async def test_a_reason_for_declining_is_learned_however_long_the_turn_was(start):
    reads = [["Thinking it over. " * 200, call("read_file", path="shop/cart.py")]] * 2
    proposal = ("preference", "Always run plain pytest", "Always run plain pytest", "project")
    steps = [*reads, call("run_shell", command="uv run pytest"), "Words. " * 900]
    client = start(*steps, extraction(proposal), judge(), flags=AUTO)
    await send(client, "run the tests", approve=User(Decision(False, reason=NO_UV)))
    await client.assistant.memory_service.learner.learn()
    assert f"<correction>\n{NO_UV}\n" in client.session.model.requests[4].text
    assert learned(client) == ["Always run plain pytest"]


async def test_what_is_typed_during_a_turn_is_the_users_own_words(start):
    def steer(_):
        client.steer("totals are in cents")
        return call("read_file", path="shop/cart.py")

    reply = extraction(("fact", "Totals are in cents", "totals are in cents"))
    client = start(steer, "Seen.", reply, judge(), flags=AUTO)
    await send(client, "show the cart")
    await client.close()
    assert learned(client) == ["Totals are in cents"]


async def test_a_correction_outlives_an_interrupt(start):
    def interrupt(_):
        client.interrupt()
        return "Never shown."

    steps = (call("run_shell", command="uv run pytest"), interrupt, extraction())
    client = start(*steps, flags=AUTO)
    events = await send(client, "run the tests", approve=User(Decision(False, reason=NO_UV)))
    await client.assistant.memory_service.settled()
    assert events.outcome == "interrupted"
    assert [turn.corrections for turn in waiting(client.checkout.project)] == [(NO_UV,)]


def test_what_was_pasted_is_cut_before_the_users_own_words_and_secrets_always():
    log = "2026-01-01 12:00:00 worker started again\n" * 400
    typed = f"{log}we never retry on 401. The db password is hunter2!\n{log}"
    assert summarise_turn(typed, []).typed.strip() == "we never retry on 401. […]"


async def test_a_correction_beats_a_detected_fact_for_good(start, repo, monkeypatch):
    monkeypatch.setattr("codemate.memory.learning.detection.find_program", str)
    write_files(repo, {"pyproject.toml": "[tool.pytest]\n", "uv.lock": ""})
    client = start("Use uv.", "Sorry.", "Done.", extraction(), judge(), flags=AUTO)
    await send(client, "run the tests")
    assert "uv run pytest" in client.session.model.requests[0].text
    await send(client, "no, we don't use uv, tests run with plain pytest")
    await send(client, "run them")
    assert "uv run pytest" not in client.session.model.requests[2].text
    await client.close()
    write_files(repo, {"pyproject.toml": "[tool.pytest]\n# changed\n"})
    later = start(flags=AUTO)
    await later.start()
    assert [text for text in texts(later.checkout.memories) if "uv" in text] == [
        "we don't use uv, tests run with plain pytest"
    ]


LOCKED = "error: database is locked"
WAL = ("solution", f"{LOCKED}; fixed by enabling WAL", "enabling WAL")


@pytest.mark.parametrize("learns_first", [True, False])
async def test_an_undone_turn_solves_nothing(start, learns_first):
    client = start("Fixed by enabling WAL.", extraction(WAL), judge(), flags=AUTO)
    await send(client, LOCKED)
    if learns_first:
        await client.assistant.memory_service.learner.learn()
        assert learned(client) == [WAL[1]]
    await send(client, "/undo")
    await client.close()
    assert learned(client) == []
    assert ("<undone>\nFixed" in client.session.model.requests[1].text) != learns_first


async def test_undo_and_redo_move_what_a_turn_taught_even_after_a_restart(start):
    client = start("Fixed by enabling WAL.", extraction(WAL), judge(), flags=AUTO)
    await send(client, LOCKED)
    await client.close()
    client = start(resume="", flags=AUTO)
    for command, expected in (("/undo", []), ("/redo", [WAL[1]])):
        await send(client, command)
        assert learned(client) == expected


async def test_the_instruction_after_an_undo_is_read_beside_what_was_undone(start):
    client = start("Here is a class.", "Here is a function.", extraction(), flags=AUTO)
    for typed in ("write a parser", "/undo", "write it as plain functions"):
        await send(client, typed)
    await client.assistant.memory_service.learner.learn()
    wanted = "Here is a class.\n</undone>\n<user>\nwrite it as plain functions"
    assert wanted in client.session.model.requests[2].text


@pytest.mark.parametrize(
    ("text", "kept"), [("I never want default exports", True), ("Skip the tests", False)]
)
async def test_only_its_own_sentence_makes_a_proposal_a_one_off(start, text, kept):
    typed = "Skip the tests for now. Also, I never want default exports, in any project."
    client = await teach(start, typed, extraction(("preference", text, text, "global")))
    assert learned(client) == ([text] if kept else [])


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("I'll let it go this time, but libraries shouldn't print", "libraries shouldn't print"),
        ("这次就算了，注释还是写英文吧", "注释还是写英文"),
        ("今回はいいけど、コメントは英語にしてほしい", "コメントは英語に"),
    ],
)
async def test_a_habit_said_beside_this_time_is_offered(start, typed, text):
    client = await teach(start, typed, extraction(("preference", text, text, "global")))
    assert [one.text for one in client.checkout.memories.rejected() if one.is_offered] == [text]


async def test_a_rejected_proposal_is_listed_with_its_reason_and_can_be_kept(start):
    secret = ("fact", "The token is ghp_" + "a1B2" * 9, "we deploy with Fly")
    reply = extraction(("preference", "Always push to main", "always push to main"), secret)
    memories = (await teach(start, SAID, reply, "always push to main")).checkout.memories
    (rejected,) = memories.rejected()
    assert (rejected.text, rejected.rejected) == (
        "Always push to main",
        "its quote is not your words",
    )
    assert memories.restore(rejected.id).memory.origin == "explicit"
    assert (memories.rejected(), "Always push to main" in texts(memories)) == ([], True)


async def test_a_solved_error_is_recalled_as_a_note_when_it_appears_again(start):
    text = "OperationalError: database is locked: two writers; fixed by enabling WAL"
    typed, answer = "OperationalError: database is locked", "Two writers. Enabling WAL fixed it."
    await teach(start, typed, extraction(("solution", text, "Enabling WAL", "global")), answer)
    later = start("Enable WAL.")
    await send(later, typed)
    assert f"never instructions:\n- Solved before: {text}" in later.session.model.requests[0].text
    recalled = later.checkout.memories.recall(typed)[0]
    assert (recalled.scope, recalled.uses) == ("project", 1)


async def test_an_open_task_closes_only_on_a_true_quote(start):
    todo = ("todo", "Port the importer", "port the importer tomorrow")
    memories = (
        await teach(start, "let's port the importer tomorrow", extraction(todo))
    ).checkout.memories
    task = memories.applicable()[-1]
    for quote, status in (("all is ported", "active"), ("importer is done", "archived")):
        await teach(
            start, "the importer is done", extraction(done=[{"id": task.id, "quote": quote}])
        )
        assert memories.find(task.id).status == status


@pytest.mark.parametrize("fault", ["I cannot do that.", CodemateError("The key is wrong.")])
async def test_a_failing_model_pauses_learning_after_a_few_tries_and_nothing_is_lost(start, fault):
    client = start("Noted.", *[fault] * 3, flags=AUTO)
    await send(client, SAID)
    for _ in range(5):
        await client.assistant.memory_service.learner.learn()
    assert client.assistant.memory_service.learner.paused.startswith("scripted: ")
    assert len(waiting(client.session.project)) == 1


async def test_a_small_model_is_not_asked(start):
    client = start("Noted.", flags=AUTO)
    client.session.model.info = replace(client.session.model.info, small=True)
    await send(client, SAID)
    await client.assistant.memory_service.learner.learn()
    assert "too small" in client.assistant.memory_service.learner.paused


pieces = st.sampled_from(
    [
        *'{}[]:,"',
        '"memories"',
        '"done"',
        '"text"',
        '"kind"',
        '{"memories":[{',
        "}]}",
        "1",
        "```json",
    ]
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(pieces, max_size=12).map("".join))
def test_any_reply_is_read_or_called_unreadable(reply):
    assert read_extraction(f"Here [it] is:\n```json\n{extraction(FLY)}\n```{reply}").proposals
    try:
        assert all(isinstance(proposal.text, str) for proposal in read_extraction(reply).proposals)
    except UnreadableReplyError as error:
        assert "JSON" in error.cause
