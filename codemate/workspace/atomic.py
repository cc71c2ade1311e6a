"""Writes files so that a crash or a full disk leaves the old content whole."""

import os
import stat
from pathlib import Path

from codemate.errors import CodemateError


def write_atomic(path: Path, content: bytes, *, private: bool = False) -> None:
    """Replace the file behind `path`, keeping its permissions and any link to it.

    A `private` file is readable by its owner alone.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".codemate-{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            _write_synced(draft, content, 0o600 if private else 0o666)
            if not private and target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        _sync_folder(target.parent)
    except OSError as error:
        raise write_failure(path, error) from error


def write_failure(path: Path, error: OSError) -> CodemateError:
    """Explain why `path` could not be written."""
    return CodemateError(
        f"Could not write {path}: {error.strerror or error}.",
        "Check that the disk has room and that you may write there.",
    )


def _write_synced(path: Path, content: bytes, mode: int) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    if os.name == "nt":  # Windows cannot open a folder to sync it.
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
