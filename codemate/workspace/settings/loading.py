"""Merges flags, variables and config files into the settings in force."""

import difflib
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from codemate.workspace.project import Project
from codemate.workspace.settings import Settings
from codemate.workspace.settings.catalog import catalog
from codemate.workspace.tomlfile import check_version, read_toml

VERSION = 1


def user_config(project: Project) -> Path:
    return project.folders.config / "config.toml"


def project_config(project: Project) -> Path:
    return project.root / ".codemate" / "config.toml"


def load_settings(
    project: Project,
    *,
    trusted: bool = False,
    flags: Mapping[str, object] | None = None,
) -> Settings:
    """Flags win, then variables, then the project's file if it is trusted, then the user's."""
    settings = Settings()
    for path in [user_config(project), *([project_config(project)] if trusted else [])]:
        table = {key.lower(): value for key, value in read_toml(path).items()}
        check_version(path, table.pop("version", VERSION), VERSION)
        for name, value in _flatten(table, ""):
            if name in catalog():
                settings = with_setting(settings, name, value, str(path))
            else:
                warning = f"{path} has no setting named {name}. {suggest_setting(name)}"
                settings = replace(settings, warnings=(*settings.warnings, warning))
    for name, declared in catalog().items():
        if text := os.environ.get(declared.variable):
            settings = with_setting(settings, name, text, declared.variable)
    for name, value in (flags or {}).items():
        settings = with_setting(settings, name, value, "The command line")
    return settings


def with_setting(settings: Settings, name: str, value: object, origin: str) -> Settings:
    """`settings` with one checked change. Tables merge, so a project adds to the user's."""
    declared = catalog()[name]
    checked: Any = declared.check(value, origin)
    if isinstance(checked, dict):
        checked = declared.value_in(settings) | checked
    section, _, key = name.rpartition(".")
    if section:
        key, checked = section, replace(getattr(settings, section), **{key: checked})
    return replace(settings, origins=settings.origins | {name: origin}, **{key: checked})


def suggest_setting(name: str) -> str:
    """What to try instead of an unknown name."""
    key = name.rpartition(".")[2]
    misplaced = [known for known in catalog() if known.rpartition(".")[2] == key]
    close = difflib.get_close_matches(name, misplaced or catalog(), n=1, cutoff=0.5) or misplaced
    return f"Did you mean {close[0]}?" if close else "/settings lists them all."


def _flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        name = prefix + key.lower().replace("-", "_")
        if isinstance(value, dict) and name not in catalog():
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value
