"""The model is told the branch, the state of the tree, the shell and the user's folder."""

import asyncio
import sys
import threading

import pytest

from codemate.engine.context import surroundings
from codemate.retrieval.store import store, watcher
from codemate.tools.shell.dialect import shell_name
from tests.support.repos import git, write_files
from tests.support.turns import send


async def test_it_is_told_at_the_start_and_again_only_when_they_change(start, repo):
    git(repo, "checkout", "-q", "-b", "feature/税")
    client = start("1", "2", "3", folder=repo / "shop")
    await send(client, "hi")
    await send(client, "hello")
    write_files(repo, {"shop/cart.py": "x = 1\n", "new file.py": ""})
    await send(client, "thanks")
    first, second, third = client.session.model.requests
    assert "Git branch: feature/税, with no uncommitted changes." in first.text
    assert "The user started in shop/" in first.text
    assert f"Commands run in {shell_name()}." in first.text
    assert second.messages[-1].text == "hello"
    assert "Uncommitted: shop/cart.py, new file.py." in third.messages[-1].text


async def test_a_plain_folder_has_no_branch(start, tmp_path):
    (tmp_path / "plain").mkdir()
    client = start("1", folder=tmp_path / "plain")
    await send(client, "hi")
    assert "Git branch" not in client.session.model.requests[0].text


@pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")
async def test_in_a_watched_tree_git_is_asked_only_after_a_change(start, repo, monkeypatch):
    monkeypatch.setattr(store, "WATCHED_FILES", 1)
    monkeypatch.setattr(watcher, "_is_local", lambda root: True)
    asked, ask = [], surroundings._ask_git
    monkeypatch.setattr(surroundings, "_ask_git", lambda live: asked.append(1) or ask(live))
    monkeypatch.setattr(surroundings, "_WAIT_SECONDS", 60)
    checkout = start().checkout
    checkout.index.start(vectors=False)
    await asyncio.wrap_future(checkout.index.settled)
    look = checkout.lookout.look_around
    assert (await look()) == (await look()) and len(asked) == 1

    write_files(repo, {"new.py": ""})
    assert (await look()).uncommitted == ("new.py",)
    git(repo, "add", "new.py")
    git(repo, "commit", "-m", "Add it")
    assert (await look()).uncommitted == ()
    git(repo, "reset", "--soft", "HEAD~")
    assert (await look()).uncommitted == ("new.py",)
    git(repo, "branch", "-m", "renamed")
    assert (await look()).branch == "renamed"
    (repo / "new.py").unlink()
    git(repo, "reset")
    assert (await look()).uncommitted == ()


async def test_a_slow_git_holds_up_neither_other_work_nor_the_exit(start, monkeypatch):
    asking, has_answered = [], threading.Event()

    def ask_git(live):
        asking.append(threading.current_thread())
        has_answered.wait(30)

    monkeypatch.setattr(surroundings, "_ask_git", ask_git)
    monkeypatch.setattr(surroundings, "_WAIT_SECONDS", 0.01)
    look = start().checkout.lookout.look_around
    await asyncio.gather(*(look() for _ in range(40)))
    await asyncio.wait_for(asyncio.to_thread(int), 10)
    has_answered.set()
    assert asking[0].daemon


async def test_what_it_was_told_is_withdrawn_when_git_is_too_slow(start, repo, monkeypatch):
    client = start("1", "2", "3")
    for seconds in (60, 0, 60):
        monkeypatch.setattr(surroundings, "_WAIT_SECONDS", seconds)
        await send(client, "hi")
    _, second, third = client.session.model.requests
    assert "may have changed" in second.messages[-1].text
    assert "with no uncommitted changes" in third.messages[-1].text


async def test_git_is_not_asked_ahead_where_its_answer_would_not_keep(start, monkeypatch):
    asked = []
    monkeypatch.setattr(surroundings, "_ask_git", asked.append)
    await start().expect_message()
    assert not asked
