"""Draws real hunks from a repository's history, each with the file before and after it."""

import random
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_COMMITS = 3_000
_MAX_BYTES = 300_000
_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n", re.MULTILINE)


@dataclass(frozen=True)
class Hunk:
    """`lines` pair a mark (space, - or +) with a line that keeps its line end.

    `before` is the parent's file with the commit's earlier hunks applied. After the last hunk,
    `after` is the commit's own file.
    """

    source: str
    path: str
    before: bytes
    after: bytes
    lines: tuple[tuple[str, str], ...]


def sample_hunks(repository: Path, count: int, seed: int, context: int) -> list[Hunk]:
    """One hunk each from files changed by the latest commits, drawn at random."""
    chance = random.Random(seed)
    changes = list(_changed_files(repository))
    chance.shuffle(changes)
    hunks: list[Hunk] = []
    for commit, path, old_blob, new_blob in changes:
        if found := list(_hunks(repository, commit, path, (old_blob, new_blob), context)):
            hunks.append(chance.choice(found))
        if len(hunks) == count:
            break
    return hunks


def _changed_files(repository: Path) -> Iterator[tuple[str, str, str, str]]:
    options = ("--no-merges", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=M")
    commit = ""
    for line in _git(repository, "log", f"-{_COMMITS}", "--format=%h", *options).splitlines():
        if line.startswith(b":100"):
            fields, path = line.decode().split("\t")
            yield commit, path, *fields.split()[2:4]
        elif line and not line.startswith(b":"):
            commit = line.decode()


def _hunks(
    repository: Path, commit: str, path: str, blobs: tuple[str, str], context: int
) -> Iterator[Hunk]:
    try:
        old, new = (_git(repository, "cat-file", "blob", blob) for blob in blobs)
        old.decode(), new.decode()
    except (subprocess.CalledProcessError, UnicodeDecodeError):
        return  # Not in a partial clone, or not text that JSON can carry.
    if not old or max(len(old), len(new)) > _MAX_BYTES:
        return
    old_lines, new_lines = (re.findall(rb"[^\n]*\n|[^\n]+", blob) for blob in (old, new))
    diff = _git(repository, "diff", "--no-ext-diff", "--no-color", f"-U{context}", *blobs)
    headers = list(_HEADER.finditer(diff))
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        old_start, old_count, new_start, new_count = (int(n or 1) for n in header.groups())
        body = diff[header.end() : following.start() if following else None].decode()
        body = re.sub(r"\n\\ No newline at end of file\n", "\0", body)
        lines = tuple(re.findall(r"([-+ ])([^\n\0]*\n?)\0?", body))
        yield Hunk(
            f"{repository.name}@{commit[:10]} {path}:{old_start}",
            path,
            b"".join(new_lines[: max(new_start - 1, 0)] + old_lines[old_start - 1 :]),
            b"".join(
                new_lines[: new_start - 1 + new_count] + old_lines[old_start - 1 + old_count :]
            ),
            lines,
        )


def _git(repository: Path, *arguments: str) -> bytes:
    command = ["git", "-C", str(repository), *arguments]
    return subprocess.run(command, check=True, capture_output=True).stdout
