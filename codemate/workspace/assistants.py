"""Finds the files that users write for coding assistants, and says which may be read."""

import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase, translate
from functools import cache
from pathlib import Path
from typing import Literal

from codemate.workspace.globs import glob_matches
from codemate.workspace.project import Project
from codemate.workspace.secrets import holds_secrets, is_secrets_file

NEEDS_TRUST = "it is outside the project, and the folder is not trusted (/trust)"

_MOST_FOLDERS = 500  # Below one folder of rules or commands.
_MOVED_BY = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME", "copilot": "COPILOT_HOME"}
_CLAUDE_POLICY = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}


@dataclass(frozen=True)
class Location:
    """Where an assistant keeps one kind of file: a row of assistants.toml, which explains it."""

    assistant: str
    where: Literal["user", "project", "above", "listed"]
    files: Sequence[str] = ()
    endings: Sequence[str] = ()
    format: str = ""
    first: bool = False
    prefix: str = ""
    flat: bool = False
    skips: Sequence[str] = ()


@dataclass(frozen=True)
class FoundFile:
    """A file that has not been read yet."""

    path: Path
    location: Location
    base: Path  # The folder for which it was found.
    boundary: Path | None  # Where it must lie, unless it is trusted.

    @property
    def is_personal(self) -> bool:
        """Whether the user wrote it for another assistant, and the repository does not share it."""
        is_shared = self.location.where == "project" and ".local." not in self.path.name.lower()
        return self.location.assistant != "codemate" and not is_shared

    @property
    def wrong_ending(self) -> str:
        """Why its name rules it out. A link that was not followed is left to `refusal`."""
        endings = tuple(self.location.endings)
        if not endings or self.path.name.lower().endswith(endings) or os.path.isdir(self.path):
            return ""
        return f"its name does not end in {endings[0]}"


@dataclass(frozen=True)
class FileUse:
    """What became of one file of rules or commands."""

    name: str
    detail: str  # When it is used, or why it is not.
    used: bool = False
    is_problem: bool = False  # Its author meant it to be used, so the user is told unasked.
    is_command: bool = False

    @property
    def problem(self) -> str:
        return f"{self.name} was not read: {self.detail}."


@cache
def locations(kind: Literal["agents", "skills", "commands", "rules", "memories"]) -> list[Location]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [Location(**row) for row in table[kind]]


def find_assistant_files(
    wanted: Iterable[Location], project: Project, *, trusted: bool, outside: bool = True
) -> Iterator[FoundFile]:
    """In the user's folders and the project's root. Without `outside`, only codemate's own."""
    slug = re.sub(r"[^A-Za-z0-9]", "-", str(project.root))
    for location in wanted:
        if location.where == "project":
            yield from files_in(project.root, location, None if trusted else project.root)
        elif location.where == "user" and (outside or location.assistant == "codemate"):
            yield from files_in(user_folder(location.assistant, project), location, None, slug)


def files_in(
    folder: Path, location: Location, boundary: Path | None, slug: str = ""
) -> Iterator[FoundFile]:
    for pattern in location.files:
        for path in find_files(folder, pattern.replace("$project", slug), boundary):
            if not any(path.is_relative_to(folder / skipped) for skipped in location.skips):
                yield FoundFile(path, location, folder, boundary)


def user_folder(assistant: str, project: Project) -> Path:
    """Where `assistant` keeps the files that hold for all of the user's projects."""
    return project.folders.config if assistant == "codemate" else folder_of_other(assistant)


def folder_of_other(assistant: str) -> Path:
    if moved := os.environ.get(_MOVED_BY.get(assistant, "")):
        return Path(moved).expanduser()
    match assistant:
        case "claude-policy":
            return Path(_CLAUDE_POLICY.get(sys.platform, "/etc/claude-code"))
        case "gemini":
            return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
        case "vscode":
            from platformdirs import user_config_path

            return user_config_path("Code", appauthor=False, roaming=True) / "User"
    return Path.home() / f".{assistant}"


def find_files(folder: Path, pattern: str, boundary: Path | None = None) -> list[Path]:
    """The files below `folder` that `pattern` names, in any letter case. `*` skips hidden ones.

    `**` stands for any folders. A link to a folder outside `boundary` is listed, and not entered.
    """
    first, _, rest = pattern.lower().partition("/")
    if first == "**":
        return list(_walk(folder, rest, boundary, set()))
    found = []
    names = filter(re.compile(translate(first), re.IGNORECASE).match, _names(folder))
    for path in (folder / name for name in names if first.startswith(".") or name[0] != "."):
        if rest:
            found += find_files(path, rest, boundary)
        elif not os.path.isdir(path):
            found.append(path)
    return found


def refusal(path: Path, boundary: Path | None) -> str:
    """Why `path` must not be sent to a model; usually nothing. `boundary` is where it must lie."""
    # The spelling is checked first: on Windows, merely resolving //host/share contacts the host.
    if boundary and not Path(os.path.abspath(path)).is_relative_to(boundary):
        return NEEDS_TRUST
    target = Path(os.path.realpath(path))
    if is_secrets_file(path) or is_secrets_file(target) or ".git" in target.parts:
        return "it may hold secrets"
    if boundary and not target.is_relative_to(boundary):
        return NEEDS_TRUST
    return "it holds secrets" if holds_secrets(target) else ""


def shown_name(path: Path, root: Path) -> str:
    """`path` from the project's root, or else from `~`, or else in full."""
    path = Path(os.path.abspath(path))
    if path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    if path.is_relative_to(Path.home()):
        return f"~/{path.relative_to(Path.home()).as_posix()}"
    return path.as_posix()


def is_excluded(path: Path, root: Path, patterns: Iterable[str]) -> bool:
    """Whether a pattern names `path`, in full or as it is shown."""
    return any(
        glob_matches(pattern, name)
        for pattern in patterns
        for name in (shown_name(path, root), path.as_posix())
    )


def _walk(folder: Path, name: str, boundary: Path | None, entered: set[str]) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in entered or len(entered) >= _MOST_FOLDERS or not os.path.isdir(real):
        return
    entered.add(real)
    if boundary and not Path(real).is_relative_to(boundary):
        yield folder
        return
    for path in (folder / entry for entry in _names(folder) if not entry.startswith(".")):
        if os.path.isdir(path):
            yield from _walk(path, name, boundary, entered)
        elif fnmatchcase(path.name.lower(), name):
            yield path


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []  # Most of the folders that are tried do not exist.
