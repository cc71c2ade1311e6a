"""Gives each project an id that survives a rename, and that no other project shares.

The id is random and lives in git's common directory. Path slugs and root commits both collide.
"""

import hashlib
import logging
import os
import re
from pathlib import Path

from codemate.errors import CodemateError
from codemate.workspace.atomic import write_atomic
from codemate.workspace.folders import Folders
from codemate.workspace.text import encodable
from codemate.workspace.tomlfile import read_toml

log = logging.getLogger(__name__)

ID_FILE = "codemate-id"
RECORD_VERSION = 1


def path_digest(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def identify(root: Path, git_folder: Path | None, folders: Folders) -> str:
    """The project's id. Also records where it was seen, which is how a copy is recognised."""
    found = _read_id(git_folder) if git_folder else path_digest(root)
    copied_from = None
    if git_folder and found and _lives_elsewhere(found, git_folder, folders):
        found, copied_from = None, found
    project_id = found or _new_id(git_folder or root, replacing=copied_from is not None)

    path = _record_path(project_id, folders)
    before = _read_record(path)
    record = {"version": RECORD_VERSION, **before, "root": encodable(str(root))}
    if git_folder:
        record["git_folder"] = encodable(str(git_folder))
        record["remotes"] = _remotes(git_folder)
    if copied_from:
        record["copied_from"] = copied_from
    if record != before:
        _save_record(path, record)
    return project_id


def last_seen(project_id: str, folders: Folders) -> str:
    """The folder in which a project was last opened."""
    return str(_read_record(_record_path(project_id, folders)).get("root", project_id))


def relatives(project_id: str, git_folder: Path | None, folders: Folders) -> list[str]:
    """The ids of the project that this one was copied from, and of other clones of its remotes."""
    original = _read_record(_record_path(project_id, folders)).get("copied_from")
    remotes = _remotes(git_folder) if git_folder else []
    found = []
    for path in sorted((folders.data / "projects").glob("*/project.toml")):
        theirs = _read_record(path).get("remotes")
        shares_remote = isinstance(theirs, list) and any(remote in theirs for remote in remotes)
        if path.parent.name != project_id and (shares_remote or path.parent.name == original):
            found.append(path.parent.name)
    return found


def _remotes(git_folder: Path) -> list[str]:
    """Each remote as host/path, so that its https and ssh forms agree and no token is kept."""
    try:
        config = (git_folder / "config").read_text("utf-8", "replace")
    except OSError:
        return []  # Git needs no config file.
    sections = re.findall(r"^\s*\[remote [^\n]*\n((?:(?!\s*\[)[^\n]*\n?)*)", config, re.MULTILINE)
    urls = re.findall(r"^\s*url\s*=\s*(.*\S)", "\n".join(sections), re.MULTILINE)
    bare = (re.sub(r"^(?:\w+://)?(?:[^/]*@)?|(?:/?\.git)?/*$", "", url.strip('"')) for url in urls)
    return sorted({re.sub(r":(?:\d+/)?", "/", url, count=1).lower() for url in bare})


def _read_id(git_folder: Path) -> str | None:
    try:
        text = (git_folder / ID_FILE).read_text("ascii", "replace").strip()
    except OSError:
        return None
    return text if re.fullmatch(r"[0-9a-f]{16}", text) else None


def _lives_elsewhere(project_id: str, git_folder: Path, folders: Folders) -> bool:
    last_seen = _read_record(_record_path(project_id, folders)).get("git_folder")
    if not isinstance(last_seen, str):
        return False
    return _read_id(Path(last_seen)) == project_id and not git_folder.samefile(last_seen)


def _new_id(git_folder: Path, *, replacing: bool) -> str:
    from filelock import FileLock

    try:
        # Two processes that start together must agree on one id.
        with FileLock(git_folder / f"{ID_FILE}.lock"):
            if not replacing and (existing := _read_id(git_folder)):
                return existing
            project_id = os.urandom(8).hex()
            write_atomic(git_folder / ID_FILE, f"{project_id}\n".encode())
            return project_id
    except (OSError, CodemateError) as error:
        log.info("The repository is read-only, so its path stands for its id: %s", error)
        return path_digest(git_folder)


def _record_path(project_id: str, folders: Folders) -> Path:
    return folders.data / "projects" / project_id / "project.toml"


def _read_record(path: Path) -> dict[str, object]:
    try:
        return read_toml(path)
    except CodemateError as error:
        log.warning("Starting a new project record: %s", error)
        return {}


def _save_record(path: Path, record: dict[str, object]) -> None:
    import tomli_w

    try:
        write_atomic(path, tomli_w.dumps(record).encode(), private=True)
    except CodemateError as error:
        log.warning("The project record was not saved: %s", error)
