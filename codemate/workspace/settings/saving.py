"""Changes one setting in the user's config file, and keeps their comments."""

from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

from codemate.errors import CodemateError
from codemate.workspace.atomic import write_atomic
from codemate.workspace.project import Project
from codemate.workspace.settings.catalog import catalog
from codemate.workspace.settings.loading import VERSION, suggest_setting, user_config
from codemate.workspace.text import read_text
from codemate.workspace.tomlfile import read_toml


def save_setting(project: Project, name: str, value: object) -> Path:
    """Check `value`, store it under the dotted `name`, and return the file."""
    import tomlkit

    if name not in catalog():
        raise CodemateError(f"There is no setting named {name}.", suggest_setting(name))
    checked = catalog()[name].check(value, "That")
    path = ensure_user_config(project)
    read_toml(path)  # Names a syntax error with its line.
    document = tomlkit.parse(read_text(path))
    table: MutableMapping[str, Any] = document
    *sections, key = name.split(".")
    for section in sections:
        table = table.setdefault(_as_spelled(table, section), tomlkit.table())
    table[_as_spelled(table, key)] = list(checked) if isinstance(checked, tuple) else checked
    write_atomic(path, tomlkit.dumps(document).encode())
    return path


def ensure_user_config(project: Project) -> Path:
    """The user's config file, created when it is missing."""
    path = user_config(project)
    if not path.exists():
        write_atomic(path, f"version = {VERSION}\n".encode(), private=True)
    return path


def _as_spelled(table: MutableMapping[str, Any], key: str) -> str:
    return next((found for found in table if found.lower().replace("-", "_") == key), key)
