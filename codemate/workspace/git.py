"""Runs git commands. The only module that imports GitPython."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, BinaryIO, cast

from codemate.errors import CodemateError
from codemate.workspace.programs import find_program

# Without these, even a read-only command may start a program that the repository names.
_SAFE_OPTIONS = (
    *("-c", "core.fsmonitor=false"),
    *("-c", "log.showSignature=false"),
    *("-c", "core.quotePath=false"),
    "--no-pager",
)
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1"}
# ssh must not ask for a passphrase on the terminal, over the interface.
_FETCHING = {"GIT_NO_LAZY_FETCH": "0", "SSH_ASKPASS_REQUIRE": "force"}


class GitError(CodemateError):
    """Git is missing, or a git command failed."""


def run_git(
    folder: Path, *arguments: str, may_fetch: bool = False, stdin: IO[bytes] | None = None
) -> bytes:
    """The standard output of `git ARGUMENTS` in `folder`.

    `status`, `diff`, `add`, `blame` and `ls-files -m` run the repository's clean filters, so they
    are for trusted folders only. So is `may_fetch`, which lets a partial clone get what it lacks
    from the remote that the repository names.
    """
    if (program := find_program("git")) is None:
        raise GitError("git is not installed.", "Install git and put it on the PATH.")

    # Git, not Repo: Repo's own readers fail on index version 4 and on reftable.
    from git import Git

    status, output, complaint = Git().execute(
        [program, "-C", str(folder), *_SAFE_OPTIONS, *arguments],
        istream=cast("BinaryIO | None", stdin),
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
        strip_newline_in_stdout=False,
        env=_ENVIRONMENT | _FETCHING if may_fetch else _ENVIRONMENT,
    )
    if status != 0:
        if "safe.directory" in complaint:  # The one part that git does not translate.
            raise GitError(
                f"git will not read {folder}, which belongs to another user.",
                "If you trust it, run `git status` there for the command that allows it.",
            )
        if "promisor" in complaint and not may_fetch:
            raise GitError(
                "This clone lacks old versions of its files, and git may not fetch them here.",
                "Start codemate with --trust if you trust the repository.",
            )
        if "show-scope" in complaint:
            raise GitError("This git is older than 2.26.", "Install a newer one.")
        reason = complaint.strip().partition("\n")[0].rstrip(".") or f"exit status {status}"
        name = next((word for word in arguments if word[:1] != "-" and "=" not in word), "")
        raise GitError(f"git {name} failed: {reason}.", f"Check `git status` in {folder}.")
    return output


def feed_git(folder: Path, lines: Iterable[str], *arguments: str) -> bytes:
    """As `run_git`, with `lines` on its standard input."""
    with TemporaryFile() as file:
        file.writelines(map(os.fsencode, lines))
        file.seek(0)
        return run_git(folder, *arguments, stdin=file)


def split_paths(output: bytes) -> list[str]:
    """The paths that a command printed with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]
