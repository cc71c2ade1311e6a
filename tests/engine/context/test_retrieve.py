from itertools import combinations

import pytest

from codemate.engine.context.retrieve import retrieve_context
from codemate.engine.events import DoubtfulCitations, Sources
from codemate.engine.request import Request
from codemate.errors import CodemateError
from codemate.models.scripted import ScriptedModel
from codemate.models.tokens import count_tokens
from codemate.retrieval import questions
from tests.support.repos import write_files
from tests.support.searching import filler
from tests.support.turns import send

TEST = "def test_signature():\n    assert sign_cookie(b'a', b'b')\n"


@pytest.fixture
def large(repo):
    """Too large to go whole."""
    write_files(repo, filler(40) | {"tests/test_sessions.py": TEST, "tests/test_cart.py": "x = 1"})
    return repo


def sources(events):
    return [passage for event in events.of(Sources) for passage in event.passages]


async def retrieved_for(client, question, tokens):
    session, request = client.session, Request(question, retrieval="always")
    return await retrieve_context(
        session.checkout.index,
        request,
        tokens,
        ScriptedModel("step value"),
        session.conversation,
        lambda event: None,
    )


async def test_a_small_repository_goes_whole_best_file_first_with_no_extra_call(start):
    client = start("Signed.", "好。")
    sent = sources(await send(client, "@workspace how is the cookie signed?"))
    assert [one.location for one in sent] == [
        "shop/sessions.py:1-6",
        "README.md:1-3",
        "shop/cart.py:1-3",
    ]
    assert (await send(client, "@workspace 那它在哪里测试？")).text == "好。"


async def test_a_large_repository_sends_the_best_passages_and_an_outline(start, large):
    client = start("Signed.")
    sent = sources(await send(client, "@workspace how is the session cookie signed?"))
    (request,) = client.session.model.requests
    assert sent[0].path == "shop/sessions.py"
    assert "shop/sessions.py: sign_cookie" in request.text
    assert "bulk/ (40)" in request.text


@pytest.mark.parametrize("tokens", [10, 80, 400, 3_000])
@pytest.mark.parametrize("question", ["step value", "explain this repository"])
async def test_everything_fits_the_budget(start, large, question, tokens):
    found = await retrieved_for(start(), question, tokens)
    texts = [found.outline, *(passage.numbered() for passage in found.passages)]
    assert sum(map(count_tokens, texts)) <= tokens
    assert found.passages or tokens == 10


async def test_neighbours_are_merged(start, large):
    found = await retrieved_for(start(), "step_7_3 step_7_4 step_7_5", 3_000)
    assert all(f"def step_7_{n}(" in found.passages[0].text for n in (3, 4, 5))
    for one, other in combinations(found.passages, 2):
        assert (
            one.path != other.path
            or one.end_line < other.start_line
            or other.end_line < one.start_line
        )


@pytest.mark.parametrize("question", ["explain this repository", "介绍一下这个项目"])
async def test_an_overview_starts_with_the_readme(start, large, question):
    found = await retrieved_for(start(), question, 6_000)
    assert found.passages[0].path == "README.md"
    assert "shop/cart.py: cart_total" in found.outline or "bulk/part_" in found.outline


async def test_a_follow_up_is_put_into_search_terms_and_the_call_is_counted(start, large):
    client = start("By sign_cookie.", "tests for sign_cookie", "There.")
    await send(client, "@workspace how is the session cookie signed?")
    events = await send(client, "@workspace and where is that tested?")
    assert sources(events)[0].path == "tests/test_sessions.py"
    assert "By sign_cookie." in client.session.model.requests[1].text
    spent = [spend.purpose for spend in client.session.conversation.spending]
    assert spent == ["chat", "search terms", "chat"]


@pytest.mark.parametrize(
    ("question", "is_asked"),
    [
        ("and how is the session cookie signed?", False),
        ("so who calls sign_cookie?", False),
        ("signed cookies?", True),
    ],
)
async def test_the_hit_and_not_the_wording_says_if_a_later_question_needs_terms(
    start, large, question, is_asked
):
    client = start("It adds up.", "sign cookie", "So.")
    await send(client, "@workspace what is cart_total?")
    (listed,) = (await send(client, f"@workspace {question}")).of(Sources)
    assert (listed.passages[0].path, bool(listed.terms)) == ("shop/sessions.py", is_asked)


async def test_a_citation_of_lines_that_a_passage_left_out_is_doubted(start, large):
    unsent = "    def open(self):\n" + "        self.motor.turn(360)\n" * 30
    text = f"class Till:\n    cash = 0\n\n{unsent}\n    def refund_order(self):\n        pay()\n"
    write_files(large, {"till.py": text})
    events = await send(start("See till.py:20 and till.py:37."), "@workspace refund_order")
    assert [[*event.reasons] for event in events.of(DoubtfulCitations)] == [["till.py:20"]]


async def test_a_clear_hit_costs_no_request_for_terms(start, large):
    client = start("Signed.")
    (listed,) = (await send(client, "@workspace how is the session cookie signed?")).of(Sources)
    assert (len(client.session.model.requests), listed.terms) == (1, "")


@pytest.mark.parametrize("reply", ["sign cookie", "PLACE: `sign`, cookie"])
async def test_a_vague_question_gets_terms_from_the_repositorys_own_words(start, large, reply):
    client = start(reply, "By signing.")
    (listed,) = (await send(client, "@workspace why can nobody pose as another?")).of(Sources)
    assert (listed.passages[0].path, listed.terms) == ("shop/sessions.py", "sign cookie")
    asked = client.session.model.requests[0]
    assert "bulk/part_" in asked.text
    assert not asked.tools


@pytest.mark.parametrize(("kind", "is_followed"), [("FLOW", True), ("PLACE", False)])
async def test_the_model_says_whether_a_question_is_one_of_flow(start, large, kind, is_followed):
    write_files(large, {"flow.py": "def checkout():\n    pay()\n\n\ndef pay():\n    sleep()\n"})
    client = start(f"{kind} checkout", "So.")
    await send(client, "@workspace how does somebody buy?")
    assert ("checkout\n pay" in client.session.model.requests[1].text) is is_followed


async def test_a_follow_up_falls_back_on_the_earlier_question(start, large):
    client = start("Signed.", CodemateError("Overloaded."), "There.")
    await send(client, "@workspace how is the session cookie signed?")
    events = await send(client, "@workspace and where is that tested?")
    assert (sources(events)[0].path, events.text) == ("tests/test_sessions.py", "There.")


async def test_another_language_is_translated_unless_the_code_speaks_it(start, large):
    write_files(large, {"shop/fees.py": "def fee():\n    # 计算运费\n    return 1\n"})
    events = await send(start("shopping cart total", "好。"), "@workspace 购物车总价是多少？")
    assert sources(events)[0].path == "shop/cart.py"
    events = await send(start("好。"), "@workspace 计算运费")
    assert (sources(events)[0].path, events.text) == ("shop/fees.py", "好。")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("how is the session cookie signed?", ["shop/sessions.py"]),
        ("rename cart_total", ["shop/cart.py"]),
        ("write insertion sort", []),
        ("thanks!", []),
        ("and with the", []),
        ("用 Python 写一个插入排序", []),
        ("what goes well with a cookie and milk?", []),
    ],
)
async def test_a_plain_message_gets_passages_only_when_clearly_relevant(start, message, expected):
    assert [one.path for one in sources(await send(start("Yes."), message))] == expected


async def test_automatic_retrieval_can_be_turned_off(start):
    client = start("One.", "Two.", flags={"retrieval.auto": False})
    assert sources(await send(client, "how is the session cookie signed?")) == []
    assert sources(await send(client, "@workspace how is the session cookie signed?"))


async def test_with_no_model_a_handful_of_passages_is_the_answer(start, large):
    events = await send(start(), "@workspace step value")
    assert 1 <= len(sources(events)) <= 5
    assert events.outcome == "finished"


async def test_the_home_folder_is_answered_without_passages(start, repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo))
    monkeypatch.setenv("USERPROFILE", str(repo))
    events = await send(start("Blind."), "@workspace how is the cookie signed?")
    assert (sources(events), events.text) == ([], "Blind.")
    assert "too broad" in events.notices


async def test_the_index_command_reports_pauses_and_rebuilds(start):
    client = start()
    assert "3 files indexed" in (await send(client, "/index rebuild")).text
    await send(client, "/index pause")
    assert client.checkout.index.paused
    assert "pause, resume or rebuild" in (await send(client, "/index frob")).notices


@pytest.mark.parametrize(
    ("question", "follows"),
    [
        ("and where is that tested?", True),
        ("who calls it?", True),
        ("why?", True),
        ("それはどこでテストされていますか", True),
        ("where is the function that signs cookies?", False),
        ("how does this project load its settings?", False),
        ("is there a cache for templates?", False),
        ("how does the router parse a path and match it?", False),
    ],
)
def test_only_questions_that_lean_on_earlier_turns_are_follow_ups(question, follows):
    assert questions.is_follow_up(question) is follows


async def test_a_chinese_question_about_a_named_function_makes_no_extra_call(start, large):
    write_files(large, {"flow.py": "def checkout():\n    pay()\n\n\ndef pay():\n    sleep()\n"})
    client = start("好。")
    sent = sources(await send(client, "@workspace checkout 的调用链是什么？"))
    assert (sent[0].path, len(client.session.model.requests)) == ("flow.py", 1)
