"""Decides whether a message is a command, is for an agent, or is plain chat."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from codemate.agents.agent import Agent
from codemate.errors import CodemateError

MAX_MESSAGE_CHARACTERS = 1_000_000

# An input method types the full-width forms, and Chinese and Japanese need no space after a name.
_COMMAND = re.compile(r"[/／]([A-Za-z][A-Za-z0-9_-]*)(?![!-~])")
_ADDRESS = re.compile(r"[@＠]([\w.-]+)")


@dataclass(frozen=True)
class Route:
    """At most one of `command` and `agent` is set. `text` is the rest of the message."""

    text: str
    command: str | None = None
    agent: str | None = None


def route(typed: str, commands: Collection[str], agents: Mapping[str, Agent]) -> Route:
    text = typed.strip()
    if not text:
        raise CodemateError("The message is empty.", "Type a question, or /help.")
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise CodemateError(
            f"The message is over the limit of {MAX_MESSAGE_CHARACTERS:,} characters.",
            "Put the text in a file, and attach the lines that matter: @path:10-40.",
        )
    if text.startswith("!"):
        return Route(text[1:].strip(), command="run")
    if found := _COMMAND.match(text):
        return _route_command(found[1].lower(), text[found.end() :].strip(), commands, agents)
    name = addressed_agent(text, agents)
    if name is None:
        return Route(text)
    rest = text[len(name) + 1 :].lstrip(",:，：、").strip()
    found = _COMMAND.match(rest)
    # codemate's own commands still work while an agent stays addressed.
    if found and found[1] in commands and found[1] not in agents[name].commands:
        return route(rest, commands, agents)
    return Route(rest, agent=name)


def typed_command(typed: str) -> str | None:
    """The name after the slash that opens the message, whether or not it is a command."""
    found = _COMMAND.match(typed.lstrip())
    return found[1].lower() if found else None


def addressed_agent(typed: str, agents: Collection[str]) -> str | None:
    """The agent whose name opens the message. `@workspace.py` and `@git/` are paths."""
    text = typed.lstrip()
    if not _ADDRESS.match(text):
        return None
    for name in sorted(agents, key=len, reverse=True):
        if re.match(rf".{re.escape(name)}(?![A-Za-z0-9_/-]|\.\w)", text, re.IGNORECASE):
            return name
    return None


def suggestion(name: str, known: Collection[str], sign: str, otherwise: str) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {sign}{close[0]}?" if close else otherwise


def _route_command(
    name: str, rest: str, commands: Collection[str], agents: Mapping[str, Agent]
) -> Route:
    if name in commands:
        return Route(rest, command=name)
    owners = [agent.name for agent in agents.values() if name in agent.commands]
    if len(owners) == 1:
        return Route(f"/{name} {rest}".strip(), agent=owners[0])
    if owners:
        raise CodemateError(f"Several agents have /{name}.", f"Name one: @{owners[0]} /{name}.")
    raise CodemateError(
        f"There is no command /{name}.", suggestion(name, commands, "/", "/help lists them.")
    )
