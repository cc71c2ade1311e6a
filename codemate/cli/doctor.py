"""`codemate doctor`."""

import json
from dataclasses import asdict

import click

from codemate.assistant.checkup import Finding, examine
from codemate.cli.place import chosen_flags, chosen_folder, folder_option, trusts_for_this_run
from codemate.workspace.logs import start_logging

_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}
_MARGIN = " " * 21


@click.command()
@folder_option
@click.option("--offline", is_flag=True, help="Do not try the model with a small request.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def doctor(*, offline: bool, as_json: bool) -> None:
    """Check the model, keys, index and folders, and say how to mend each problem."""
    start_logging()
    findings = []
    trust = trusts_for_this_run()
    for finding in examine(chosen_folder(), chosen_flags(), trust=trust, offline=offline):
        findings.append(finding)
        if not as_json:
            click.echo(_lines(finding))
    problems = sum(finding.level == "problem" for finding in findings)
    if as_json:
        click.echo(json.dumps([asdict(finding) for finding in findings]))
    else:
        click.echo(f"\n{problems or 'No'} problem{'s' * (problems != 1)} found.")
    if problems:
        raise click.exceptions.Exit(1)


def _lines(finding: Finding) -> str:
    level = click.style(f"{finding.level:<9}", _COLOURS[finding.level])
    mend = f"\n{_MARGIN}{finding.mend}" if finding.mend else ""
    return f"{level}{finding.topic:<12}{finding.text}{mend}"
