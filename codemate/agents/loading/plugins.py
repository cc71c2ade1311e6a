"""Imports the agents and tools that are written in Python: files, and installed packages."""

import asyncio
import hashlib
import logging
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from codemate.agents.api import Agent
from codemate.agents.tracebacks import describe_error, thread_position
from codemate.errors import CodemateError
from codemate.runtime import collector
from codemate.tools.tool import Tool
from codemate.workspace.folders import find_paths
from codemate.workspace.metadata import file_stamp
from codemate.workspace.text import read_text

log = logging.getLogger(__name__)

AGENTS_GROUP, TOOLS_GROUP = "codemate.agents", "codemate.tools"  # Of entry points.
LOAD_LIMIT = 10.0

_HOW_TO_DEFINE = {
    "agent": "Decorate an async function with @agent, or start the file's name with _.",
    "tool": "Decorate a function with @tool.",
}

Provided = TypeVar("Provided", Agent, Tool)


@dataclass(frozen=True)
class Plugin:
    """Code that has not been run yet. `name` is the best guess at its agent's."""

    name: str
    source: str
    load: Callable[[], object]


def file_plugin(path: Path) -> Plugin:
    return Plugin(path.stem.lower().replace("_", "-"), str(path), partial(_run_file, path))


def installed_plugins(group: str) -> list[Plugin]:
    entries = _entry_points(*((folder, file_stamp(Path(folder))) for folder in sys.path))
    return [
        Plugin(entry.name, entry.dist.name if entry.dist else entry.value, entry.load)
        for entry in entries
        if entry.group == group
    ]


@lru_cache(maxsize=1)
def _entry_points(*folders: tuple[str, object]) -> list[Any]:
    """Ours alone, as parsing every package's takes a while. Installing one changes its folder."""
    packages: dict[str, Any] = {}
    for folder, _ in folders:
        for file in find_paths(Path(folder), "*-info/entry_points.txt"):
            with suppress(OSError):
                if b"[codemate." in file.read_bytes():
                    from importlib.metadata import PathDistribution

                    package = PathDistribution(file.parent)
                    packages.setdefault(package.name, package)  # The first is the one imported.
    return [entry for package in packages.values() for entry in package.entry_points]


class PluginImport(Generic[Provided]):
    """One plugin's import, in a thread that is left behind if it never ends."""

    def __init__(self, plugin: Plugin, kind: type[Provided]) -> None:
        self.plugin = plugin
        self._kind: type[Provided] = kind
        self.may_finish = False  # Set when it overran its time, and was left to go on.
        self._result: Future[list[Provided] | CodemateError] = Future()
        self._result.set_running_or_notify_cancel()
        self._thread = threading.Thread(target=self._load, name=plugin.name, daemon=True)
        self._thread.start()

    async def result(self, limit: float | None) -> list[Provided] | CodemateError:
        """The plugin's agents or tools, or why there are none after `limit` seconds."""
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._result), limit)
        except TimeoutError:
            source = self.plugin.source
            position = thread_position(self._thread, source) or source
            self.may_finish = True
            return CodemateError(
                f"{position}: Still loading after {limit:g} seconds.",
                "Move slow work into the agent's function. If it never ends, restart codemate.",
            )

    def _load(self) -> None:
        collector.collect_at_exit()
        try:
            found = _members(self.plugin.load(), self._kind)
        except BaseException as error:  # Even `sys.exit()` in a plugin is only its own failure.
            log.warning("%s did not load", self.plugin.source, exc_info=error)
            self._result.set_result(CodemateError(describe_error(error, self.plugin.source)))
        else:
            what = self._kind.__name__.lower()
            nothing = CodemateError(
                f"{self.plugin.source}: No {what} is defined here.", _HOW_TO_DEFINE[what]
            )
            self._result.set_result(found or nothing)


def _run_file(path: Path) -> ModuleType:
    """Compiled from its text, so a reload sees every edit and leaves no `__pycache__` behind."""
    # Each folder acts as a package, so that `from . import _shared` works.
    package = ModuleType(f"codemate_agents_{hashlib.sha256(bytes(path.parent)).hexdigest()[:8]}")
    package.__path__ = [str(path.parent)]
    sys.modules.setdefault(package.__name__, package)
    module = ModuleType(f"{package.__name__}.{path.stem}")
    module.__file__, module.__package__ = str(path), package.__name__
    sys.modules[module.__name__] = module
    exec(compile(read_text(path), str(path), "exec", dont_inherit=True), vars(module))
    return module


def forget_imported_files() -> None:
    """Make the next load import afresh what agent files share."""
    for name in [name for name in sys.modules.copy() if name.startswith("codemate_agents_")]:
        del sys.modules[name]


def _members(loaded: object, kind: type[Provided]) -> list[Provided]:
    members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
    return list({id(member): member for member in members if isinstance(member, kind)}.values())
