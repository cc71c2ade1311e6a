"""Finds the old code in what a command wrote: a copy of another file, or a version from git."""

import hashlib
import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from io import BytesIO
from pathlib import Path

from codemate.workspace.git import GitError, feed_git
from codemate.workspace.project import Project
from codemate.workspace.tree import scan_files

log = logging.getLogger(__name__)

# A merge gives a file that git never held. The other side is among its latest versions.
_LATEST_VERSIONS = 8
# What a command fetches was written elsewhere.
_FETCHED = ("--remotes", "--tags", "--ignore-missing", "FETCH_HEAD")


def known_commits(project: Project) -> list[str]:
    """Where each branch and stash is and was. Asked before a command, so none is its work."""
    if project.git_folder is None:
        return []
    return _git(project.root, ["rev-list", "--no-walk", "--all", "--reflog"]).decode().split()


def earlier_versions(
    project: Project,
    commits: Sequence[str],
    files: Mapping[str, tuple[bytes, bytes]],
    paths: Collection[str],
) -> Iterator[tuple[str, bytes]]:
    """What each of `paths` may have been made from. `files` are all that the turn changed."""
    written = {path: files[path][1] for path in paths}
    sizes = {len(content) for content in written.values()}
    held = {before for before, _ in files.values()}
    for name, status in scan_files(project):
        if (
            status.st_size in sizes
            and name not in files
            and os.access(project.root / name, os.R_OK)
        ):
            held.add((project.root / name).read_bytes())

    repositories: dict[str, dict[str, bytes]] = {}
    for path, content in written.items():
        if content in held:
            yield path, content
        elif (prefix := _repository_of(project.root, path)) is not None:
            repositories.setdefault(prefix, {})[path.removeprefix(prefix)] = content
    for prefix, own in repositories.items():
        for name, version in _from_git(project.root / prefix, commits, own):
            yield prefix + name, version


def _repository_of(root: Path, path: str) -> str | None:
    """The innermost one, as the start of `path`: a command may have cloned it."""
    parts = path.split("/")[:-1]
    prefixes = ("".join(f"{part}/" for part in parts[:end]) for end in range(len(parts), -1, -1))
    return next((prefix for prefix in prefixes if (root / prefix / ".git").exists()), None)


def _from_git(
    root: Path, commits: Sequence[str], written: Mapping[str, bytes]
) -> Iterator[tuple[str, bytes]]:
    arguments = [
        "rev-list",
        "--objects",
        "--full-history",
        "--missing=allow-any",
        *_FETCHED,
        "--stdin",
    ]
    listed = _git(root, arguments, [*commits, "--", *(f":(literal){name}" for name in written)])
    versions: dict[str, list[str]] = {}
    for line in os.fsdecode(listed).split("\n"):
        blob, _, name = line.partition(" ")
        versions.setdefault(name, []).append(blob)
    held = {blob for blobs in versions.values() for blob in blobs}
    wanted = []
    for name, content in written.items():
        if held & _blob_ids(content):
            yield name, content
        else:
            wanted += [(name, blob) for blob in versions.get(name, [])[:_LATEST_VERSIONS]]
    output = BytesIO(_git(root, ["cat-file", "--batch"], [blob for _, blob in wanted]))
    for name, _ in wanted:
        if (size := output.readline().rpartition(b" ")[2].strip()).isdigit():
            yield name, output.read(int(size) + 1)[:-1]


def _blob_ids(content: bytes) -> set[str]:
    stored = b"blob %d\0%s" % (len(content), content)
    return {hashlib.new(name, stored).hexdigest() for name in ("sha1", "sha256")}


def _git(root: Path, arguments: Sequence[str], lines: Sequence[str] = ()) -> bytes:
    try:
        return feed_git(root, (f"{line}\n" for line in lines), *arguments)
    except GitError as error:
        log.info("git cannot say which code is old: %s", error)
        return b""
