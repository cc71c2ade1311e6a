"""Finds the files that users write for coding assistants, and says which may be read."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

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


def user_folder(assistant: str, project: Project) -> Path:
    """Where `assistant` keeps the files that hold for all of the user's projects."""
    if moved := os.environ.get(_MOVED_BY.get(assistant, "")):
        return Path(moved).expanduser()
    match assistant:
        case "codemate":
            return project.folders.config
        case "claude-policy":
            return Path(_CLAUDE_POLICY.get(sys.platform, "/etc/claude-code"))
        case "gemini":
            return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
        case "vscode":
            from platformdirs import user_config_path

            return user_config_path("Code", appauthor=False, roaming=True) / "User"
    return Path.home() / f".{assistant}"


def find_files(folder: Path, pattern: str, boundary: Path | None = None) -> list[Path]:
    """The files below `folder` that `pattern` names, in any letter case.

    `**` stands for any folders. A link to a folder outside `boundary` is listed, and not entered.
    """
    first, _, rest = pattern.lower().partition("/")
    if first == "**":
        return list(_walk(folder, rest, boundary, set()))
    found = []
    for path in (folder / name for name in _names(folder) if fnmatchcase(name.lower(), first)):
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
