import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from codemate.errors import CodemateError
from codemate.retrieval.store import build, manifest
from tests.support.program import run_codemate
from tests.support.repos import make_repo, write_files
from tests.support.searching import filler, paths, wait_until

NEEDLE = {"shop/tax.py": "def levy():\n    pass\n"}
DAMAGES = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "one byte changed": lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
    "deleted": None,
}


def indexers(parent):
    return [child for child in parent.children() if "-P" in child.cmdline()]


@pytest.mark.parametrize("pattern", ["manifest", "*.segment", "*.history"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_index_costs_only_a_rebuild(open_index, repo, pattern, damage):
    running = open_index(repo)
    expected = running.search("cookie")
    for index in (running, open_index(repo)):
        (file,) = (index.project.cache_folder / "keywords").glob(pattern)
        content = file.read_bytes()
        file.unlink()
        if DAMAGES[damage]:
            file.write_bytes(DAMAGES[damage](content))
        assert index.search("cookie") == expected


def test_an_index_of_another_version_is_rebuilt(open_index, repo, parsed, monkeypatch):
    open_index(repo).search("cart")
    monkeypatch.setattr(manifest, "_version", lambda: [-1])
    assert paths(open_index(repo), "cookie") == ["shop/sessions.py"]
    assert len(parsed) == 6


def test_a_cache_that_cannot_be_written_is_explained(index):
    index.project.folders.cache.parent.mkdir(parents=True, exist_ok=True)
    index.project.folders.cache.write_text("in the way")
    with pytest.raises(CodemateError, match=r"Could not write.*Check that the disk"):
        index.search("cart")


def test_much_parsing_happens_outside_this_process_and_imports_nothing_of_the_repository(
    index_of, parsed, monkeypatch, tmp_path
):
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')\n"
    index = index_of(filler(100) | NEEDLE | {"numpy.py": trap, "codemate/__init__.py": trap})
    monkeypatch.chdir(index.project.root)
    index.start()
    wait_until(lambda: not index.status.busy)
    assert index.status.label == "103 indexed"
    assert paths(index, "levy") == ["shop/tax.py"]
    assert parsed == []
    assert not (tmp_path / "sprung").exists()
    assert indexers(psutil.Process()) == []


def test_a_file_that_crashes_the_parser_is_reported_and_the_rest_finishes(
    index_of, test_workers, monkeypatch
):
    monkeypatch.setattr(build, "WORKER", "tests.support.faulty_parser")
    index = index_of(filler(100) | NEEDLE | {"bulk/crash.py": "levy = 1\n"})
    assert paths(index, "levy") == ["shop/tax.py"]
    report = index.report()
    assert (report.files, report.skipped) == (101, {"stopped the parser": ["bulk/crash.py"]})


def test_files_are_numbered_alike_whichever_batch_is_finished_first(index_of, monkeypatch):
    monkeypatch.setattr(build, "_SEGMENT_BYTES", 100_000)
    index = index_of(filler(100))
    first = index.snapshot().paths
    index.clear()
    monkeypatch.setattr(build, "_take", lambda batches: batches.pop() if batches else [])
    assert len(index.snapshot().segments) > 1
    assert index.snapshot().paths == first


def test_closing_ends_a_build_and_its_children(index_of, test_workers, monkeypatch):
    monkeypatch.setattr(build, "WORKER", "tests.support.faulty_parser")
    index = index_of(filler(100) | {"hang.py": "x = 1\n"})
    with ThreadPoolExecutor() as pool:
        search = pool.submit(index.search, "levy")
        wait_until(lambda: index.status.label == "indexing 100%")
        index.close()
        with pytest.raises(CodemateError, match="stopped"):
            search.result()
    assert indexers(psutil.Process()) == []


def test_a_kill_in_mid_build_leaves_no_child_and_a_usable_index(open_index, tmp_path, test_workers):
    root = make_repo(tmp_path / "big", filler(100) | NEEDLE | {"hang.py": "x = 1\n"})
    script = (
        "from codemate.retrieval.store import build\n"
        "build.WORKER = 'tests.support.faulty_parser'\n"
        "from codemate.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "-C", str(root), "index"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert b"Indexing" in process.stderr.readline()
        (child,) = indexers(psutil.Process(process.pid))
        process.kill()
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert paths(open_index(root), "levy") == ["shop/tax.py"]


def test_two_processes_share_one_index(open_index, tmp_path, parsed):
    root = make_repo(tmp_path / "big", filler(100) | NEEDLE)
    index = open_index(root)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(run_codemate, root, "search", "levy", "--json")
        assert paths(index, "levy") == ["shop/tax.py"]
    assert json.loads(other.result().stdout)[0]["path"] == "shop/tax.py"
    assert len(index.latest.paths) == 101

    write_files(root, {"new.py": "voucher = 1\n"})
    run_codemate(root, "search", "voucher")
    assert paths(index, "voucher") == ["new.py"]
    assert parsed == []
