"""Runs the `codemate` program as a script would."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "codemate"]


def run_codemate(folder, *arguments, stdin="", env=None):
    return subprocess.run(
        [*COMMAND, *arguments],
        cwd=folder,
        input=stdin,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=200,
    )
