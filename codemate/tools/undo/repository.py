"""The parts of git's state that a command can change besides files: HEAD, index and stash."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from codemate.tools.undo.state import FileState, FileStep
from codemate.workspace.git import GitError, feed_git, run_git, split_paths
from codemate.workspace.git_inspect import programs_off
from codemate.workspace.project import Project, own_git_folder

log = logging.getLogger(__name__)

_MERGE_MARKS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_ABSENT, _SUBMODULE = "000000", "160000"  # Modes.
_INTENDED = "intended"  # In place of the stage, after `git add -N`.
_EMPTY_FILE = ("e69de29bb2d1", "473a0f4c3be8")  # How its name starts, by SHA-1 and by SHA-256.


def read_head(project: Project) -> str:
    """Such as `main at 1a2b3c4d5e`; empty without a commit."""
    if project.git_folder is None:
        return ""
    try:
        output = run_git(project.root, "rev-parse", "HEAD", "--abbrev-ref", "HEAD")
    except GitError as error:
        log.debug("There is no HEAD to note: %s", error)
        return ""
    commit, _, branch = output.decode("utf-8", "replace").strip().partition("\n")
    return f"{branch} at {commit[:10]}"


def read_stashes(project: Project) -> list[str]:
    """Each entry's commit, a space and its message, oldest first."""
    folder = project.git_folder
    if folder is None or not any((folder / n).exists() for n in ("logs/refs/stash", "reftable")):
        return []
    try:
        output = run_git(project.root, "log", "-g", "--format=%H %gs", "refs/stash", "--")
    except GitError as error:
        log.debug("There is no stash to note: %s", error)
        return []
    return output.decode("utf-8", "replace").split("\n")[-2::-1]


def store_stash(project: Project, entry: str) -> None:
    """Put an entry of `read_stashes` back on top of the stash."""
    commit, _, message = entry.partition(" ")
    no_hooks = ("-c", f"core.hooksPath={os.devnull}")
    run_git(project.root, *no_hooks, "stash", "store", f"--message={message}", commit)


def is_merging(project: Project) -> bool:
    """Whether a merge, a rebase or the like is under way."""
    folder = project.git_folder and own_git_folder(project.root)
    return bool(folder and any((folder / mark).exists() for mark in _MERGE_MARKS))


def read_staged(project: Project) -> dict[str, str] | None:
    """The index's entries for each path that differs from HEAD; None if git cannot tell.

    An entry is a mode, an object and a stage. A conflict has several, with commas between.
    """
    if project.git_folder is None:
        return None
    try:
        return {path: staged for path, (_, staged) in _compare_with_head(project).items()}
    except GitError as error:
        log.debug("There is no index to note: %s", error)
        return None


def staging_steps(before: dict[str, str], after: dict[str, str], certain: bool) -> list[FileStep]:
    """None stands for a path that is in the index as it is in HEAD."""
    changed = sorted({path for path, _ in before.items() ^ after.items()})
    return [
        FileStep(path, staged_state(before.get(path)), staged_state(after.get(path)), certain)
        for path in changed
    ]


def staged_state(entries: str | None) -> FileState | None:
    return FileState("staged", digest=entries) if entries else None


def stage(project: Project, steps: Sequence[FileStep]) -> None:
    """Take steps of `staging_steps`, all or none, and leave the rest of the index as it is."""
    root, present = project.root, _compare_with_head(project)
    lines, objects, intended = [], [], []
    for step in steps:
        if step.after or step.path in present:
            entries = (step.after.digest if step.after else present[step.path][0]).split(",")
            fields = [entry.split() for entry in entries]
            if fields[0][2] == _INTENDED:
                entries = []
                intended += [f"{step.path}\0"] if os.path.lexists(root / step.path) else []
            objects += [name for mode, name, _ in fields if mode not in (_ABSENT, _SUBMODULE)]
            removal = f"{_ABSENT} {fields[0][1]} 0"  # Of every stage that the path has now.
            lines += [f"{entry}\t{step.path}\0" for entry in (removal, *entries)]
    if b"missing" in feed_git(root, (f"{name}\n" for name in objects), "cat-file", "--batch-check"):
        raise GitError("git no longer has what was staged.", "Stage it again.")
    inert = programs_off(project)
    feed_git(root, lines, *inert, "update-index", "-z", "--index-info")
    if intended:
        given = ("--pathspec-from-file=-", "--pathspec-file-nul")
        feed_git(root, intended, *inert, "--literal-pathspecs", "add", "-Nf", *given)


def _compare_with_head(project: Project) -> dict[str, tuple[str, str]]:
    """HEAD's entry and the index's entries, for each path in which they differ."""
    root = project.root
    changes = _index_changes(root, "--ita-visible-in-index")
    real = changes
    if any(name.startswith(_EMPTY_FILE) for *_, name, _ in changes.values()):
        real = _index_changes(root, "--ita-invisible-in-index")
    conflicts: dict[str, list[str]] = {}
    if any(change[-1] == "U" for change in changes.values()):
        for line in split_paths(run_git(root, "ls-files", "-z", "--unmerged")):
            entry, _, path = line.partition("\t")
            conflicts.setdefault(path, []).append(entry)
    differences = {}
    for path, change in changes.items():
        old_mode, mode, old_name, name, _ = change
        number = "0" if real.get(path) == change else _INTENDED
        entries = conflicts.get(path, [f"{mode} {name} {number}"])
        differences[path] = (f"{old_mode} {old_name} 0", ",".join(entries))
    return differences


def _index_changes(root: Path, option: str) -> dict[str, list[str]]:
    """For each path, its old and new mode, its old and new object, and a letter for the change."""
    command = ("diff-index", "--cached", "-z", option, "--ignore-submodules=none")
    try:
        listed = split_paths(run_git(root, *command, "HEAD", "--"))
    except GitError:  # There is no commit yet.
        empty_tree = run_git(root, "hash-object", "-t", "tree", os.devnull).decode().strip()
        listed = split_paths(run_git(root, *command, empty_tree, "--"))
    pairs = zip(listed[::2], listed[1::2], strict=True)
    return {path: change.removeprefix(":").split() for change, path in pairs}
