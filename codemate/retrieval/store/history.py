"""Indexes the subjects of recent commits, and the files that each one changed."""

import logging
import os
from pathlib import Path

import numpy as np

from codemate.retrieval.chunking.terms import exact_term
from codemate.retrieval.store.arrays import save_arrays
from codemate.retrieval.store.corpus import Corpus
from codemate.retrieval.store.postings import invert
from codemate.workspace.git import GitError, run_git
from codemate.workspace.project import Project

log = logging.getLogger(__name__)

COMMITS = 5_000
_SWEEPING = 15  # A commit of more files says little about any one of them.


def head_commit(project: Project) -> str:
    """Empty without git, a repository or a first commit."""
    if project.git_folder is None:
        return ""
    try:
        return run_git(project.root, "rev-parse", "--verify", "HEAD").decode().strip()
    except GitError as error:
        log.debug("Ranking without history: %s", error)
        return ""


def build_history(root: Path, head: str, target: Path) -> None:
    """Commits are numbered from the newest, and a path is kept as its exact term."""
    commits = [commit for commit in _read_log(root, head) if 0 < len(commit[1]) <= _SWEEPING]
    changed = [exact_term(path) for _, paths in commits for path in paths]
    arrays = {
        "commit.changes": np.array([len(paths) for _, paths in commits], np.int32),
        "change.path": np.array(changed, np.uint32),
    }
    subjects = Corpus(subject for subject, _ in commits)
    save_arrays(target, arrays | invert("subjects", subjects.terms(), len(commits)))


def _read_log(root: Path, head: str) -> list[tuple[str, list[str]]]:
    # Without renames and diffs, git needs no file's content and runs none of its helpers.
    options = ("-z", "--name-only", "--no-renames", "--no-merges", "--no-ext-diff", "--no-color")
    try:
        output = run_git(root, "log", *options, f"-{COMMITS}", "--format=%x01%s", head, "--")
    except GitError as error:
        log.warning("Ranking without history: %s", error)
        return []
    commits = []
    for record in os.fsdecode(output).split("\x01")[1:]:
        subject, _, names = record.partition("\0")
        commits.append((subject, names.removeprefix("\n").split("\0")[:-1]))
    return commits
