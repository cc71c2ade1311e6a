"""The built-in agents' prompts: one Markdown file each, beside this one."""

from pathlib import Path
from string import Template


def prompt(name: str, /, **values: object) -> str:
    """`NAME.md`, with each `$placeholder` filled in."""
    text = Path(__file__).with_name(f"{name}.md").read_text("utf-8")
    return Template(text).substitute(values).strip()
