"""Reaches the process that runs litellm, and says when one that lingers may be used again."""

import asyncio
import os
import re
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import codemate
from codemate.errors import CodemateError
from codemate.runtime import daemon
from codemate.runtime.jobs import JobClient, Note
from codemate.runtime.network import network_variables
from codemate.runtime.worker import WorkerLostError
from codemate.settings.schema import Settings
from codemate.workspace.folders import user_folders

if TYPE_CHECKING:
    from codemate.models.providers.endpoint import Endpoint

Result = TypeVar("Result")
Work = Callable[[Any, Note], Awaitable[Result]]

# These differ from run to run, or from one terminal to the next, and the worker needs none of them.
_LEFT_OUT = re.compile(
    r"(_|PWD|OLDPWD|SHLVL|LINES|COLUMNS|STY|WINDOWID|GPG_TTY|SSH_(TTY|CLIENT|CONNECTION))$"
    r"|CODEMATE_(?!HOME$|API_KEY$)|TERM|TMUX|ITERM_|KITTY_|WEZTERM_|GNOME_TERMINAL_|KONSOLE_|VSCODE_"
)
_NAMES_A_FILE = re.compile(r"(CERTS?|CERTIFICATE|CERT_DIR|BUNDLE|CREDENTIALS|_FILE|SSL_VERIFY)$")

_lock = threading.Lock()
_reached: tuple[JobClient, dict[str, str]] | None = None  # With the variables that it got.
_linger_seconds = 0.0


def start_early(settings: Settings) -> None:
    """Have litellm load beside our own start, if these settings are going to need it."""
    from codemate.models.providers.endpoint import usable_providers

    if settings.model.partition("/")[0].lower() not in ("none", "builtin"):
        with suppress(CodemateError):  # The first request reports it.
            if settings.model or settings.api_base or usable_providers():
                start(settings)


def start(settings: Settings) -> None:
    """Reach a worker, or start one. It does not wait for litellm to load."""
    global _linger_seconds
    _linger_seconds = settings.linger_seconds
    _client()


def submit(
    work: Work[Result], endpoint: "Endpoint | None", note: Note = lambda _: None
) -> Future[Result]:
    """Start `work(litellm, note)` in the worker. Cancelling the future cancels it.

    `work` is pickled, so it is a module's function or a `partial` of one. It fails with a
    CodemateError of its own, with a RequestError, or with WorkerLostError.
    """
    return _client().submit((work, endpoint), note)


def fetch(request: Callable[[], Result]) -> Result:
    """Do blocking work where httpx and the price list are loaded already, if they are anywhere.

    A new worker is busy for seconds.
    """
    if _client().was_waiting:
        with suppress(WorkerLostError):
            return submit(partial(_in_thread, request), None).result()
    return request()


async def _in_thread(request: Callable[[], Result], *_: object) -> Result:
    return await asyncio.to_thread(request)


def wait_until_loaded() -> None:
    submit(_do_nothing, None).exception()


async def _do_nothing(*_: object) -> None:
    pass


def _client() -> JobClient:
    global _reached
    with _lock:
        variables = _variables()
        if _reached is None or _reached[0].has_ended or _reached[1] != variables:
            if _reached:
                _reached[0].close()
            module, versions = f"{__package__}.runtime", lambda: list(_versions(variables))
            _reached = daemon.connect(module, variables, _linger_seconds, versions), variables
        return _reached[0]


def _variables() -> dict[str, str]:
    """The worker's environment. It has another working directory, so paths are made absolute."""
    variables = {name: value for name, value in os.environ.items() if not _LEFT_OUT.match(name)}
    variables |= network_variables()  # For the few clients that litellm builds by itself.
    for name, value in variables.items():
        if _NAMES_A_FILE.search(name) and os.path.exists(value):
            variables[name] = os.path.abspath(value)
    if variables.get("CODEMATE_HOME"):
        variables["CODEMATE_HOME"] = str(user_folders().config)
    return variables


def _versions(variables: dict[str, str]) -> Iterator[object]:
    """Of the code and certificates that a worker reads once, and of the keys that it is sent."""
    from ssl import get_default_verify_paths

    from codemate.models.providers.keys import keys_file

    named = (value for name, value in variables.items() if _NAMES_A_FILE.search(name))
    places = [part for value in named for part in value.split(os.pathsep)]
    paths = [*map(os.path.expanduser, places), *filter(None, get_default_verify_paths()[:2])]
    if (litellm := PathFinder.find_spec("litellm")) and litellm.origin:
        # Installing any package changes the folder of packages.
        paths += [litellm.origin, str(Path(litellm.origin).parents[1])]
    for folder, below, names in os.walk(codemate.__path__[0]):  # An editable install changes.
        below[:] = sorted(set(below) - {"__pycache__"})
        paths += [os.path.join(folder, name) for name in sorted(names)]
    for path in (sys.executable, str(keys_file()), *paths):
        with suppress(OSError):
            status = os.stat(path)
            yield path, status.st_ino, status.st_size, status.st_mtime_ns
