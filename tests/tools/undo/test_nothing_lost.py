"""Undo stores, moves back or leaves whatever may be the only copy of something."""

import gzip
import sys
from pathlib import Path

import pytest

from codemate.engine.events import ConversationChanged, Notice
from codemate.models.scripted import call
from codemate.tools.undo import snapshot, state
from tests.support.changes import CREATE, RENAME, YOLO, after, files_in, make_old, shell
from tests.support.repos import commit_all, git, make_repo, write_files
from tests.support.turns import User, send

__all__ = ["after"]
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Uses POSIX commands")

ROWS, BIG, OUTSIDE = b"1,2\n3,4\n", b"x" * 2_000, b"from outside\n"


@pytest.fixture(autouse=True)
def uncopied(repo, monkeypatch):
    """Files of which undo keeps no copy."""
    monkeypatch.setattr(state, "MAX_KEPT_BYTES", 1_000)
    monkeypatch.setattr(snapshot, "SMALL_FOLDER_ENTRIES", 0)
    files = {"data/rows.csv": ROWS, "data/more/b": "b", "big.bin": BIG, "../notes.txt": OUTSIDE}
    write_files(repo, {".gitignore": "data/\nnode_modules/\n*.log\n", **files})
    make_old(*(repo / name for name in files))


@pytest.mark.parametrize(
    "command",
    [
        "mkdir results && mv data/* results/",
        "mv data old && mv big.bin README.md",
        "mv data/rows.csv data/more/ && mv big.bin shop/ && echo small > big.bin",
    ],
)
async def test_what_was_moved_is_moved_back_and_forth(after, repo, command):
    before = files_in(repo)
    client = await after([shell(command)])
    moved = files_in(repo)
    assert "back to data" in (await send(client, "/undo")).notices
    assert files_in(repo) == before
    await send(client, "/redo")
    assert files_in(repo) == moved != before
    await send(client, "/undo")
    assert files_in(repo) == before


@pytest.mark.parametrize(
    ("commands", "name", "content"),
    [
        (["mv ../notes.txt ."], "notes.txt", OUTSIDE),
        (["mv ../notes.txt a", "mv a b"], "b", OUTSIDE),
        (["gzip data/rows.csv && mv data/*.gz ."], "rows.csv.gz", ROWS),
        (["gzip big.bin"], "big.bin.gz", BIG),
        (["cat data/rows.csv > out", "rm -r data"], "out", ROWS),
        (["head -1 data/rows.csv > rows.txt && rm data/rows.csv"], "rows.txt", b"1,2\n"),
        (["cat big.bin big.bin > twice"], "twice", BIG * 2),
        (["mv ../notes.txt README.md"], "README.md.kept", OUTSIDE),
        (["cat big.bin > README.md"], "README.md.kept", BIG),
        (
            ["rm README.md && mkdir README.md && mv ../notes.txt README.md/a"],
            "README.md.kept/a",
            OUTSIDE,
        ),
    ],
)
async def test_what_may_be_the_only_copy_stays_on_disk(after, repo, commands, name, content):
    events = await send(await after([CREATE, *map(shell, commands)]), "/undo")
    found = (repo / name).read_bytes()
    assert (gzip.decompress(found) if name.endswith(".gz") else found) == content
    assert "may be no other copy" in events.notices
    assert git(repo, "diff") == ""
    assert not (repo / "docs").exists()


async def test_a_folder_with_too_many_files_to_list_loses_none(after, repo, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_IGNORED_ENTRIES", 2)
    events = await send(await after([shell("mv data/* shop/")]), "/undo")
    assert (repo / "shop/rows.csv").read_bytes() == ROWS
    assert "Not restored: data." in events.notices


async def test_ordinary_work_is_undone_whole_and_without_remark(after, repo):
    make_old(*repo.glob("shop/*"), repo / "README.md")
    write_files(repo, {"node_modules/m": "m", "run.log": "one"})
    before = files_in(repo)
    command = "cp -p README.md copy; mv shop lib; gzip README.md; echo new > new; touch data/x"
    generated = "echo two >> run.log; touch node_modules/n"
    client = await after([shell(command), shell(generated)])
    [report] = (await send(client, "/undo")).of(Notice)
    assert report.level == "info"
    assert files_in(repo).keys() - before.keys() == {"data/x", "node_modules/n"}
    assert git(repo, "diff") == ""


async def test_force_removes_what_it_can_store_and_redo_brings_it_back(after, repo):
    client = await after([shell("mv ../notes.txt .; cp big.bin big2.bin")])
    await send(client, "/undo force")
    assert [(repo / name).exists() for name in ("notes.txt", "big2.bin")] == [False, True]
    await send(client, "/redo")
    assert (repo / "notes.txt").read_bytes() == OUTSIDE


async def test_undo_points_to_redo_when_it_may_have_removed_an_archive(after, repo):
    client = await after([shell("tar czf all.tgz data && rm -r data/more; mkdir .codemate")])
    assert "/redo brings it back" in (await send(client, "/undo")).notices
    assert (repo / ".codemate").is_dir()
    await send(client, "/redo")
    assert (repo / "all.tgz").exists()


async def test_a_nested_repository_is_moved_back_with_its_history(after, repo):
    make_repo(repo / "vendor", {"lib.py": "a\n"})
    await send(await after([shell("mv vendor third")]), "/undo")
    assert git(repo / "vendor", "log", "--format=%s") == "Start\n"
    assert not (repo / "third").exists()


@pytest.mark.parametrize("command", ["git stash pop", "git stash; git stash pop; git stash drop"])
async def test_an_entry_that_left_the_stash_is_put_back(after, repo, command):
    write_files(repo, {"README.md": "stashed\n"})
    git(repo, "stash", "push", "-m", "我的")
    write_files(repo, {"shop/cart.py": "not stashed\n"})
    listed = git(repo, "stash", "list", "--format=%H %gs")
    events = await send(await after([shell(part) for part in command.split(";")]), "/undo")
    assert "stash: On main: 我的" in events.notices
    assert git(repo, "stash", "list", "--format=%H %gs") == listed
    assert git(repo, "diff", "--name-only") == "shop/cart.py\n"


async def test_undo_says_that_a_commit_stays(after, repo):
    commit_all(repo)
    head = git(repo, "rev-parse", "HEAD")[:10]
    events = await send(await after([RENAME, shell("git commit -qam Rename")]), "/undo")
    assert f"HEAD was main at {head}" in events.notices


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("rm big.bin", "to keep a copy of: big.bin"),
        ("echo > data/rows.csv", "files and folders: data/rows.csv"),
        ("rm -r data .git", "files and folders: .git, data."),
        ("home", "too broad a folder"),
        ("crowded", "over 2 paths"),
    ],
)
async def test_what_cannot_be_undone_is_said_at_once_and_before_the_undo(
    start, repo, monkeypatch, command, said
):
    folder = Path.home() if command == "home" else repo
    if command == "crowded":
        monkeypatch.setattr(snapshot, "MAX_ENTRIES", 2)
    line = command if " " in command else "touch new"
    client = start(shell(line), "Done.", flags=YOLO, folder=folder)
    assert said in (await send(client, "go")).notices
    events = await send(client, "/undo")
    assert said in events.of(Notice)[0].text
    assert events.index(events.of(Notice)[0]) < events.index(ConversationChanged())
    assert "needed restoring" not in events.notices


async def test_a_file_that_is_saved_while_the_user_decides_is_not_overwritten(after, repo):
    async def saves_then_agrees(request):
        (repo / "docs/new.md").write_text("saved\n")
        return await User(True)(request)

    client = await after([RENAME, CREATE])
    (repo / "README.md").write_text("mine\n")
    assert "nothing was undone" in (await send(client, "/undo", approve=saves_then_agrees)).notices
    assert [(repo / name).read_text() for name in ("README.md", "docs/new.md")] == [
        "mine\n",
        "saved\n",
    ]


async def test_an_edit_of_an_ignored_file_is_undone_though_a_command_followed(after, repo):
    edit = call("edit_file", path="data/rows.csv", old_text="1,2", new_text="5,6")
    await send(await after([edit, shell("echo 7 >> data/rows.csv")]), "/undo", approve=User(True))
    assert (repo / "data/rows.csv").read_bytes() == ROWS
