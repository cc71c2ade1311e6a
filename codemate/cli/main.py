"""The `codemate` program."""

import errno
import io
import logging
import os
import re
import sys
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, NoReturn

import click

from codemate.cli.options import chosen_flags, chosen_folder, folder_option
from codemate.errors import CodemateError, did_you_mean
from codemate.runtime import collector
from codemate.runtime.logs import start_logging
from codemate.runtime.signals import no_teardown_after_signal
from codemate.settings.modes import modes
from codemate.translation import translated
from codemate.workspace.secrets import redact
from codemate.workspace.text import printable

if TYPE_CHECKING:
    from codemate.assistant.startup import Options

log = logging.getLogger(__name__)

# Each command's module is imported only when it is used, which keeps start-up short.
_COMMANDS = {
    "search": "search",
    "index": "search",
    "memory": "memory",
    "doctor": "doctor",
    "mcp": "mcp",
    "acp": "serve",
    "completion": "completion",
}
_PRINT = re.compile(r"-c?p|--print")
_OPTION = re.compile(r"--|--?[A-Za-z]\S*")


class _LazyGroup(click.Group):
    """The program's commands, each imported when it is used. Any other word is a message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            import_module(f"codemate.cli.{_COMMANDS[cmd_name]}"), cmd_name
        )
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Leaves a message in `ctx.args`."""
        args, dashed = _take_dashed_text(args)
        _, words, given = self.make_parser(ctx).parse_args(list(args))  # Up to the first word.
        is_message = any(one.name == "text" for one in given) or "--" in args[: -len(words)]
        if ctx.resilient_parsing or (not is_message and (not words or words[0] in _COMMANDS)):
            return super().parse_args(ctx, args)
        if not is_message and not any(map(_PRINT.fullmatch, words)):
            _refuse_slip(words[0], ctx)
        ctx.allow_interspersed_args = True
        ctx.args = [*dashed, *click.Command.parse_args(self, ctx, args)]
        return ctx.args


def _take_dashed_text(args: list[str]) -> tuple[list[str], list[str]]:
    """The other arguments, and a message of -p that click would take for an option: "- a list"."""
    for at, (word, following) in enumerate(pairwise([*args, ""])):
        if word.startswith("--print=-"):
            return [*args[:at], "--print", "", *args[at + 1 :]], [word.partition("=")[2]]
        if _PRINT.fullmatch(word) and following[:1] == "-" and not _OPTION.fullmatch(following):
            return [*args[: at + 1], "", *args[at + 2 :]], [following]
    return args, []


def _refuse_slip(word: str, context: click.Context) -> None:
    """A word that was meant as a command or a folder must not go to a model."""
    fix = did_you_mean(word, _COMMANDS) if word.isascii() and " " not in word else ""
    if fix or os.path.isdir(word):
        fix = fix or f"To work in that folder, use -C {word}."
        told = f"There is no command {word!r}. {fix} To send it as a message, put -- before it."
        raise click.UsageError(told, context)


@click.group(
    "codemate",
    cls=_LazyGroup,
    invoke_without_command=True,
    subcommand_metavar='["TEXT" | COMMAND [ARGS]...]',
    context_settings={"help_option_names": ["-h", "--help"]},
)
@folder_option
@click.option("-m", "--model", metavar="MODEL", help="A litellm model name, builtin or none.")
@click.option("--mode", type=click.Choice(list(modes())), help="What may be done without asking.")
@click.option(
    "-c", "--continue", "latest", is_flag=True, help="Go on with the latest conversation."
)
@click.option(
    "-r",
    "--resume",
    is_flag=False,
    flag_value="",
    metavar="[ID]",
    help="Go on with a saved conversation.",
)
@click.option("--worktree", metavar="NAME", help="Work in a git worktree, on the branch NAME.")
@click.option("--trust", is_flag=True, help="Trust this folder for this run.")
@click.option(
    "-p",
    "--print",
    "text",
    is_flag=False,
    flag_value="",
    metavar="[TEXT]",
    help="Run one turn without the interface, on TEXT or standard input.",
)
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
    worktree: str | None,
    trust: bool,
    text: str | None,
    output_format: str | None,
    **_settings: str | None,
) -> None:
    """A coding assistant that knows your repository and remembers how you work.

    With TEXT, it opens and sends that message.
    """
    message, *more = [word for word in (text, *context.args) if word] or [""]
    if more and not context.invoked_subcommand:
        raise click.UsageError("The message is one argument. Put all of it in quotes.")
    if output_format and text is None:
        raise click.UsageError("--output-format goes with -p.")
    if latest and resume is not None:
        raise click.UsageError("Give --continue or --resume, not both.")
    if context.invoked_subcommand and worktree is not None:
        raise click.UsageError("--worktree does not go with a command. Use -C DIR.")
    if context.invoked_subcommand:
        return
    if resume == "" and (message or text is not None):
        raise click.UsageError(
            "With a message, --resume needs an id. `codemate -p /resume` lists them."
        )

    from codemate.assistant.startup import Options, open_client

    folder = chosen_folder()
    if worktree is not None:
        from codemate.workspace.worktree import in_worktree

        tell = partial(click.echo, err=True)
        folder = context.with_resource(in_worktree(folder, worktree, tell, trust=trust))
    options = Options(folder, chosen_flags(), trust, "" if latest else resume or None)
    if text is None:
        context.exit(_open_interface(options, "/resume" if resume == "" else message))

    with collector.paused():
        client = open_client(options)  # First, as it sets litellm loading.
        from codemate.cli.oneshot import run_once

    context.exit(run_once(client, message, output_format or "text"))


def _open_interface(options: "Options", first_message: str) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise click.UsageError("The interface needs a terminal. In a script, use -p TEXT.")

    from codemate.cli.options import ask_for_trust
    from codemate.tui.launch import launch

    if not options.trust:
        ask_for_trust(options.folder)
    return launch(options, first_message)


@no_teardown_after_signal()
def main() -> None:
    """Run the program, and turn failures into plain lines and exit statuses."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe gets UTF-8, as Windows's code page would lose text. An ASCII
            # terminal shows what it can.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    collector.own_process()
    if "OPENBLAS_NUM_THREADS" not in os.environ:  # numpy's idle threads spin, and we need none.
        os.putenv("OPENBLAS_NUM_THREADS", "1")  # Not in `os.environ`, which commands are given.
    log_file = start_logging()
    try:
        # On Windows click would expand `$NAME`, `%%` and `*.py` inside a message.
        status = program.main(
            prog_name="codemate", standalone_mode=False, windows_expand_args=False
        )
        sys.exit(status)
    except click.ClickException as error:
        error.show()
        _fail_in_json(error.format_message())
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except CodemateError as error:
        _fail(str(error))
    except OSError as error:
        log.exception("The system refused something")
        _fail(_explain_refusal(error))
    except Exception as error:
        log.exception("codemate crashed")
        _fail(redact(f"codemate hit a bug: {type(error).__name__}: {error}. See {log_file}."))


def _explain_refusal(error: OSError) -> str:
    cause = error.strerror or str(error)
    if error.filename:
        cause = f"Could not use {error.filename}: {cause}"
    if error.errno == errno.ENOSPC:
        return f"{cause}. Make room on the disk."
    return f"{cause}. Check that the path exists and that you may use it."


def _fail(message: str) -> NoReturn:
    click.echo(printable(translated(message)), err=True)
    try:
        _fail_in_json(message)
        if sys.stdout:
            sys.stdout.flush()
    except OSError:  # Python would try again as it exits, complain, and change the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(1)


def _fail_in_json(message: str) -> None:
    """A program that asked for JSON gets it, even when its other arguments could not be parsed."""
    words = [part for argument in sys.argv[1:] for part in argument.split("=", 1)]
    asked = dict(pairwise(words)).get("--output-format")
    if asked in ("json", "stream-json") and any(map(_PRINT.match, words)):
        from codemate.cli.oneshot import print_failure

        print_failure(message, streaming=asked == "stream-json")
