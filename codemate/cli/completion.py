"""`codemate completion`: tab completion for the user's shell."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the completion script for a shell.

    \b
    bash, in ~/.bashrc:   eval "$(codemate completion bash)"
    zsh, in ~/.zshrc:     eval "$(codemate completion zsh)"
    fish, in config.fish: codemate completion fish | source
    """
    program = context.find_root().command
    click.echo(_SHELLS[shell](program, {}, "codemate", "_CODEMATE_COMPLETE").source())
