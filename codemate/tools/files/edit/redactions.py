"""Makes an edit to a file as the model saw it, masked, and then puts the real values back."""

import re
from contextlib import suppress
from typing import NamedTuple

from codemate.errors import CodemateError
from codemate.tools.files.edit.text_file import Replacement, TextFile
from codemate.tools.result import Edit
from codemate.workspace import placeholders
from codemate.workspace.placeholders import PLACEHOLDER
from codemate.workspace.quoting import quoting_at
from codemate.workspace.secrets import secret_spans
from codemate.workspace.text import decode


class Rewritten(NamedTuple):
    """A file's new bytes, and what they mean for secrets."""

    content: bytes | None  # None when it is deleted.
    gains_secret: bool = False  # A placeholder brought in a value from elsewhere.
    loses_secret: bool = False


def rewritten(edit: Edit, name: str, present: bytes) -> Rewritten:
    """Whatever the edit's format, a failed match quotes no secret, and no placeholder is saved."""
    if decode(present) is None:
        return Rewritten(edit.rewrite(name, present))
    before = TextFile(name, present)
    values = {span: before.text[slice(*span)] for span in secret_spans(before.text, name)}
    own = {value: placeholders.table.placeholder(value) for value in values.values()}
    masked = [Replacement(*span, own[value]) for span, value in values.items()]
    content = _tried(edit, name, before.replaced(masked) if own else present, present)
    if content is None or decode(content) is None:
        return Rewritten(content, loses_secret=bool(own))

    after = TextFile(name, content)
    moved = {
        found.span(): value
        for found in PLACEHOLDER.finditer(after.text)
        if (value := placeholders.table.value(found[0]))
        and (value in own or found[0] not in before.text)
    }
    restored = [Replacement(*span, _spelled(moved[span], after, span[0], name)) for span in moved]
    after = TextFile(name, after.replaced(restored)) if restored else after
    # A placeholder that is not in the table, or the digits of one that the edit cut through.
    remains = {*re.findall(r"\[redacted:\w+", after.text), *(one[-9:-1] for one in own.values())}
    if any(piece in after.text and piece not in before.text for piece in remains):
        raise placeholder_error(name)
    gains = any(value not in before.text for value in moved.values())
    loses = any(value not in after.text and value not in moved.values() for value in own)
    return Rewritten(after.content, gains, loses)


def _spelled(value: str, file: TextFile, position: int, name: str) -> str:
    """The model cannot see which characters a secret has, so the escaping is done for it."""
    spelling = placeholders.table.spelling(value, quoting_at(file.text, position, name))
    if spelling is None:
        line = file.text.count("\n", 0, position) + 1
        raise CodemateError(
            f"The secret has a character that would be misread at {name}:{line}. "
            "Nothing was changed.",
            "Put the placeholder in single quotes, or else in double ones. If neither is "
            "accepted, ask the user to fill it in.",
        )
    if spelling != value:
        placeholders.table.learn([spelling])
    return spelling


def _tried(edit: Edit, name: str, masked: bytes, real: bytes) -> bytes | None:
    try:
        return edit.rewrite(name, masked)
    except CodemateError:
        # The model may know a value: it wrote it, or the user agreed to send it.
        if masked != real:
            with suppress(CodemateError):
                return edit.rewrite(name, real)
        raise


def placeholder_error(name: str) -> CodemateError:
    return CodemateError(
        f"This would write a placeholder to {name} in place of a secret. Nothing was changed.",
        "Read the file that holds the secret again, and copy its whole [redacted:…] exactly: the "
        "real value is then written. If no file holds it, ask the user to fill it in.",
    )
