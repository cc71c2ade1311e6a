"""What is kept from the model cannot be had from git either."""

import json
import threading

import pytest

from codemate.engine.events import Inbox
from codemate.tools.shell.sandbox import sandbox
from codemate.tools.shell.sandbox.history import ObjectStore
from tests.support.repos import commit_all, git, write_files

IGNORED = {".codemateignore": "customers/\n"}
DENIED = {".claude/settings.json": json.dumps({"permissions": {"deny": ["Read(./customers/**)"]}})}
WAYS = """
git show HEAD~:customers/a.csv; git cat-file -p HEAD:customers/a.csv | cut -d, -f1
git cat-file --batch-all-objects --batch | tr -cd 'A-Za-z\\n'
git --no-replace-objects grep -h owes HEAD HEAD~; git archive HEAD | tar xO
git stash show -p | cut -c2-; git diff --word-diff HEAD~ HEAD | tail -3; git show :customers/b.csv
git checkout-index -a --prefix=$TMPDIR/out/; git clone -q . $TMPDIR/clone
cat $TMPDIR/*/customers/*; git log -p --all | cut -c2-
"""


async def printed(tools, line):
    return (await tools("run_shell", command=f"({line}) 2>&1; true")).text


@pytest.mark.parametrize(("rules", "is_packed"), [(IGNORED, False), (DENIED, True)])
async def test_no_version_of_a_kept_file_is_in_the_store(auto, repo, rules, is_packed):
    for name in ("Ada", "Grace"):
        write_files(repo, {"customers/a.csv": f"{name},owes\n", "open.txt": "In view\n", **rules})
        commit_all(repo)
    write_files(repo, {"customers/a.csv": "Hedy,owes\n"})
    git(repo, "stash")
    write_files(repo, {"customers/b.csv": "Joan,owes\n", "ways.sh": WAYS})
    git(repo, "add", "customers")
    if is_packed:
        git(repo, "gc", "-q")
    tools = auto()
    text = await printed(tools, "sh ways.sh | grep -E 'Ada|Grace|Hedy|Joan|In view|Left out'")
    assert "In view" in text and "Left out by" in text
    assert not any(name in text for name in ("Ada", "Grace", "Hedy", "Joan"))


async def test_git_works_as_ever_while_the_history_grows(auto, repo):
    write_files(repo, {**IGNORED, "a.txt": "one\n", "same.txt": "in both\n"})
    commit_all(repo, "Before any")
    tools, everyday = auto(), "git status -s && git diff HEAD && git log --stat --format=%s"
    assert "Before any" in await printed(tools, everyday)

    write_files(repo, {"customers/a.csv": "Ada\n", "customers/same.txt": "in both\n"})
    commit_all(repo, "With Customers")
    write_files(repo, {"a.txt": "two\n", "same.txt": "changed\n"})
    text = await printed(tools, everyday)
    assert all(one in text for one in ("-one\n+two", "-in both\n", "Before any", "With Customers"))
    assert "sandbox" not in text + await printed(tools, "find . -name '*.txt'; ls -R")

    write_files(repo, {"customers/a.csv": "Grace\n"})
    commit_all(repo, "Later")
    git(repo, "rm", "-rq", "customers")
    commit_all(repo, "Gone")
    for opened in (tools, auto()):
        text = await printed(opened, "git log -p | cut -c2-")
        assert "two" in text and "Gone" in text and "fatal" not in text
        assert "Ada" not in text and "Grace" not in text

    write_files(repo, {".codemateignore": "other/\n"})
    assert "Grace" in await printed(tools, "git log -p")


async def test_nor_is_it_in_a_submodules(auto, repo, tmp_path):
    write_files(tmp_path / "other", {"customers/a.csv": "Ada\n", "open.txt": "In view\n"})
    git(tmp_path / "other", "init", "-q")
    commit_all(tmp_path / "other")
    for path in ("lib", "customers"):
        git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "../other", path)
    write_files(repo, IGNORED)
    line = "git -C lib archive HEAD | tar xO; git --git-dir=.git/modules/customers archive HEAD"
    text = await printed(auto(), f"{line} | tar xO; git status -s")
    assert text.count("In view") == 1 and "Ada" not in text and "A  .gitmodules" in text


@pytest.mark.parametrize("kind", ["worktree", "shallow", "partial", "sha256", "no commit"])
async def test_in_any_kind_of_checkout(auto, repo, tmp_path, kind):
    files, root = {**IGNORED, "customers/a.csv": "Ada\n", "a.txt": "In view\n"}, tmp_path / "other"
    write_files(repo, files)
    commit_all(repo)
    if kind == "worktree":
        git(repo, "worktree", "add", "-q", root)
    elif kind in ("shallow", "partial"):
        git(repo, "config", "uploadpack.allowFilter", "true")
        option = "--depth=1" if kind == "shallow" else "--filter=blob:none"
        git(repo, "clone", "-q", option, repo.as_uri(), root)
    else:
        write_files(root, files)
        git(root, "init", "-q", *(["--object-format=sha256"] if kind == "sha256" else []))
        git(root, "add", "-A")
    text = await printed(
        auto(folder=root), "git cat-file -p :a.txt; git cat-file -p :customers/a.csv"
    )
    assert text.startswith("In view\n") and "Left out by" in text and "Ada" not in text


async def test_what_a_fetch_brings_is_there(auto, repo, tmp_path):
    write_files(repo, {**IGNORED, "customers/a.csv": "Ada\n"})
    commit_all(repo, "Old")
    write_files(repo, {"customers/a.csv": "Grace\n"})
    commit_all(repo, "Cloned")
    git(repo, "clone", "-q", "--depth=1", repo.as_uri(), root := tmp_path / "other")
    tools = auto(folder=root)
    assert "Old" not in await printed(tools, "git log")

    git(root, "fetch", "-q", "--unshallow")
    git(repo, "switch", "-qc", "proposal")
    write_files(repo, {"customers/a.csv": "Hedy\n", "a.txt": "Proposed\n"})
    commit_all(repo)
    assert "Old" in await printed(tools, "git log")
    git(root, "fetch", "-q", "origin", "proposal")
    text = await printed(tools, "git log -p FETCH_HEAD | cut -c2-")
    assert "Proposed" in text and not any(name in text for name in ("Ada", "Grace", "Hedy"))


async def test_the_notes_are_not_taken_for_damage(auto, repo):
    write_files(repo, {**IGNORED, "customers/a.csv": "Ada\n"})
    commit_all(repo)
    assert "the real repository is not damaged" in await printed(auto(), "git fsck")


async def test_a_long_pass_through_the_history_is_explained(auto, repo, monkeypatch):
    write_files(repo, {**IGNORED, "customers/a.csv": "Ada\n"})
    commit_all(repo)
    told = threading.Event()
    catch_up = ObjectStore._catch_up
    monkeypatch.setattr(ObjectStore, "_catch_up", lambda *given: told.wait(60) and catch_up(*given))
    monkeypatch.setattr(sandbox, "_QUIET_SECONDS", 0.5)
    monkeypatch.setattr(Inbox, "warn", lambda _, text: "history" in text and told.set())
    tools = auto()
    await printed(tools, "sh -c true")
    assert told.is_set()
