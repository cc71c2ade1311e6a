"""Asks, once and before anything in the folder can run, whether the user trusts it."""

from pathlib import Path

import click

from codemate.workspace.project import open_project
from codemate.workspace.text import printable
from codemate.workspace.trust import needing_trust, record_trust, recorded_trust


def ask_for_trust(folder: Path) -> None:
    project = open_project(folder)
    files = needing_trust(project)
    if not files or recorded_trust(project) is not None:
        return
    listed = "".join(f"\n  {name}" for name in files)
    click.echo(
        printable(
            f"{project.root} has files that can run code or change where your prompts go:{listed}\n"
            "They are ignored unless you trust this folder. /trust changes your answer later."
        ),
        err=True,
    )
    record_trust(project, trusted=click.confirm("Trust this folder?", default=False, err=True))
