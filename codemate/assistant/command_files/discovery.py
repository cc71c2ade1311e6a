"""Finds and reads the command files of the user and of the project, and gives each a name."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from codemate.agents.loading.markdown import tool_patterns
from codemate.agents.loading.skills import Skill
from codemate.assistant.command_files.template import expected_arguments
from codemate.assistant.commands import all_commands
from codemate.errors import CodemateError
from codemate.settings.live import LiveSettings
from codemate.workspace.assistants import (
    FileUse,
    FoundFile,
    Location,
    find_assistant_files,
    is_excluded,
    locations,
    refusal,
    shown_name,
)
from codemate.workspace.frontmatter import MarkdownFile, read_markdown
from codemate.workspace.secrets import mask
from codemate.workspace.text import printable, shorten
from codemate.workspace.tomlfile import read_toml

_LONGEST_DESCRIPTION = 120
_SKILLS = Location("skill", "user", format="claude")


@dataclass(frozen=True)
class CommandFile:
    """A prompt in a file."""

    path: Path
    syntax: str
    template: str
    description: str
    usage: str
    trusted: bool  # It is the user's own, or in a trusted folder: it may run commands.
    names: tuple[str, ...] = ()  # Of its arguments, in order.
    tools: tuple[str, ...] | None = None
    agent: str = ""  # Copilot's `agent`.
    title: str = ""  # The name that it declares for itself.
    skill: Skill | None = None


@dataclass
class FoundCommands:
    """The command files by the name that runs each, and what became of every file."""

    files: dict[str, CommandFile] = field(default_factory=dict)
    uses: list[FileUse] = field(default_factory=list)


def find_commands(
    live: LiveSettings, skills: Iterable[Skill], *, outside: bool = True
) -> FoundCommands:
    """Runs nothing. Without `outside`, other assistants' own folders are left alone. Blocks."""
    found, root = FoundCommands(), live.project.root
    for source, name, skill in _candidates(live, skills, outside=outside):
        shown = shown_name(source.path, root)
        if why_not := _passed_over(source, name, live):
            found.uses.append(FileUse(shown, why_not))
            continue
        try:
            file = _read(source, skill)
        except CodemateError as error:
            found.uses.append(FileUse(shown, str(error).rstrip("."), is_problem=True))
            continue
        name = _typeable(source.location.prefix + (file.title or name))
        choices = (name, f"{source.location.assistant}:{name}")
        taken = {*all_commands(), *found.files}
        if free := next((choice for choice in choices if choice not in taken), None):
            found.files[free] = file
            clash = "" if free == name else f", as /{name} is taken"
            found.uses.append(FileUse(shown, f"/{free}{clash}", used=True, is_command=True))
        else:
            found.uses.append(FileUse(shown, f"/{name} is taken"))
    # Claude Code also knows commands/git/push.md as /push.
    for name, file in list(found.files.items()):
        if file.syntax == "claude" and (short := name.rpartition(":")[2]) not in all_commands():
            found.files.setdefault(short, file)
    return found


def _candidates(
    live: LiveSettings, skills: Iterable[Skill], *, outside: bool
) -> Iterator[tuple[FoundFile, str, Skill | None]]:
    """Each file, its name with `:` between folders, and the skill that it is."""
    project, seen = live.project, set()
    wanted = locations("commands")
    for found in find_assistant_files(wanted, project, trusted=live.trusted, outside=outside):
        depth = found.location.files[0].split("/").index("**")
        name = ":".join(found.path.relative_to(found.base).parts[depth:]).lower()
        # VS Code keeps the user's rules beside their prompts. Home may be the project.
        if not name.endswith(".instructions.md") and found.path not in seen:
            seen.add(found.path)
            yield found, name.removesuffix(found.location.endings[0]), None
    for skill in (skill for skill in skills if skill.is_command):
        needs_trust = skill.path.is_relative_to(project.root) and not live.trusted
        boundary = project.root if needs_trust else None
        yield FoundFile(skill.path, _SKILLS, skill.path.parent, boundary), skill.name, skill


def _passed_over(source: FoundFile, name: str, live: LiveSettings) -> str:
    if is_excluded(source.path, live.project.root, live().rules.exclude):
        return "[rules] exclude names it"
    if source.wrong_ending or os.path.isdir(source.path):
        return source.wrong_ending
    if source.path.name.lower() == "readme.md":
        return "a README is no command"
    return "it is in a subfolder" if source.location.flat and ":" in name else ""


def _read(source: FoundFile, skill: Skill | None) -> CommandFile:
    path, syntax = source.path, source.location.format
    if why_not := refusal(path, source.boundary):
        raise CodemateError(why_not)
    document = _read_gemini(path) if syntax == "gemini" else read_markdown(path)
    if not document.body:
        raise CodemateError("it holds no prompt")
    declared = document.fields.get("arguments")
    listed = declared if isinstance(declared, list) else [declared]
    names = tuple(re.findall(r"\w+", " ".join(one for one in listed if isinstance(one, str))))
    is_copilot = syntax == "copilot"
    # Claude Code's `allowed-tools` approves calls, which no file may do here. It limits nothing.
    tools = tool_patterns(document, ("tools",)) if syntax != "cursor" else None
    return CommandFile(
        path,
        syntax,
        mask(document.body),
        _one_line(document.text("description") or document.body.partition("\n")[0].lstrip("# ")),
        _one_line(_usage(document, syntax, names)),
        source.boundary is None,
        names,
        None if tools is None else tuple(tools),
        (document.text("agent") or document.text("mode")).lower() if is_copilot else "",
        document.text("name") if is_copilot else "",
        skill,
    )


def _read_gemini(path: Path) -> MarkdownFile:
    table = {key.lower(): value for key, value in read_toml(path).items()}
    body = table.get("prompt")
    return MarkdownFile(path, table, {}, body.strip() if isinstance(body, str) else "")


def _usage(document: MarkdownFile, syntax: str, names: Iterable[str]) -> str:
    """Without brackets when the prompt needs arguments, so that a menu does not run it at once."""
    hint = document.fields.get("argumenthint")
    if isinstance(hint, list):  # To YAML, `[file]` is a list.
        hint = " ".join(map(str, hint))
    if isinstance(hint, str) and hint.strip():
        return re.sub(r"[\[\]]", "", hint)
    named = [f"{name}=…" for name in expected_arguments(syntax, document.body)]
    has_place = re.search(r"\$ARGUMENTS|\$\d(?![\d.,])|\{\{args\}\}", document.body)
    return " ".join([*map(str.upper, names), *named]) or ("TEXT" if has_place else "[TEXT]")


def _typeable(name: str) -> str:
    return re.sub(r"[^\w:.-]+", "-", name.lower()).strip("-") or "command"


def _one_line(text: str) -> str:
    return shorten(" ".join(printable(text).split()), _LONGEST_DESCRIPTION)
