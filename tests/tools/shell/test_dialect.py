"""The PowerShell tests run wherever `pwsh` is installed."""

import json
import shutil
import sys

import pytest

from codemate.tools.shell import dialect
from codemate.tools.shell.piped import run_piped

WORDS = [
    "-m",
    "a `b` $HOME $(c) %PATH%",
    "it's ‘so’",
    'say "hi there"',
    "一\n\n二",
    "@a",
    "1e3",
    "a\\",
]
ECHO = [sys.executable, "-IS", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]
FAIL = [sys.executable, "-IS", "-c", "raise SystemExit(3)"]


@pytest.fixture(params=["posix", "pwsh"])
def shell(request, monkeypatch):
    if request.param == "pwsh":
        monkeypatch.setattr(dialect, "posix_shell", lambda: None)
        monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    if not (shutil.which("pwsh") if request.param == "pwsh" else dialect.posix_shell()):
        pytest.skip(f"Needs a {request.param} shell")


async def test_words_arrive_as_they_are_and_a_failure_ends_the_line(shell, tmp_path):
    done = await run_piped(dialect.command_line([*ECHO, *WORDS], FAIL, ECHO), "", tmp_path, 60)
    assert (done.status, json.loads(done.stdout)) == (3, WORDS)


@pytest.mark.parametrize(
    ("installed", "name", "quoted"),
    [
        ({"pwsh", "powershell"}, "PowerShell 7", "'$a \"b\" it''s %c%'"),
        ({"powershell"}, "Windows PowerShell 5.1 (no && or ||)", "'$a \\\"b\\\" it''s %c%'"),
        (set(), "cmd.exe", "\"$a 'b' it's 'c'\""),
    ],
)
def test_windows_without_gits_bash_uses_what_there_is(monkeypatch, installed, name, quoted):
    monkeypatch.setattr(dialect, "posix_shell", lambda: None)
    monkeypatch.setattr(
        dialect, "find_program", lambda name: f"{name}.exe" if name in installed else None
    )
    assert (dialect.shell_name(), dialect.quote('$a "b" it\'s %c%')) == (name, quoted)
