"""The built-in agents' prompts: one Markdown file each, beside this one."""

from importlib.resources import files
from string import Template


def prompt(name: str, /, **values: object) -> str:
    """`NAME.md`, with each `$placeholder` filled in."""
    return Template((files(__name__) / f"{name}.md").read_text("utf-8")).substitute(values).strip()
