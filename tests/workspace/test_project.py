import shutil
from pathlib import Path

from codemate.workspace.project import open_project
from codemate.workspace.trust import needing_trust, record_trust, recorded_trust
from tests.support.repos import git, make_repo, write_files
from tests.support.samples import SAMPLES


def test_the_root_is_found_from_a_subfolder_and_from_a_worktree(repo, project, tmp_path):
    git(repo, "worktree", "add", "-q", str(tmp_path / "tree"))
    worktree = open_project(tmp_path / "tree" / "shop")
    assert open_project(repo / "shop") == project
    assert (worktree.root, worktree.id) == (tmp_path / "tree", project.id)


def test_a_repository_in_the_home_folder_does_not_own_the_folders_below():
    make_repo(Path.home(), {"notes/a.txt": "a"})
    assert open_project(Path.home()).is_too_broad
    notes = open_project(Path.home() / "notes")
    assert (notes.name, notes.is_too_broad) == ("notes", False)


def test_only_files_that_can_act_need_trust(repo, project):
    write_files(repo, {".codemate/memory.toml": "", ".codemate/agents/a.md": "", "AGENTS.md": ""})
    assert needing_trust(project) == []
    write_files(repo, {".codemate/agents/a.py": "", ".mcp.json": "{}"})
    assert needing_trust(project) == [".codemate/agents/a.py", ".mcp.json"]


def test_another_repository_at_a_trusted_path_is_not_trusted(repo, project):
    record_trust(project, trusted=True)
    assert recorded_trust(open_project(repo)) is True
    shutil.rmtree(repo)
    assert recorded_trust(open_project(make_repo(repo, {"a": "a"}))) is None


def test_a_version_1_trust_file_opens(project):
    sample = (SAMPLES / "trust-v1.toml").read_text().replace('"ROOT"', f"'{project.root}'")
    write_files(project.data_folder, {"trust.toml": sample})
    assert recorded_trust(project) is True
