"""Finds the files, folders and pages that a message names with `@`."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_MENTION = re.compile(r"""(?<![A-Za-z0-9_@/.\\-])[@＠](?:"([^"\n]+)"(\S*)|([^\s@＠]+))""")
_URL = re.compile(r"https?://[!-~]+")
_LINES = re.compile(r"(?::|#L)(\d{1,9})(?:-L?(\d{1,9}))?")
_GOES_ON = re.compile(r"[A-Za-z0-9_/\\-]|\.[A-Za-z0-9]")
_LOOKS_LIKE_A_PATH = re.compile(
    r"[\w.~-]*/[\w./-]*(?:\.\w{1,8}|/)(?![\w/])|[\w-]+\.\w{1,4}(?![\w(.])"
)
_LONGEST_PATH = 1_000


@dataclass(frozen=True)
class Mention:
    """`name` is a URL, a path from the project's root, or an absolute path outside it."""

    kind: Literal["file", "folder", "page", "missing"]
    name: str
    lines: tuple[int, int] | None = None


def find_mentions(text: str, root: Path) -> list[Mention]:
    """Mentions in order, once each. Decorators, handles and anything in backticks are not."""
    return list(dict.fromkeys(_scan(_CODE.sub(" ", text), root)))


def relative_name(root: Path, name: str) -> str:
    path = Path(os.path.abspath(root / os.path.expanduser(name)))
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _scan(text: str, root: Path) -> Iterator[Mention]:
    for found in _MENTION.finditer(text):
        if url := _URL.match(text, found.start() + 1):
            yield Mention("page", _without_closing_punctuation(url[0]))
        elif "\0" in found[0]:
            continue
        elif found[1]:
            yield _existing(root, found[1], found[2]) or Mention("missing", found[1])
        elif mention := _longest_path(root, found[3][:_LONGEST_PATH]):
            yield mention


def _longest_path(root: Path, word: str) -> Mention | None:
    """Chinese and Japanese go on without a space, so the name ends where a file is found."""
    for end in range(len(word), 0, -1):
        if not _GOES_ON.match(word, end) and (mention := _existing(root, word[:end], word[end:])):
            return mention
    pathlike = _LOOKS_LIKE_A_PATH.match(word)
    return Mention("missing", pathlike[0]) if pathlike else None


def _existing(root: Path, written: str, following: str) -> Mention | None:
    name = relative_name(root, written)
    if os.path.isfile(root / name):
        lines = _LINES.match(following)
        return Mention("file", name, (int(lines[1]), int(lines[2] or lines[1])) if lines else None)
    is_meant_as_folder = "/" in written and not following[:1].isalnum()
    if is_meant_as_folder and os.path.isdir(root / name) and not os.path.isabs(name):
        return Mention("folder", name)
    return None


def _without_closing_punctuation(url: str) -> str:
    url = url.rstrip(".,;:!?'\">")
    return url[:-1] if url.count(")") > url.count("(") and url.endswith(")") else url
