"""Finds a program on the PATH, and never in the current folder, which is somebody else's."""

import os
import shutil


def find_program(name: str) -> str | None:
    """As `shutil.which`, which on Windows looks in the current folder first."""
    if os.path.dirname(name):
        return shutil.which(name)
    suffixes = os.environ.get("PATHEXT", ".EXE").split(";") if os.name == "nt" else []
    names = [name + suffix.lower() for suffix in suffixes]
    names += [name] if not names or os.path.splitext(name)[1] else []
    folders = filter(os.path.isabs, os.get_exec_path())
    paths = (os.path.join(folder, one) for folder in folders for one in names)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)
