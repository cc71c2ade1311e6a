"""Learns a project's secrets where they stand, before a command can print one out of its place."""

import glob
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from codemate.errors import CodemateError
from codemate.workspace import placeholders
from codemate.workspace.assignments import is_configuration
from codemate.workspace.secrets import is_secrets_file, secret_spans
from codemate.workspace.text import read_text
from codemate.workspace.tree import is_foreign

_MOST_FOLDERS = 500
_MOST_FILES = 300
_MOST_WORDS = 50
_TICK_SECONDS = 2
_MOST_BYTES = 100_000  # A larger file is data, and not settings.
_SETTINGS_IN_CODE = re.compile(r"(?:settings|config|secrets?|credentials)(?:/[\w-]+)?\.\w+$")


def learn_secrets(root: Path, line: str = "") -> None:
    """Those of the configuration files nearest the root, and of the files that `line` names.

    Ignored files count too, as they are where real secrets are kept. Blocks on the disk.
    """
    words = re.findall(r"""[^\s"'`|;&<>()=@\0]{1,300}""", line)[:_MOST_WORDS]
    patterns = (os.path.expanduser(word) for word in words if word.count("*") < 3)
    named = (name for pattern in patterns for name in glob.iglob(pattern, root_dir=root))
    found = [*islice(_configuration(root), _MOST_FILES)]
    placeholders.table.public_names |= {
        root.name,
        *(part for one in found for part in one.split("/")),
    }
    for name in (*found, *islice(named, _MOST_FILES)):
        with suppress(OSError, CodemateError):  # What cannot be read cannot be printed either.
            status = (root / name).stat()
            if 0 < status.st_size <= _MOST_BYTES and (root / name).is_file():
                _learn(root, name, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=10 * _MOST_FILES)
def _learn(root: Path, name: str, *_version: int) -> None:
    secret_spans(read_text(root / name, lossy=True), name)


def _configuration(root: Path) -> Iterator[str]:
    folders = deque([""])
    for _ in range(_MOST_FOLDERS):
        if not folders:
            return
        folder = folders.popleft()
        with suppress(OSError):
            changed = os.stat(f"{root}/{folder}").st_mtime
            # A folder that has just changed may do so again within the same tick of the clock.
            is_settled = time.time() - changed > _TICK_SECONDS
            below, files = (_listed if is_settled else _listed.__wrapped__)(root, folder, changed)
            folders += below
            yield from files


@lru_cache(maxsize=4 * _MOST_FOLDERS)
def _listed(root: Path, folder: str, _version: float) -> tuple[list[str], list[str]]:
    """The folders to go on to, and the configuration files."""
    below, files = [], []
    with os.scandir(root / folder) as entries:
        for entry in entries:
            name = folder + entry.name
            if entry.is_dir(follow_symlinks=False):
                below += [] if is_foreign(entry) else [f"{name}/"]
            elif is_configuration(name) or is_secrets_file(name) or _SETTINGS_IN_CODE.search(name):
                files.append(name)
    return below, files
