"""Reads the TOML files that users edit by hand."""

import tomllib
from pathlib import Path
from typing import Any

from codemate.errors import CodemateError
from codemate.workspace.text import read_text, split_lines


def read_toml(path: Path) -> dict[str, Any]:
    """The file's table; empty when there is no file. A syntax error is named with its line."""
    if not path.exists():
        return {}
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause = str(error).replace("at end of document", f"at line {len(split_lines(text))}")
        raise CodemateError(
            f"{path} is not valid TOML: {cause}.", "Mend that line; the file is left as it is."
        ) from error


def check_version(path: Path, found: object, newest: int) -> None:
    """Refuse a stored file whose format this release does not know."""
    if isinstance(found, bool) or not isinstance(found, int) or found < 1:
        raise CodemateError(
            f"{path} gives {found!r} as its format version.", f"Write `version = {newest}`."
        )
    if found > newest:
        raise CodemateError(
            f"{path} has format version {found}; this codemate reads up to version {newest}.",
            "Upgrade codemate; the file is left as it is.",
        )
