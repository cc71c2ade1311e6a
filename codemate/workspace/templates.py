"""Loads the prompts that ship in a package's `prompts` folder."""

from functools import cache
from importlib.resources import files
from string import Template


def prompt(package: str, name: str, /, **values: object) -> str:
    """`prompts/NAME.md` of `package`, with each `$placeholder` filled in."""
    return _template(package, name).substitute(values).strip()


@cache
def _template(package: str, name: str) -> Template:
    return Template((files(package) / "prompts" / f"{name}.md").read_text("utf-8"))
