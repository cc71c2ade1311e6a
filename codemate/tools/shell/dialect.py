"""Which shell runs commands, and how to write for it."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from codemate.workspace.programs import find_program

_BEFORE = (
    "$ProgressPreference = 'SilentlyContinue'; "
    "$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new()"
)
# PowerShell by itself reduces a program's exit status to 0 or 1.
_AFTER = "if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 } }"
_BARE_WORD = re.compile(r"(--?)?[A-Za-z][A-Za-z0-9_-]*")
_SINGLE_QUOTES = re.compile("['\u2018-\u201b]")  # PowerShell takes curly ones for quotes too.


def posix_shell() -> str | None:
    """None only on Windows without Git's bash, where commands go to PowerShell."""
    if sys.platform != "win32":
        return find_program("bash") or "/bin/sh"
    # The bash.exe on the PATH is usually WSL's, which sees other paths and other programs.
    folders = [*Path(find_program("git") or "").parents]
    folders += [Path(programs, "Git") for programs in filter(None, [os.getenv("PROGRAMFILES")])]
    shells = (folder / "bin" / "bash.exe" for folder in folders)
    return next((str(path) for path in shells if path.is_file()), None)


def shell_name() -> str:
    """The shell, as a model needs to know it."""
    if shell := posix_shell():
        return "Git Bash" if sys.platform == "win32" else Path(shell).name
    if _powershell() is None:
        return "cmd.exe"
    return "Windows PowerShell 5.1 (no && or ||)" if _is_old_powershell() else "PowerShell 7"


def shell_arguments(command: str) -> list[str]:
    """The program and arguments that run `command`. Empty for cmd.exe, which takes a whole line."""
    if shell := posix_shell():
        return [shell, "-c", command]
    if shell := _powershell():
        script = f"{_BEFORE}; {command}\n{_AFTER}"
        return [shell, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", script]
    return []


def quote(argument: str) -> str:
    """`argument` written so that the shell hands it to a program as it is."""
    if posix_shell():
        return shlex.quote(argument)
    if _BARE_WORD.fullmatch(argument):
        return argument
    if _powershell() is None:
        # Nothing keeps cmd.exe from obeying a line break, `"` or `%`, so they are replaced.
        plain = re.sub(r'["%]', "'", " ".join(argument.splitlines()))
        return '"' + re.sub(r"(\\+)$", r"\1\1", plain) + '"'
    if _is_old_powershell():  # It passes double quotes on to programs without escaping them.
        argument = re.sub(r'(\\*)"', r'\1\1\\"', argument)
    return "'" + _SINGLE_QUOTES.sub(r"\g<0>\g<0>", argument) + "'"


def command_line(*commands: Sequence[str]) -> str:
    """A line that runs each command, given as words, if the one before it succeeded."""
    lines = [" ".join(map(quote, words)) for words in commands]
    if posix_shell() or _powershell() is None:
        return " && ".join(lines)
    first, *rest = (f"& {line}" if line.startswith("'") else line for line in lines)
    return "; ".join([first, *(f"{_AFTER}; {line}" for line in rest)])


def _powershell() -> str | None:
    return find_program("pwsh") or find_program("powershell")


def _is_old_powershell() -> bool:
    return Path(_powershell() or "").stem.lower() == "powershell"
