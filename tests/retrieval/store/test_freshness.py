import os

import pytest

from codemate.errors import CodemateError
from codemate.retrieval.chunking.terms import text_terms
from tests.support.repos import commit_all, git, make_repo, write_files
from tests.support.searching import paths


def test_an_edit_a_new_file_and_a_delete_show_in_the_next_search(index, repo):
    assert paths(index, "hmac") == ["shop/sessions.py"]
    write_files(repo, {"shop/cart.py": "voucher = 1\n", "new.py": "voucher = 2\n"})
    (repo / "shop/sessions.py").unlink()
    assert sorted(paths(index, "voucher")) == ["new.py", "shop/cart.py"]
    assert paths(index, "hmac prices") == []


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(index, repo):
    file = repo / "word.txt"
    for word in ("alpha", "omega"):
        file.write_text(word)
        os.utime(file, (1e9, 1e9))
        assert paths(index, word) == ["word.txt"]


def test_a_branch_switch_shows_only_the_new_branch_and_parses_nothing_twice(index, repo, parsed):
    assert paths(index, "hmac")
    git(repo, "switch", "-qc", "other")
    write_files(repo, {"shop/sessions.py": "def blake():\n    pass\n"})
    commit_all(repo)
    assert (paths(index, "hmac"), paths(index, "blake")) == ([], ["shop/sessions.py"])
    parsed.clear()
    git(repo, "switch", "-q", "main")
    assert (paths(index, "hmac"), paths(index, "blake")) == (["shop/sessions.py"], [])
    assert parsed == []


def test_a_second_question_parses_no_file_again_even_after_a_restart(open_index, repo, parsed):
    open_index(repo).search("cart")
    assert len(parsed) == 3
    (repo / "shop/cart.py").touch()
    assert paths(open_index(repo), "cookie") == ["shop/sessions.py"]
    assert len(parsed) == 3


def test_many_edits_leave_few_segments_and_the_scores_of_a_fresh_index(index, repo):
    for number in range(30):
        write_files(repo, {f"note{number % 20}.py": f"cart_note = {number}\n"})
        index.search("cart")
    assert len(index.latest.segments) < 15
    grown = {found.location: found.score for found in index.search("cart note", 50)}
    index.clear()
    assert {one.location: one.score for one in index.search("cart note", 50)} == pytest.approx(
        grown, abs=0.05
    )


def test_what_a_file_held_earlier_counts_in_no_frequency(index, repo):
    levy = text_terms("levy")
    for text in ("levy = 1\n", "levy = 22\n"):
        write_files(repo, {"tax.py": text})
        assert index.snapshot().frequencies("words", levy).tolist() == [1]


def test_ignored_files_stay_out_and_untracked_ones_come_in(index, repo):
    write_files(repo, {".gitignore": "build/\n", "build/a.py": "voucher", "b.py": "voucher"})
    assert paths(index, "voucher") == ["b.py"]


def test_a_file_inside_a_submodule_is_found(index, repo, tmp_path):
    library = make_repo(tmp_path / "library", {"tax.py": "def levy():\n    pass\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    assert paths(index, "levy") == ["lib/tax.py"]
    commit_all(repo)
    git(repo, "submodule", "--quiet", "deinit", "--force", "lib")
    assert paths(index, "levy") == []


def test_a_file_with_a_chinese_name_is_listed_and_found_by_it(index_of):
    index = index_of({"中文.py": "x = 1\n", "a b/$HOME.py": "y = 2\n"})
    assert index.files() == ["a b/$HOME.py", "中文.py"]
    assert paths(index, "中文.py")[0] == "中文.py"


def test_a_worktree_has_its_own_files(open_index, repo, tmp_path):
    git(repo, "worktree", "add", "-q", str(tmp_path / "tree"))
    write_files(tmp_path / "tree", {"shop/cart.py": "voucher = 1\n"})
    assert paths(open_index(tmp_path / "tree"), "voucher") == ["shop/cart.py"]
    assert paths(open_index(repo), "voucher") == []


def test_shallow_and_sparse_clones_work(open_index, repo, tmp_path):
    write_files(repo, {"far/cart.py": "cart = 1\n"})
    commit_all(repo)
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), "clone")
    git(tmp_path / "clone", "sparse-checkout", "set", "--sparse-index", "shop")
    assert paths(open_index(tmp_path / "clone"), "cart") == ["shop/cart.py"]


@pytest.mark.parametrize("option", ["--index-version=4", "--split-index"])
def test_any_index_format_works(index, repo, option):
    git(repo, "update-index", option)
    assert paths(index, "cookie") == ["shop/sessions.py"]


def test_a_repository_without_commits_works(open_index, tmp_path):
    root = make_repo(tmp_path / "new", {"a.py": "voucher = 1\n"}, commit=False)
    assert paths(open_index(root), "voucher") == ["a.py"]


def test_an_empty_folder_has_no_results(open_index, tmp_path):
    index = open_index(tmp_path)
    assert (index.search("anything"), index.symbols("a"), index.report().files) == ([], [], 0)


def test_a_plain_folder_honours_gitignore_and_leaves_out_installed_packages(open_index, tmp_path):
    hidden = ["out/a.py", "sub/b.log", "node_modules/c.js", "env/d.py", ".cache/e.py"]
    rules = {".gitignore": "out/\n", "sub/.gitignore": "*.log\n", "env/pyvenv.cfg": ""}
    write_files(tmp_path, dict.fromkeys([*hidden, "sub/kept.py"], "voucher") | rules)
    assert paths(open_index(tmp_path), "voucher") == ["sub/kept.py"]


def test_a_repository_is_searched_without_git_installed(index, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert paths(index, "cookie") == ["shop/sessions.py"]


def test_the_index_does_not_index_itself(open_index, repo, monkeypatch):
    monkeypatch.setenv("CODEMATE_HOME", str(repo / "home"))
    index = open_index(repo)
    index.search("cart")
    assert index.report().skipped == {}
    assert len(index.files()) == 3


def test_the_home_folder_is_indexed_only_when_asked(open_index, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    write_files(tmp_path, {"notes.txt": "voucher"})
    index = open_index(tmp_path)
    with pytest.raises(CodemateError, match=r"too broad.*codemate index"):
        index.search("voucher")
    assert index.files() == []
    index.build()
    assert paths(open_index(tmp_path), "voucher") == ["notes.txt"]


def test_searching_runs_no_program_that_the_repository_names(index, repo):
    trap = f"touch {(repo / 'sprung').as_posix()}"
    write_files(repo, {".gitattributes": "* filter=trap diff=trap\n"})
    for name in ("core.fsmonitor", "filter.trap.clean", "diff.trap.textconv", "diff.external"):
        git(repo, "config", name, trap)
    assert paths(index, "cookie")
    assert not (repo / "sprung").exists()
