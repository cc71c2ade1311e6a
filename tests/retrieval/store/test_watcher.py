import os
import shutil
import sys
import threading

import pytest

from codemate.retrieval.store import store, watcher
from tests.support.repos import commit_all, git, write_files
from tests.support.searching import paths

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")
NEW = "voucher = 1\n"


@pytest.fixture
def scans(monkeypatch):
    """Grows by one at each scan of the whole tree."""
    made, scan_files = [], store.scan_files
    monkeypatch.setattr(store, "scan_files", lambda project: made.append(1) or scan_files(project))
    return made


@pytest.fixture
def watched(index, repo, scans, monkeypatch):
    monkeypatch.setattr(store, "WATCHED_FILES", 1)
    monkeypatch.setattr(watcher, "_is_local", lambda root: True)
    write_files(repo, {".gitignore": "*.log\n", "logs/old.log": NEW})
    (repo / "empty/inner").mkdir(parents=True)
    index.snapshot()
    index._store.settle()
    assert index.watched_version()
    scans.clear()
    return index


def test_edits_new_files_and_deletions_show_at_once_without_a_scan(watched, repo, scans):
    assert paths(watched, "voucher") == []
    for path in ("shop/cart.py", "shop/[new].py", "empty/inner/a.py", "logs/a.py"):
        write_files(repo, {path: NEW, "shop/debug.log": NEW})
        assert paths(watched, "voucher") == [path]
        (repo / path).unlink()
    assert paths(watched, "voucher") == []
    write_files(repo, {"saving.tmp": NEW})
    os.replace(repo / "saving.tmp", repo / "saved.py")
    assert paths(watched, "voucher") == ["saved.py"]
    assert not scans


def test_new_moved_and_remade_folders_stay_watched(watched, repo):
    write_files(repo, {"a/b/c.py": NEW})
    assert paths(watched, "voucher") == ["a/b/c.py"]
    (repo / "a").rename(repo / "z")
    assert paths(watched, "voucher") == ["z/b/c.py"]
    shutil.rmtree(repo / "z")
    (repo / "z/b").mkdir(parents=True)
    for _ in range(3):
        assert paths(watched, "voucher") == []
    write_files(repo, {"z/b/d.py": NEW})
    assert paths(watched, "voucher") == ["z/b/d.py"]


def test_a_change_in_what_git_lists_shows_at_once(watched, repo):
    write_files(repo, {"a.py": NEW})
    assert paths(watched, "voucher") == ["a.py"]
    write_files(repo, {".git/info/exclude": "a.py\n"})
    assert paths(watched, "voucher") == []
    git(repo, "add", "--force", "a.py")
    assert paths(watched, "voucher") == ["a.py"]
    commit_all(repo, "Add a")
    write_files(repo, {".gitignore": "", ".codemateignore": "a.py\n"})
    assert paths(watched, "voucher") == ["logs/old.log"]


def test_a_change_is_not_lost_when_taking_it_up_fails(watched, repo, monkeypatch):
    write_files(repo, {"shop/cart.py": NEW})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(store.IndexStore, "_update", lambda *_: 1 / 0)
        watched.snapshot()
    assert paths(watched, "voucher") == ["shop/cart.py"]


def test_on_a_network_disk_every_search_scans(index, scans, monkeypatch):
    monkeypatch.setattr(store, "WATCHED_FILES", 1)
    monkeypatch.setattr(watcher, "_LOCAL_SYSTEMS", frozenset())
    for _ in range(8):
        index.snapshot()
    assert len(scans) == 8


def test_watches_are_set_up_only_once_several_searches_have_scanned(index, scans, monkeypatch):
    monkeypatch.setattr(store, "WATCHED_FILES", 1)
    monkeypatch.setattr(watcher, "_is_local", lambda root: True)
    for _ in range(3):
        index.snapshot()
    assert index.watched_version() is None
    for _ in range(5):
        index.snapshot()
    assert len(scans) == 5


def test_a_change_to_the_users_own_ignore_file_shows(watched, repo, tmp_path):
    (rules := tmp_path / "ignored").touch()
    git(repo, "config", "core.excludesFile", str(rules))
    write_files(repo, {"private.py": NEW})
    for _ in range(3):
        assert paths(watched, "voucher") == ["private.py"]
    rules.write_text("private.py\n")
    assert paths(watched, "voucher") == []


def test_a_change_that_the_version_takes_up_still_gets_its_vectors(watched, repo, monkeypatch):
    filled = threading.Event()
    monkeypatch.setattr(watched, "_fill", lambda _: filled.set())
    watched.start()
    assert filled.wait(30)
    filled.clear()
    write_files(repo, {"new.py": NEW})
    watched.watched_version()
    assert filled.wait(30)
