"""`codemate -p`: one turn with no interface."""

import asyncio
import sys
import threading
from contextlib import redirect_stdout

import click

from codemate.assistant.client import Client
from codemate.assistant.input import typed_command
from codemate.cli.output import JsonPrinter, Printer, TextPrinter
from codemate.cli.progress import mention_vectors
from codemate.engine.events import Done, MemoryChanged, Notice, ToolFinished
from codemate.engine.request import Attachment
from codemate.errors import CodemateError
from codemate.runtime.signals import on_stop_signal
from codemate.tools.permissions.approval import ApprovalRequest, Decision, decline
from codemate.translation import phrase, use_language
from codemate.workspace.text import decode_text

MAX_PIPED_BYTES = 10_000_000
_STATUS = {"finished": 0, "limit": 1, "failed": 1, "interrupted": 130}


def run_once(client: Client, text: str, output_format: str) -> int:
    """Returns the exit status."""
    chosen = client.session.settings.tui.language
    if output_format == "text" and (chosen != "auto" or sys.stdout.isatty()):
        use_language(chosen)  # Otherwise a program reads it, whatever the machine's locale.
    piped = _read_piped_input()
    if not text.strip():
        text, piped = piped, ""
    if not text.strip():
        raise click.UsageError("-p needs a message, as its argument or on standard input.")
    printer: Printer = (
        TextPrinter()
        if output_format == "text"
        else JsonPrinter(lambda: client.conversation.id, streaming=output_format != "json")
    )
    if ignored := client.assistant.ignored_files():
        printer.show(
            Notice(
                phrase(
                    "Ignoring {ignored}: add --trust to trust this folder.",
                    ignored=", ".join(ignored),
                )
            )
        )
    attachments = [Attachment("standard input", piped)] if piped.strip() else []
    cache = client.checkout.project.cache_folder
    is_first = not cache.exists()
    with redirect_stdout(sys.stderr):  # An agent's own print() must not end up in the result.
        status = asyncio.run(_run(client, text, attachments, printer))
    if notice := client.status.index.notice:
        click.echo(notice, err=True)
    elif is_first and status == 0 and cache.exists() and (index := client.checkout.index).exists:
        mention_vectors(index)
    return status


def print_failure(message: str, *, streaming: bool) -> None:
    """The JSON of a turn that could not begin."""
    printer = JsonPrinter(lambda: None, streaming=streaming, quiet=True)
    printer.show(Notice(message, "error"))
    printer.show(Done("failed"))
    printer.finish()


async def _run(client: Client, text: str, attachments: list[Attachment], printer: Printer) -> int:
    async def decline_aloud(request: ApprovalRequest) -> Decision:
        if request.kind != "plan":
            printer.show(
                Notice(
                    phrase("Declined, as -p cannot ask: {title}", title=request.title), "warning"
                )
            )
        return await decline(request)

    client.listen(printer.show)
    on_stop_signal(lambda _: client.interrupt())
    status, fell_short = 1, False
    try:
        async for event in client.send(text, approve=decline_aloud, attachments=attachments):
            printer.show(event)
            match event:
                case MemoryChanged(change) if typed_command(text) == "remember":
                    fell_short = change.action == "refused"
                case ToolFinished(result=result, by_user=True):
                    fell_short = result.failed
                case Done(outcome):
                    status = _STATUS[outcome] or int(fell_short)
    finally:
        await client.close()
    printer.finish()
    return status


def _read_piped_input() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    hint = "Waiting for standard input to end. To send none, add </dev/null."
    reminder = threading.Timer(3, click.echo, [hint], {"err": True})
    reminder.start()
    try:
        content = sys.stdin.buffer.read(MAX_PIPED_BYTES + 1)
    finally:
        reminder.cancel()
    if len(content) > MAX_PIPED_BYTES:
        raise CodemateError(
            f"The piped input is over the limit of {MAX_PIPED_BYTES // 1_000_000} MB.",
            "Pipe less, for example through `tail -n 500`.",
        )
    return decode_text(content, "The piped input")
