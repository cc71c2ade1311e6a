"""The built-in agents' prompts: one Markdown file each, beside this one."""

from string import Template

from codemate.runtime.resources import data_text


def prompt(name: str, /, **values: object) -> str:
    """`NAME.md`, with each `$placeholder` filled in."""
    return Template(data_text(__name__, f"{name}.md")).substitute(values).strip()
