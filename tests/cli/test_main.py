"""Where the command line finds the message."""

import pytest
from click.testing import CliRunner

from codemate.assistant import startup
from codemate.cli import main, oneshot
from tests.support.program import run_codemate


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["fix the bug"], ("app", "fix the bug", None)),
        (["修复登录", "--mode", "ask", "-c"], ("app", "修复登录", "")),
        (["-r", "abc", "search the logs"], ("app", "search the logs", "abc")),
        (["-r"], ("app", "/resume", None)),
        (["--", "serch"], ("app", "serch", None)),
        (["-p", "search"], ("print", "search", None)),
        (["-p", "-c", "search"], ("print", "search", "")),
        (["-p", "--output-format", "json", "hi"], ("print", "hi", None)),
        (["serch", "-p"], ("print", "serch", None)),
        (["-cp", "- a list"], ("print", "- a list", "")),
        (["--print", "--force does what?"], ("print", "--force does what?", None)),
        (["-p", "-1"], ("print", "-1", None)),
        (["--print=-v"], ("print", "-v", None)),
        (["-p"], ("print", "", None)),
    ],
)
def test_the_message_may_stand_anywhere(repo, monkeypatch, arguments, expected):
    ran = []
    monkeypatch.chdir(repo)
    monkeypatch.setattr(
        main, "_open_interface", lambda o, text: ran.append(("app", text, o.resume))
    )
    monkeypatch.setattr(startup, "open_client", lambda options: options)
    monkeypatch.setattr(oneshot, "run_once", lambda o, t, _: ran.append(("print", t, o.resume)))
    result = CliRunner().invoke(main.program, arguments)
    assert ran == [expected], result.output


def test_piped_text_goes_on_with_the_latest_conversation(repo):
    run_codemate(repo, "-p", "the cookie")
    run_codemate(repo, "-p", "--continue", stdin="the cart")
    exported = run_codemate(repo, "-c", "-p", "/export -").stdout
    assert "the cookie" in exported and "the cart" in exported and "--continue" not in exported


def test_a_worktree_takes_the_changes_and_is_named(repo):
    ran = run_codemate(repo, "-p", "--worktree", "try", "!git branch --show-current; touch made")
    assert ran.stdout.startswith("try\n") and "try" in ran.stderr
    assert not (repo / "made").exists()
