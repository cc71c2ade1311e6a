"""`!command` runs the user's own command line."""

from codemate.assistant.assistant import Assistant
from codemate.assistant.command import command
from codemate.engine.exchange import Exchange
from codemate.errors import CodemateError


@command("run", "COMMAND")
async def run(assistant: Assistant, exchange: Exchange, line: str) -> None:
    """Run a shell command and add its output to the conversation; `!COMMAND` for short."""
    raise CodemateError("Commands cannot be run yet.", "Use your shell.")
