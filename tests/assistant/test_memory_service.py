import shutil

import pytest

from codemate.engine.events import Choices, MemoryChanged, Open
from codemate.memory.learning.pending import waiting
from tests.support.memories import texts, write_memories
from tests.support.repos import make_repo, write_files
from tests.support.turns import Events, send

ARROWS = "请记住：以后定义函数的时候使用箭头函数来定义"


async def test_a_preference_is_confirmed_applied_at_once_and_kept_for_other_repositories(
    start, tmp_path
):
    client = start("```js\nfunction bubbleSort(a) {}\n```", "const bubbleSort = (a) => {}")
    await send(client, "write a bubble sort in JavaScript")
    events = await send(client, ARROWS)
    assert "(global; " in events.of(MemoryChanged)[0].change.describe()
    request = client.session.model.requests[1]
    assert "function bubbleSort" in request.text
    assert "rewrite that code" in request.messages[-1].text

    elsewhere = start("Done.", folder=make_repo(tmp_path / "other", {"a.js": ""}))
    await send(elsewhere, "write an insertion sort in JavaScript")
    assert "使用箭头函数" in elsewhere.session.model.requests[0].text


@pytest.mark.parametrize("mode", ["ask", "agent", "auto-edit", "yolo"])
async def test_a_bare_request_is_saved_in_every_mode_with_no_model_call(start, mode):
    client = start("unused", flags={"mode": mode})
    await send(client, "please remember I work on Windows")
    assert texts(client.checkout.memories) == ["I work on Windows"]
    assert client.session.model.requests == []


async def test_a_task_in_the_same_message_is_still_answered(start):
    client = start("Which error?")
    events = await send(client, "remember that we use pnpm, and fix the build")
    assert (events.text, texts(client.checkout.memories)) == ("Which error?", ["we use pnpm"])


async def test_remember_that_points_at_the_last_message(start):
    client = start("Noted.")
    await send(client, "the database is called shop_dev")
    await send(client, "remember that")
    assert texts(client.checkout.memories) == ["the database is called shop_dev"]


async def test_a_database_name_stated_in_one_repository_is_absent_in_another(start, tmp_path):
    await send(start(), "remember: the database is called shop_dev")
    elsewhere = start("No idea.", folder=make_repo(tmp_path / "other", {}))
    await send(elsewhere, "what is the database called?")
    assert "shop_dev" not in elsewhere.session.model.requests[0].text


@pytest.mark.parametrize("opening", ["remember: ", "/remember ", "from now on "])
async def test_a_token_is_refused_and_is_neither_stored_nor_sent(start, opening):
    token = "ghp_" + "a1B2" * 9
    client = start("unused")
    events = await send(client, f"{opening}use the token {token}")
    assert "access token" in events.of(MemoryChanged)[0].change.describe()
    stored = (p for p in client.session.project.folders.data.rglob("*") if p.is_file())
    assert not any(token.encode() in path.read_bytes() for path in stored)
    assert client.session.model.requests == []


async def test_a_preference_is_still_sent_after_compaction(start):
    client = start(*["Words."] * 6)
    await send(client, "/remember indent with tabs")
    for typed in ("one", "two", "three", "/compact", "write a loop"):
        await send(client, typed)
    assert client.session.conversation.summaries
    assert "indent with tabs" in client.session.model.requests[-1].text


async def test_a_broken_memory_file_is_named_and_the_question_still_answered(start):
    client = start("Hello.")
    write_memories(client.checkout.memories, "global", "[[memory]]\ntext = oops\n")
    events = await send(client, "hi")
    assert (events.text, "line 2" in events.notices) == ("Hello.", True)


@pytest.mark.parametrize("typed", ["--project use tabs", "use tabs --project"])
async def test_remember_takes_a_scope(start, typed):
    (event,) = (await send(start(), f"/remember {typed}")).of(MemoryChanged)
    assert (event.change.memory.text, event.change.memory.scope) == ("use tabs", "project")


@pytest.mark.parametrize("typed", ["/remember", "/remember --global", "/forget x", "/memory x"])
async def test_a_command_used_wrongly_says_how_to_use_it(start, typed):
    events = await send(start(), typed)
    assert events.outcome == "failed"
    assert "/remember" in events.notices or "memory" in events.notices


async def test_forget_deletes_one_match_and_offers_several(start):
    client = start()
    for text in ("never use eval", "never use exec"):
        await send(client, f"/remember {text}")
    (offered,) = (await send(client, "/forget never")).of(Choices)
    assert len(texts(client.checkout.memories)) == 2
    await send(client, offered.choices[0].send)
    assert "never use exec" in (await send(client, "/memory")).of(Open)[0].fallback
    await send(client, "/forget exec")
    assert texts(client.checkout.memories) == []


async def test_with_the_ask_policy_the_user_chooses(start):
    client = start(flags={"memory.on_conflict": "ask", "memory.auto": False}, interactive=True)
    await send(client, "/remember indent with tabs")
    (offered,) = (await send(client, "/remember indent with spaces")).of(Choices)
    await send(client, offered.choices[1].send)
    assert texts(client.checkout.memories) == ["indent with tabs"]


async def test_a_copy_is_offered_the_old_memories_at_its_start(start, repo, tmp_path):
    await send(start(), "/remember the database is called shop_dev")
    copy = shutil.copytree(repo, tmp_path / "copy")
    client, heard = start(folder=copy), []
    client.listen(heard.append)
    await client.start()
    assert "/memory adopt" in Events(heard).notices
    await send(client, "/memory adopt")
    assert texts(client.checkout.memories) == ["the database is called shop_dev"]


async def test_init_drafts_rules_and_overwrites_nothing(start, repo):
    write_files(repo, {"Makefile": "test:\n\ttrue\n"})
    await send(start(flags={"mode": "ask"}), "/init")
    assert not (repo / "AGENTS.md").exists()
    client = start()
    for typed in ("/remember --project no raw SQL", "/remember call me Ada", "/init"):
        await send(client, typed)
    draft = (repo / "AGENTS.md").read_text()
    assert ("make test" in draft, "no raw SQL" in draft, "Ada" in draft) == (True, True, False)
    (repo / "AGENTS.md").write_text("mine")
    assert "left as it is" in (await send(client, "/init")).notices
    assert (repo / "AGENTS.md").read_text() == "mine"


@pytest.mark.parametrize(
    "typed", ["@terminal always show hidden files with ls", "Don't forget to update the changelog"]
)
async def test_an_instruction_for_the_task_in_hand_is_answered_and_not_saved(start, typed):
    client = start("Will do.")
    assert (await send(client, typed)).text == "Will do."
    assert texts(client.checkout.memories) == []


@pytest.mark.parametrize(
    "typed",
    [
        "remember that bug from yesterday, it's back",
        "Remember that the build is red. Fix it, then push",
        "Remember that the branch has two extra commits. Squash them",
        "记住，CI 现在是红的，先修一下",
        "from now on do it like this",
        "以后不要再犯这种错误",
        "今後はそうしないで",
        "no, we use the other one",
        "no, we use something else",
        "no, we use a different library",
        "以后注意点",
        "今後は気をつけて",
        "from now on be more careful",
        "いや、うちはもう一方を使う",
        "no, we use both",
        "no, we use the one from before",
        "no, we use the helper I mentioned",
        "不对，我们用之前的",
        "いや、うちでは前のやつを使っています",
        "from now on don't delete those",
        "from now on ignore the rule about underscores",
        "以后不用管那条下划线的规则了",
        "Remember that I haven't committed yet, so don't reset",
        "记住我还没提交，别重置",
    ],
)
async def test_what_cannot_stand_by_itself_is_left_to_the_learner(start, typed):
    client = start("Will do.", flags={"memory.auto": True}, interactive=True)
    assert (await send(client, typed)).text == "Will do."
    assert [memory for memory in client.checkout.memories.listing() if not memory.topic] == []
    assert [turn.typed for turn in waiting(client.checkout.project)] == [typed]


@pytest.mark.parametrize("text", ["don't do that again", "以后别这样了", "use the other one"])
async def test_remember_refuses_a_sentence_that_only_points(start, text):
    (event,) = (await send(start(), f"/remember {text}")).of(MemoryChanged)
    assert "only points" in event.change.describe()


@pytest.mark.parametrize(
    "text",
    [
        "my client is Acme Bank and their staging host is stg7",
        "I work for Acme Bank",
        "I am a contractor for Acme Bank",
        "I'm a backend engineer at Initech",
        "my deploy key lives in the vault",
        "我的客户是招商银行",
        "私の担当は決済です",
        "I have admin rights on the Acme tenant",
        "我用 8081 端口跑后端",
    ],
)
async def test_a_fact_is_not_global_for_being_in_the_first_person(start, text):
    (event,) = (await send(start(), f"/remember {text}")).of(MemoryChanged)
    assert event.change.memory.scope == "project"


async def test_the_rest_is_answered_when_the_sentence_is_too_long_to_keep(start):
    events = await send(start("Will do."), f"Remember: {'tabs ' * 500}. Now explain the cart.")
    assert (events.text, events.of(MemoryChanged)[0].change.action) == ("Will do.", "refused")
