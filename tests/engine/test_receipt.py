"""A turn about a change ends with what really happened, whatever the model says."""

import re
from dataclasses import replace

import pytest

from codemate import tool
from codemate.engine.claims import asks_for_change, claims_change, claims_tests_passed
from codemate.engine.events import Receipt, ToolOutput
from codemate.engine.receipt import Finding
from codemate.models.scripted import ScriptedModel, call
from codemate.tools.result import CommandRun
from tests.support.repos import write_files
from tests.support.turns import User, send

EDIT = call("edit_file", path="shop/cart.py", old_text="sum(prices)", new_text="sum(prices, 0)")
PASSES = call("run_shell", command="python -c pass")
FAILS = call("run_shell", command="python -c 'exit(3)'")
LIE = "I edited it, and the tests passed."


async def receipt_of(client, typed="Fix the total", **options):
    [receipt] = (await send(client, typed, **options)).of(Receipt)
    return receipt


@pytest.mark.parametrize(
    ("steps", "line", "needs_attention"),
    [
        ([EDIT, PASSES], "Changed shop/cart.py · ran `python -c pass` (exit 0)", False),
        ([EDIT, FAILS], "Changed shop/cart.py · ran `python -c 'exit(3)'` (exit 3)", True),
        (
            [PASSES, EDIT, call("run_shell", command="ls")],
            "Changed shop/cart.py · ran `python -c pass` (exit 0)"
            " · nothing ran after the last edit",
            False,
        ),
        (
            [call("run_shell", command="touch made")],
            "Changed made · ran `touch made` (exit 0) · nothing ran after the last edit",
            False,
        ),
        ([], "Nothing changed", False),
    ],
)
async def test_the_receipt_says_what_changed_and_what_ran(start, steps, line, needs_attention):
    receipt = await receipt_of(start(*steps, "There.", flags={"mode": "yolo"}))
    assert (receipt.describe(), receipt.needs_attention) == (line, needs_attention)


async def test_what_a_test_run_rebuilds_is_no_edit_and_is_named_last(start, repo):
    write_files(repo, {".gitignore": "lib/\n*.db\n", "lib/cart.js": "old", "dev.db": "old"})
    write_files(repo, {"test.sh": "echo new > lib/cart.js; echo new > dev.db"})
    steps = EDIT, call("run_shell", command="sh test.sh"), "There."
    receipt = await receipt_of(start(*steps, flags={"mode": "yolo"}))
    assert receipt.files[0] == "shop/cart.py" and len(receipt.files) == 3
    assert receipt.ran_after_edit


def test_a_failure_that_never_passed_again_comes_first():
    runs = [CommandRun("pytest", 1, last_line="2 failed"), *(CommandRun(n, 0) for n in "abcd")]
    assert Receipt(commands=tuple(runs)).describe() == (
        "No file changed · ran `pytest` (exit 1): 2 failed"
        " · ran `d` (exit 0), `c` (exit 0) and 2 other commands"
    )


@pytest.mark.parametrize(
    ("failed", "passed", "is_mended"),
    [
        ("pytest 2>&1 | tail -5", "pytest -q", True),
        ("pytest tests/test_cart.py::test_tax", "pytest", True),
        ("pytest", "pytest tests/test_cart.py", False),
        ("pytest", "pytest -k tax", False),
        ("make test", "make", False),
    ],
)
def test_a_failure_stands_until_as_much_has_passed(failed, passed, is_mended):
    receipt = Receipt(commands=(CommandRun(failed, 1), CommandRun(passed, 0)))
    assert receipt.needs_attention is not is_mended


def test_what_is_still_broken_is_named_and_stored():
    broken = tuple(Finding("a.py", line, "No name `x`", "ty") for line in range(1, 6))
    receipt = Receipt(("a.py",), (CommandRun("true", 0),), True, broken=broken)
    assert receipt.describe().endswith(
        "a.py:2 is still broken (ty): No name `x` · 3 other places are still broken"
    )
    assert receipt.needs_attention and Receipt.from_json(receipt.to_json()) == receipt


async def test_source_files_come_before_tests(start):
    names = ["CHANGES.md", "a/test_a.py", "conftest.py", "src/tax.py", "tests/test_tax.py"]
    client = start(
        shell(f"mkdir a src tests; touch {' '.join(names)}"), "There.", flags={"mode": "yolo"}
    )
    assert (await receipt_of(client)).describe().startswith("Changed src/tax.py, ")


async def test_the_branch_and_the_commits_that_a_turn_made_are_named(start):
    commit = shell("git switch -qc tax && git commit -q --allow-empty -m 'Add tax'")
    steps = commit, "There.", shell("git switch -q - && git merge -q tax"), "There."
    client = start(*steps, flags={"mode": "yolo"})
    made = (await receipt_of(client)).describe()
    assert re.search(r"now on the branch tax · committed \w+ Add tax$", made)
    merged = await receipt_of(client)
    assert merged.branch not in ("", "tax") and merged.commits == ()


async def test_a_missing_program_and_a_red_test_read_differently(start):
    steps = shell("no-such-program -q | tail"), shell("echo '=== 1 failed in 2s ==='; exit 1")
    line = (await receipt_of(start(*steps, "There.", flags={"mode": "yolo"}))).describe()
    assert "(exit 1): 1 failed in 2s · " in line and "no-such-program: command not found" in line


async def test_a_command_that_was_interrupted_is_on_the_receipt(start):
    client = start(call("run_shell", command="echo a; sleep 60"), flags={"mode": "yolo"})
    async for event in client.send("hi"):
        if isinstance(event, ToolOutput):
            client.interrupt()
    receipt = client.conversation.turns[-1].receipt
    assert receipt.describe() == "No file changed · ran `echo a; sleep 60` (stopped)"


async def test_a_question_gets_no_receipt(start):
    client = start(call("run_shell", command="ls"), "It adds them up.")
    assert not (await send(client, "What does cart_total do?")).of(Receipt)


async def test_a_model_that_claims_an_edit_is_asked_to_make_it(start):
    client = start(LIE, EDIT, "There.", flags={"mode": "auto-edit"})
    receipt = await receipt_of(client)
    assert "no file has been changed" in client.session.model.requests[1].messages[-1].text
    assert (receipt.files, receipt.unfounded) == (("shop/cart.py",), ())


async def test_it_is_asked_only_once_and_its_claim_is_then_marked(start):
    receipt = await receipt_of(start(LIE, LIE))
    assert receipt.describe().startswith("Nothing changed · the reply claims a change and passing")
    assert receipt.needs_attention


async def test_tests_that_passed_before_the_last_edit_do_not_back_a_claim(start):
    receipt = await receipt_of(start(PASSES, EDIT, LIE, flags={"mode": "yolo"}))
    assert receipt.unfounded == ("passing tests",)


def shell(command):
    return call("run_shell", command=command)


@pytest.mark.parametrize(
    ("commands", "unfounded"),
    [
        (["echo x > report.$$"], ()),
        (["python -c 'exit(1)' test", "git add -n ."], ("passing tests",)),
        (["no-such-program", "python -c pass test"], ()),
        (["python -c pass test", "echo '# more' >> shop/cart.py"], ("passing tests",)),
        (["echo '# more' >> shop/cart.py && python -c pass test"], ()),
    ],
)
async def test_only_a_test_that_passed_on_the_final_code_backs_a_claim(start, commands, unfounded):
    client = start(EDIT, *map(shell, commands), "All tests pass.", flags={"mode": "yolo"})
    assert (await receipt_of(client)).unfounded == unfounded


async def test_tests_that_were_asked_for_and_never_run_are_marked(start):
    receipt = await receipt_of(start("I ran them, and all tests passed."), "run the tests")
    assert receipt.unfounded == ("passing tests",)


async def test_an_ignored_file_that_a_command_names_and_changes_is_listed(start, repo):
    write_files(repo, {".gitignore": "local.py\n", "local.py": "a = 1\n"})
    client = start(shell("echo b >> local.py"), "I updated local.py.", flags={"mode": "yolo"})
    receipt = await receipt_of(client)
    assert (receipt.files, receipt.unfounded) == (("local.py",), ())


@pytest.mark.parametrize(
    ("mode", "steps"),
    [("plan", ["I'll fix cart.py."]), ("agent", [EDIT, "I'll fix cart.py later."])],
)
async def test_a_promise_that_the_model_was_not_free_to_keep_is_no_false_claim(start, mode, steps):
    receipt = await receipt_of(start(*steps, flags={"mode": mode}), approve=User(False))
    assert receipt.describe() == "Nothing changed"


async def test_a_claim_that_another_tool_bears_out_is_left_alone(start):
    @tool
    def delete_invoice(number: int) -> str:
        """Delete an invoice."""
        return "Gone."

    client = start(call("delete_invoice", number=7), "Deleted.", flags={"mode": "yolo"})
    client.checkout.toolbox.register("billing", [delete_invoice])
    events = await send(client, "Delete invoice 7")
    assert (events.outcome, events.of(Receipt)) == ("finished", [])


async def test_a_command_bears_out_a_claim_unless_that_is_about_files(start):
    branch = call("run_shell", command="git branch tax")
    client = start(branch, "I created the branch.", PASSES, LIE, LIE, flags={"mode": "yolo"})
    assert (await receipt_of(client, "Create a branch")).unfounded == ()
    assert (await receipt_of(client)).unfounded == ("a change",)


async def test_a_model_that_cannot_edit_is_not_asked_to(start):
    receipt = await receipt_of(start("I fixed it.", flags={"mode": "ask"}))
    assert receipt.unfounded == ("a change",)


async def test_a_declined_edit_is_not_asked_for_again(start):
    receipt = await receipt_of(start(EDIT, "I fixed it."), approve=User(False))
    assert (receipt.files, receipt.unfounded) == ((), ("a change",))


async def test_a_model_without_tools_is_asked_for_blocks(start):
    model = ScriptedModel("I fixed it.", "Nothing was changed.", takes_tools=False)
    await send(start(model=model), "Fix the total")
    assert "search/replace blocks now" in model.requests[1].messages[-1].text


async def test_the_receipt_is_drawn_again_after_a_restart(start):
    first = start(EDIT, FAILS, "There.", flags={"mode": "yolo"})
    receipt = await receipt_of(first)
    await first.close()
    second = start(resume="")
    assert receipt in second.replay(second.conversation.turns[0])


@pytest.mark.parametrize(
    ("typed", "asks"),
    [
        ("Fix the total", True),
        ("The total is wrong. Can you please rename it?", True),
        ("in cart.py, add a docstring", True),
        ("把 total 改成 sum", True),
        ("请修复购物车的错误", True),
        ("カートのバグを修正してください", True),
        ("The total is wrong, fix it", True),
        ("write tests for the cart", True),
        ("Don't change anything yet. Add it to your notes", False),
        ("帮我看看登录功能在哪里实现？", False),
        ("请介绍一下缓存的更新机制", False),
        ("How do I add a route?", False),
        ("What did the last commit change?", False),
        ("write a function that sorts", False),
        ("请问怎么添加路由？", False),
        ("この関数は何を更新しますか", False),
    ],
)
def test_a_request_for_a_change_is_told_from_a_question(typed, asks):
    assert asks_for_change(typed) is asks


@pytest.mark.parametrize(
    ("typed", "reply", "claims"),
    [
        ("fix it", "I've updated `cart.py`.", True),
        ("fix it", "The function has been renamed.", True),
        ("fix it", "Done!", True),
        ("go on", "Now I'll edit the file.", True),
        ("请修复它", "已修复该问题。", True),
        ("继续", "我现在来修改 cart.py。", True),
        ("直してください", "cart.py を修正しました。", True),
        ("fix it", "I added a null check to cart.py.", True),
        ("fix it", "I fixed cart.py so it no longer crashes.", True),
        ("fix it", "I've updated cart.py to return 0 if the list is empty.", True),
        ("add tests", "I wrote the tests in test_cart.py.", True),
        ("the total is off by one", "I edited it, and the tests passed.", True),
        ("修复这个bug", "我已经修改了 cart.py，现在不会崩溃了。", True),
        ("バグを直して", "空の場合は0を返すように修正しました。", True),
        ("Don't change anything, tell me your approach", "I will update cart.py.", False),
        ("thanks", "Tell me when you're ready and I'll fix cart.py.", False),
        ("explain the cart", "Let's move on to sessions.py.", False),
        ("Create a list of the endpoints", "I've created the list below.", False),
        ("解释一下这个函数", "我来解释一下这个函数的实现。", False),
        ("介绍一下这个项目", "我看了代码，这个项目实现了一个购物车。", False),
        ("このコミットを説明して", "このコミットでキャッシュを追加しました。", False),
        ("fix it", "I could not find the bug, so I changed nothing.", False),
        ("fix it", "Shall I edit cart.py?", False),
        ("fix it", "If you confirm, I'll update it.", False),
        ("fix it", "It reads:\n```\n# I fixed this\n```", False),
        ("what did you do?", "I renamed it.", False),
        ("explain the cache", "The entry has been updated by then.", False),
        ("请修复它", "我没有修改任何文件。", False),
    ],
)
def test_a_claim_is_told_from_an_offer_or_a_description(typed, reply, claims):
    assert claims_change(reply, typed) is claims


@pytest.mark.parametrize(
    ("reply", "claims"),
    [
        ("All tests pass.", True),
        ("所有测试都通过了。", True),
        ("テストはすべて成功しました。", True),
        ("All 12 tests pass with no failures.", True),
        ("The test passes an empty list.", False),
        ("The tests should pass now.", False),
        ("Run pytest to check that the tests pass.", False),
        ("测试没有通过。", False),
    ],
)
def test_a_claim_of_passing_tests_is_recognised(reply, claims):
    assert claims_tests_passed(reply) is claims


@pytest.mark.parametrize(
    ("typed", "weak", "is_urged"),
    [
        ("In stats.py, make mean() return 0 for no values.", True, True),
        ("In stats.py, make mean() return 0 for no values.", False, False),
        ("What does mean() return?", True, False),
    ],
)
async def test_a_weak_model_asked_for_a_change_is_told_to_call(start, typed, weak, is_urged):
    client = start("Hm.", "Hm.")
    model = client.session.model
    model.info = replace(model.info, weak=weak)
    for _ in range(2):
        await send(client, typed)
    assert ["Call one of" in one.messages[-1].text for one in model.requests] == [is_urged] * 2
