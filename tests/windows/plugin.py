"""A pytest plugin for Windows: skips the tests that cannot run there, each with its reason."""

import ctypes
import inspect
import re
import shutil
import tomllib
from asyncio.windows_events import IocpProactor
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from codemate.tools.shell.dialect import posix_shell
from tests.support import repos

SKIPS = tomllib.loads(Path(__file__).with_name("skips.toml").read_text("utf-8"))["skip"]
_LONGEST_SLEEP = 0.5
HAS_GIT = shutil.which("git") is not None
APPLIES = {
    "windows": True,
    "wine": hasattr(ctypes.windll.ntdll, "wine_get_version"),
    "without-git": not HAS_GIT,
    "without-bash": posix_shell() is None,
}


def pytest_load_initial_conftests():
    """Without git, a test's repository is a plain folder, and running git skips the test."""
    if not HAS_GIT:
        repos.git = lambda *_: pytest.skip("It needs git, which is not installed.")
        repos.make_repo = _make_folder


def pytest_configure():
    """Under Wine, an event loop now and then sleeps on although a thread has woken it."""
    if APPLIES["wine"]:
        select = IocpProactor.select
        IocpProactor.select = lambda self, timeout=None: select(
            self, _LONGEST_SLEEP if timeout is None else min(timeout, _LONGEST_SLEEP)
        )


def pytest_collection_modifyitems(items):
    for item in items:
        if not item.nodeid.startswith("tests/windows/") and (reason := _reason(item)):
            item.add_marker(pytest.mark.skip(reason=reason))


def _make_folder(root, files, *, commit=True):
    root.mkdir(parents=True, exist_ok=True)
    repos.write_files(root, files)
    return root


def _reason(item):
    code = _code(item)
    for skip in SKIPS:
        is_named = any(fnmatchcase(item.nodeid, f"tests/{one}*") for one in skip.get("tests", ()))
        uses = "uses" in skip and re.search(skip["uses"], code, re.VERBOSE)
        if APPLIES[skip["on"]] and (is_named or uses):
            return skip["reason"]
    return ""


def _code(item):
    """The test's body and parameters, and the constants and functions beside it that it names."""
    body = inspect.getsource(item.function).partition(f"def {item.originalname}")[2]
    parts = [body, repr(item.callspec.params) if hasattr(item, "callspec") else ""]
    for name in set(re.findall(r"\w+", body)) & vars(item.module).keys():
        value = inspect.unwrap(getattr(item.module, name))
        if name.isupper():
            parts.append(repr(value))
        elif inspect.isfunction(value) and value.__module__ == item.module.__name__:
            parts.append(inspect.getsource(value))
    return "\n".join(parts)
