"""The slash commands. Every Command in a module of this package is found."""

import pkgutil
from functools import cache
from importlib import import_module

from codemate.assistant.command import Command


@cache
def all_commands() -> dict[str, Command]:
    modules = (
        import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    members = (member for module in modules for member in vars(module).values())
    commands = {member.name: member for member in members if isinstance(member, Command)}
    return dict(sorted(commands.items()))
