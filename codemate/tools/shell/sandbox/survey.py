"""Finds the files to hide and to guard below a folder, quickly enough for each command."""

import os
import stat
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from codemate.tools.permissions.paths import CONTROLLING
from codemate.tools.shell.sandbox.policy import sandbox_table
from codemate.workspace.access import AccessRules
from codemate.workspace.secrets import holds_secrets, is_secrets_file

_SETTLED_NANOSECONDS = 2_000_000_000  # Some file systems cannot tell closer changes apart.
_OPEN_TO_OWNER = stat.S_IRUSR | stat.S_IXUSR
_LARGEST_CERTIFICATES = 1_000_000
_GUARDED_ENDINGS = tuple(f"/{name}" for name in CONTROLLING)


@dataclass
class Findings:
    """What was found in a folder, or in a whole tree."""

    secrets: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # From the model, by the user's own rules.
    guarded: list[str] = field(default_factory=list)
    unvisited: list[str] = field(default_factory=list)  # Folders.


class Survey:
    """Searches trees, and lists a folder again only when it has changed."""

    def __init__(self, root: Path, access: AccessRules) -> None:
        self.access = access
        self._inside = os.path.join(root, "")
        self._known: dict[str, tuple[int, Findings]] = {}

    def below(self, top: Path, *, folders: int, depth: int = 1_000) -> Findings:
        """Search level by level, and stop before the one that would exceed `folders`."""
        found = Findings(unvisited=[str(top)])
        while found.unvisited and len(found.unvisited) <= folders and depth >= 0:
            level, found.unvisited = found.unvisited, []
            folders, depth = folders - len(level), depth - 1
            for listing in map(self._listing, level):
                found.secrets += listing.secrets
                found.kept += listing.kept
                found.guarded += listing.guarded
                found.unvisited += listing.unvisited
        return found

    def _listing(self, folder: str) -> Findings:
        try:
            status = os.stat(folder)
            changed = status.st_ctime_ns
            if (known := self._known.get(folder)) and known[0] == changed:
                return known[1]
            # One command could lock a folder against this search, and the next one unlock it.
            if status.st_uid == os.getuid() and status.st_mode & _OPEN_TO_OWNER != _OPEN_TO_OWNER:
                return Findings(secrets=[folder])
            is_settled = time.time_ns() - changed > _SETTLED_NANOSECONDS
            listing = self._list(folder)
        except OSError:
            return Findings()  # It is gone, or is another user's.
        if is_settled:
            self._known[folder] = changed, listing
        return listing

    def _list(self, folder: str) -> Findings:
        listing, skipped = Findings(), {".git", *sandbox_table()["dependencies"]}
        with os.scandir(folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                name = entry.path.removeprefix(self._inside) + ("/" if is_folder else "")
                if self.is_kept(name):
                    listing.kept.append(entry.path)
                    continue
                if entry.path.endswith(_GUARDED_ENDINGS) or self.access.edit_denial(name):
                    listing.guarded.append(entry.path)
                if is_folder and entry.name not in skipped:
                    listing.unvisited.append(entry.path)
                elif not is_folder and is_secret(entry.path):
                    listing.secrets.append(entry.path)
        return listing

    def is_kept(self, name: str) -> bool:
        """People ignore what is installed to keep it out of searches, and commands need it."""
        is_ignored = self.access.ignores(name) and not is_installed(name)
        return is_ignored or bool(self.access.read_denial(name))


def is_installed(name: str) -> bool:
    folders = {".git", *sandbox_table()["dependencies"], *sandbox_table()["environments"]}
    return not folders.isdisjoint(name.split("/"))


def is_secret(path: str) -> bool:
    """Whether this is a secrets file by its name, or a key under any name."""
    if is_secrets_file(path):
        return os.path.isfile(path) and not _is_certificate(Path(path))
    return is_key_by_content(path)


def is_key_by_content(path: str) -> bool:
    """Like `holds_secrets`, for whole trees: source files and images are not opened."""
    return path.rpartition(".")[2] not in _not_keys() and holds_secrets(Path(path))


@cache
def _not_keys() -> frozenset[str]:
    return frozenset(sandbox_table()["not_keys"].split())


def _is_certificate(file: Path) -> bool:
    """Certificates share their suffix with keys, and TLS needs them."""
    try:
        is_candidate = file.suffix == ".pem" and file.stat().st_size <= _LARGEST_CERTIFICATES
        content = file.read_bytes() if is_candidate else b""
    except OSError:
        return False
    return b"BEGIN CERTIFICATE" in content and b"PRIVATE KEY" not in content
