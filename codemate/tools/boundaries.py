"""Says where a path really leads, and whether that place needs care."""

import os
from dataclasses import dataclass
from pathlib import Path

from codemate.errors import CodemateError
from codemate.workspace.project import Project
from codemate.workspace.secrets import is_secrets_file

# Whoever writes to these can make git or codemate run a program.
_CONTROLLING = frozenset({".git", ".codemate", ".mcp.json"})


@dataclass(frozen=True)
class Place:
    """`path` has its links resolved. `name` is relative to the root, unless it lies outside."""

    path: Path
    name: str
    inside: bool
    secret: bool


def locate(root: Path, path: str | Path) -> Place:
    """Where `path` leads from `root`. It need not exist."""
    try:
        written = root / os.path.expanduser(path)
        real = Path(os.path.realpath(written))
    except (OSError, ValueError) as error:
        raise CodemateError(
            f"{str(path)!r} is not a usable path.", "Give a path relative to the project's root."
        ) from error
    inside = real.is_relative_to(root)
    name = (real.relative_to(root) if inside else real).as_posix()
    return Place(real, name, inside, is_secrets_file(name) or is_secrets_file(Path(path)))


def resolve(root: Path, path: str | Path) -> Path:
    """The real path behind `path`, which must lie inside the project."""
    return locate_inside(root, path).path


def locate_inside(root: Path, path: str | Path) -> Place:
    place = locate(root, path)
    if not place.inside:
        how = "is" if place.name == str(path) else f"leads to {place.name}, which is"
        raise CodemateError(f"{path} {how} outside the project.", f"Use a path inside {root}.")
    return place


def is_protected(project: Project, path: str) -> bool:
    """Whether writing there could change what git or codemate does, by either of its names."""
    place = locate(project.root, path)
    # Windows ignores trailing dots and spaces in a name, and like macOS it ignores case.
    names = {part.lower().rstrip(". ") for part in (*Path(place.name).parts, *Path(path).parts)}
    controlling = [project.root / name for name in _CONTROLLING]
    controlling += [project.folders.config, project.folders.data]
    if project.git_folder:
        controlling.append(project.git_folder)
    folders = [Path(os.path.realpath(folder)) for folder in controlling]
    return bool(names & _CONTROLLING) or any(
        place.path.is_relative_to(folder) and folder.is_relative_to(project.root)
        for folder in folders
    )
