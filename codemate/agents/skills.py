"""Skills: folders of instructions that the model is told of, and reads only when it needs one."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated

from codemate.agents.agent import Agent
from codemate.agents.frontmatter import read_document
from codemate.agents.markdown import handle
from codemate.agents.turn import Turn
from codemate.errors import CodemateError
from codemate.tools.function import function_tool
from codemate.tools.tool import Tool
from codemate.workspace.secrets import is_secrets_file
from codemate.workspace.templates import prompt
from codemate.workspace.text import read_text

_DESCRIPTION_LIMIT = 1_024  # As in the Agent Skills specification.
_FILES_LISTED = 50


@dataclass(frozen=True)
class Skill:
    """One that is not `automatic` is kept from the model, and used only as `@name`."""

    name: str
    description: str
    path: Path
    automatic: bool = True


def load_skill(path: Path) -> Skill:
    document = read_document(path)
    description = document.text("description") or document.body.partition("\n")[0].lstrip("# ")
    if not description:
        raise document.fault("description", "The skill is empty.", "Give it a `description`.")
    return Skill(
        handle(document.text("name") or path.parent.name),
        description[:_DESCRIPTION_LIMIT],
        path,
        document.text("disablemodelinvocation").lower() != "true",
    )


def skill_agent(skill: Skill) -> Agent:
    """Lets the user call for a skill by name."""

    async def use_skill(turn: Turn) -> None:
        instructions = await asyncio.to_thread(_read_whole, skill)
        await turn.answer(turn.prompt or "Follow your instructions.", instructions=instructions)

    return Agent(skill.name, skill.description, use_skill)


def skill_catalog(skills: Iterable[Skill]) -> str:
    """Names and descriptions for the system prompt; empty when there is nothing to offer."""
    lines = [f"- {skill.name}: {skill.description}" for skill in skills]
    return prompt(__package__, "skills", skills="\n".join(lines)) if lines else ""


def skill_tool(skills: Mapping[str, Skill]) -> Tool:
    def read_skill(
        name: str, file: Annotated[str, "A file in the skill's folder; leave it out at first"] = ""
    ) -> str:
        """Read a skill's instructions, or a file that they refer to."""
        skill = skills.get(handle(name))
        if skill is None:
            raise CodemateError(f"There is no skill {name}.", f"Use one of: {', '.join(skills)}.")
        return _read_file(skill, file) if file else _read_whole(skill)

    return function_tool(read_skill, read_only=True)


def _read_whole(skill: Skill) -> str:
    folder = skill.path.parent
    others = (path for path in folder.rglob("*") if path.is_file() and path != skill.path)
    names = sorted(path.relative_to(folder).as_posix() for path in islice(others, _FILES_LISTED))
    listing = f"\n\nThe folder of the skill {skill.name}, {folder}, also holds: {', '.join(names)}"
    return read_document(skill.path).body + (listing if names else "")


def _read_file(skill: Skill, file: str) -> str:
    folder = skill.path.parent.resolve()
    path = (folder / file).resolve()
    if not path.is_relative_to(folder) or is_secrets_file(path):
        raise CodemateError(f"{file} is not part of the skill {skill.name}.", "Use read_file.")
    return read_text(path)
