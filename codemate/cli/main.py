"""The `codemate` program."""

import sys
from importlib import import_module
from typing import get_args

import click

from codemate.cli.place import chosen_flags, chosen_folder, folder_option
from codemate.errors import CodemateError
from codemate.workspace.settings.agent import Mode

# Each command's module is imported only when it is used, which keeps start-up short.
_COMMANDS = {
    "search": "search",
    "index": "search",
    "memory": "memory",
    "doctor": "doctor",
    "mcp": "serve",
    "acp": "serve",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"codemate.cli.{_COMMANDS[cmd_name]}"), cmd_name
        )
        return command


@click.group(
    "codemate",
    cls=_LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@folder_option
@click.option("-m", "--model", metavar="MODEL", help="A litellm model name, builtin or none.")
@click.option("--mode", type=click.Choice(get_args(Mode)), help="What may be done without asking.")
@click.option("--continue", "latest", is_flag=True, help="Go on with the latest conversation.")
@click.option(
    "--resume",
    is_flag=False,
    flag_value="",
    metavar="[ID]",
    help="Go on with a saved conversation.",
)
@click.option("--trust", is_flag=True, help="Trust this folder for this run.")
@click.option("-p", "--print", "text", metavar="TEXT", help="Run one turn without the interface.")
@click.option(
    "--output-format",
    type=click.Choice(["text", "json", "stream-json"]),
    help="How -p prints its result.",
)
@click.version_option(package_name="codemate", message="codemate %(version)s")
@click.pass_context
def program(
    context: click.Context,
    /,
    *,
    latest: bool,
    resume: str | None,
    trust: bool,
    text: str | None,
    output_format: str | None,
    **_settings: str | None,
) -> None:
    """A coding assistant that knows your repository and remembers how you work."""
    if context.invoked_subcommand:
        return
    from codemate.assistant.opening import Options

    options = Options(chosen_folder(), chosen_flags(), trust, "" if latest else resume or None)
    if text is not None:
        from codemate.cli.oneshot import run_once

        context.exit(run_once(options, text, output_format or "text"))
    from codemate.tui.launch import launch

    context.exit(launch(options, "/resume" if resume == "" else ""))


def main() -> None:
    """Run the program, and turn expected failures into plain lines and exit statuses."""
    try:
        sys.exit(program.main(prog_name="codemate", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except CodemateError as error:
        click.echo(str(error), err=True)
        sys.exit(1)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
