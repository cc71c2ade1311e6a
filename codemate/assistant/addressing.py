"""Keeps an agent addressed from one message to the next."""

from codemate.assistant.assistant import Assistant
from codemate.assistant.routing import addressed_agent, route
from codemate.errors import CodemateError


def addressed_message(assistant: Assistant, typed: str, name: str) -> str:
    """`typed`, sent to the agent `name` unless it is a command or is for an agent already."""
    agents = assistant.registry.agents
    if name not in agents:
        return typed
    if typed.split(maxsplit=1)[0] not in {f"/{command}" for command in agents[name].commands}:
        try:
            found = route(typed, assistant.commands, agents)
        except CodemateError:
            return typed  # Sending it as it is reports the mistake.
        if found.command or addressed_agent(typed, agents) or found.agent:
            return typed
    return f"@{name} {typed}"
