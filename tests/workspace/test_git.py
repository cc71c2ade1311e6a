import pytest

from codemate.workspace import git
from codemate.workspace.git import GitError, run_git


def test_a_failure_is_two_sentences(tmp_path):
    with pytest.raises(GitError, match=r"^git log failed: .*[^.]\. Check `git status`"):
        run_git(tmp_path, "log")


def test_another_users_repository_is_named_as_such(repo, monkeypatch):
    monkeypatch.setitem(git._ENVIRONMENT, "GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setitem(git._ENVIRONMENT, "GIT_CONFIG_NOSYSTEM", "1")
    with pytest.raises(GitError, match="belongs to another user"):
        run_git(repo, "log")
