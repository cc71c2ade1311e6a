"""Undo covers small ignored files and git's index, and asks about what the user may have saved."""

import os
import subprocess
import sys

import pytest

from codemate.assistant.housekeeping import tidy
from codemate.engine.events import Notice, ToolOutput
from codemate.models.scripted import call
from codemate.tools.permissions.approval import Decision
from codemate.tools.undo import snapshot
from codemate.tools.undo.state import TurnKey
from codemate.workspace.project import open_project
from tests.support.changes import RENAME, YOLO, after, files_in, shell
from tests.support.repos import commit_all, git, write_files
from tests.support.turns import User, send

__all__ = ["after"]
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Uses POSIX commands")

IGNORED = {".env": "KEY=mine\n", "db.sqlite3": b"\0rows", "instance/deep/app.sqlite3": b"\0more"}


@pytest.mark.parametrize("in_git", [True, False])
async def test_small_ignored_files_come_back(start, repo, tmp_path, in_git):
    root = repo if in_git else tmp_path / "plain"
    write_files(root, {".gitignore": ".env\n*.sqlite3\n", ".env.example": "KEY=\n", **IGNORED})
    before = files_in(root)
    command = shell("cp .env.example .env && rm -r db.sqlite3 instance && touch new.sqlite3")
    client = start(command, "Done.", flags=YOLO, folder=root)
    assert not (await send(client, "go")).notices
    changed, shown = files_in(root), (await send(client, "/diff")).text
    assert ("Secrets file .env changed" in shown, "mine" in shown) == (True, False)
    await send(client, "/undo")
    assert files_in(root) == before
    await send(client, "/redo")
    assert files_in(root) == changed


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(
    "command",
    [
        "echo {} > .vscode/settings.json; rm secrets/deep/key.pem; touch .vscode/new",
        "rm -r .vscode secrets",
        "mv secrets old; mv .vscode/settings.json .vscode/other.json",
        "mkdir -p tmp/a; echo 1 > tmp/a/b",
    ],
)
async def test_so_do_the_files_of_small_ignored_folders(start, repo, tmp_path, in_git, command):
    root = repo if in_git else tmp_path / "plain"
    files = {".vscode/settings.json": "mine", "secrets/deep/key.pem": "mine too"}
    write_files(root, {".gitignore": ".vscode/\nsecrets/\ntmp/\n", **files})
    before = files_in(root)
    client = start(shell(command), "Done.", flags=YOLO, folder=root)
    assert not (await send(client, "go")).notices
    changed = files_in(root)
    await send(client, "/undo", approve=User(True))
    assert files_in(root) == before != changed
    await send(client, "/redo")
    assert files_in(root) == changed


async def test_what_a_command_built_in_one_is_not_held_against_the_checks(start, repo):
    write_files(repo, {".gitignore": "lib/\n.env\n", "lib/a.js": "old"})
    edit = call("write_file", path="lib/edited.js", content="new")
    build = shell("mkdir lib/deep; echo new | tee lib/a.js lib/deep/b.js .env shop/c.js")
    client = start(edit, build, "Done.", flags=YOLO)
    await send(client, "go")
    conversation = client.session.conversation
    key = TurnKey(conversation.id, conversation.turns[-1].id)
    contents = await client.checkout.checkpoints.contents(key, bool)
    assert sorted(contents) == [".env", "lib/edited.js", "shop/c.js"]


async def test_among_many_ignored_files_the_smallest_are_kept(after, repo, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_SMALL_BYTES", 20)
    write_files(repo, {".gitignore": ".env\n*.csv\n", "a.csv": "x" * 15, ".env": "KEY=mine\n"})
    write_files(repo, {"in.csv/a": "x" * 8, "in.csv/b": "x" * 8})
    events = await send(await after([shell("rm .env a.csv")]), "/undo")
    assert "Restored .env. Not restored: a.csv." in events.notices


async def test_caches_come_and_go_without_a_word(start, repo):
    write_files(repo, {"test_it.py": "def test_it(): pass\n"})
    tests = shell(f"{sys.executable} -m pytest -q -p no:asyncio -p no:xdist test_it.py")
    clean = shell("rm -r .pytest_cache; rm -rf __pycache__")
    client = start(
        tests, "1.", shell("echo 1 > .pytest_cache/README.md"), "2.", clean, "3.", flags=YOLO
    )
    assert [(await send(client, "go")).notices for _ in range(3)] == [""] * 3
    [report] = (await send(client, "/rewind 1")).of(Notice)
    assert "No file of the project needed restoring" in report.text


@pytest.mark.parametrize("how", ["untick", "name", "script"])
async def test_a_file_saved_during_a_command_can_be_left_out(start, repo, how):
    waits = shell("touch made; mv shop lib; echo go; until [ -e notes.md ]; do sleep 0.02; done")
    client = start([RENAME, waits], "Done.", flags=YOLO, interactive=how != "script")
    async for event in client.send("go"):
        if isinstance(event, ToolOutput):
            (repo / "notes.md").write_text("mine")
    user = User(Decision(True, left_out=frozenset({"notes.md"})))
    if how == "script":
        assert "If you saved made, notes.md" in (await send(client, "/undo", approve=user)).notices
        await send(client, "/redo")
    assert "not change note.md" in (await send(client, "/undo keep note.md")).notices
    await send(client, "/undo" if how == "untick" else "/undo keep notes.md", approve=user)
    assert [asked.checklist for asked in user.asked] == [("made", "notes.md")] * (how == "untick")
    assert git(repo, "status", "--short") == "?? notes.md\n"


@pytest.mark.parametrize(
    "command",
    [
        "git mv shop/cart.py 'shop/购物 车.py'",
        "echo new > new; git add -A",
        "git rm -qr --cached shop",
        "git reset -q",
        "git stash -q",
        "git update-index --chmod=+x shop/cart.py",
        "git rm -qrf shop; echo file > shop; git add shop",
    ],
)
async def test_what_a_turn_staged_is_taken_back_and_the_users_own_staging_is_kept(
    after, repo, command
):
    write_files(repo, {"README.md": "staged\n"})
    git(repo, "add", "README.md")
    write_files(repo, {"README.md": "not staged\n"})
    before = git(repo, "ls-files", "--stage")
    client = await after([shell(command)])
    changed = git(repo, "ls-files", "--stage")
    await send(client, "/undo")
    assert git(repo, "ls-files", "--stage") == before != changed
    await send(client, "/redo")
    assert git(repo, "ls-files", "--stage") == changed


@pytest.mark.parametrize("command", ["git add -N new", "git add -A", "git reset -q"])
async def test_so_is_an_intent_to_add(after, repo, command):
    write_files(repo, {"new": "new", "meant[1]": "meant", "empty": ""})
    git(repo, "add", "empty")
    git(repo, "add", "-N", "meant*")
    before = git(repo, "status", "-s")
    client = await after([shell(command)])
    changed = git(repo, "status", "-s")
    await send(client, "/undo")
    assert git(repo, "status", "-s") == before != changed
    await send(client, "/redo")
    assert git(repo, "status", "-s") == changed


async def test_what_was_staged_or_committed_since_stays(after, repo):
    client = await after([shell("git mv shop/cart.py cart.py")], [RENAME, shell("git add -u")])
    write_files(repo, {"mine": "mine"})
    git(repo, "add", "mine")
    await send(client, "/undo")
    assert git(repo, "status", "-s") == "R  shop/cart.py -> cart.py\nA  mine\n"
    commit_all(repo)
    await send(client, "/undo")
    assert git(repo, "status", "-s") == " D cart.py\n?? shop/cart.py\n"


async def test_staging_is_taken_back_before_the_first_commit(after, tmp_path):
    write_files(tmp_path / "new", {"a": "a"})
    git(tmp_path / "new", "init", "-q")
    await send(await after([shell("git add a")], folder=tmp_path / "new"), "/undo")
    assert git(tmp_path / "new", "status", "-s") == "?? a\n"


async def test_a_conflict_comes_back_and_a_merge_is_never_emptied(after, repo):
    for switch in (("-c", "other"), ("main",)):
        git(repo, "switch", "-q", *switch)
        write_files(repo, {"README.md": switch[-1]})
        commit_all(repo)
    client = await after([shell("git merge other")], [shell("echo ok > README.md; git add -u")])
    await send(client, "/undo")
    assert git(repo, "status", "-s") == "UU README.md\n"
    assert "still under way" in (await send(client, "/undo")).notices
    assert git(repo, "status", "-s") == "UU README.md\n"


async def test_an_entry_whose_content_git_has_pruned_is_not_put_back(after, repo):
    write_files(repo, {"README.md": "staged\n"})
    git(repo, "add", "README.md")
    events = await send(await after([shell("git reset -q; git prune")]), "/undo")
    assert "index was not put back" in events.notices
    assert git(repo, "status", "-s") == " M README.md\n"


@pytest.mark.parametrize("in_git", [True, False])
def test_the_next_start_removes_what_a_kill_left_and_not_what_is_being_written(
    repo, tmp_path, in_git
):
    root = repo if in_git else tmp_path / "plain"
    write_files(root, {"shop/a.py": "old", ".gitignore": "*.tmp\n", ".codemate-mine.tmp": ""})
    kill = (
        "import os, pathlib; from codemate.workspace.atomic import write_atomic\n"
        "os.fsync = lambda _: os._exit(9)\n"
        f"write_atomic(pathlib.Path({str(root / 'shop/a.py')!r}), b'new')"
    )
    write_files(root, {f".codemate-{os.getpid():06x}abcdef.tmp": ""})
    before = files_in(root)
    subprocess.run([sys.executable, "-c", kill], check=False)
    assert len(files_in(root)) == len(before) + 1
    tidy(open_project(root))
    assert files_in(root) == before
