"""Leaves the files that are kept from a model out of what a command printed.

Like masking, this guards against accidents: only the sandbox stops a command from reading them.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path

from codemate.errors import CodemateError
from codemate.tools.shell.sandbox.survey import Survey, is_installed
from codemate.workspace.access import LEFT_OUT, AccessRules, access_rules
from codemate.workspace.caches import is_generated
from codemate.workspace.patches import patches
from codemate.workspace.project import Project
from codemate.workspace.text import printable, read_text
from codemate.workspace.tree import list_files

_MOST_FOLDERS = 20_000
_MOST_FILES = 2_000
_MOST_BYTES = 20_000_000
_REVISION_AND_PATH = re.compile(r"[^\s:]+:(?P<path>[^\s:/][^:]{,300}):")
_LINE_PREFIX = re.compile(r"^[-+<>]|[:\t]|\d[-)]")  # What may stand before a file's line.
_TELLING = re.compile(r"[^\W\d_]{2}.|(?:\d.*){6}")  # Unlike `}` or a count.

_survey = lru_cache(maxsize=4)(Survey)


def without_kept(text: str, project: Project, *, may_have_read: bool = True) -> str:
    """`text` without what it labels with a kept file's path, or quotes of a denied file. Blocks."""
    access = access_rules(project.root)
    if not access.hides_anything:
        return text
    survey = _survey(project.root, access)
    for patch in reversed([one for one in patches(text) if survey.is_kept(one.path)]):
        text = f"{text[: patch.start]}{LEFT_OUT}\n{text[patch.end :]}"
    lines = text.split("\n")
    plain = [printable(line).strip() for line in lines]
    quoted = (
        _quoted(set(plain), project, survey) if may_have_read and access.denies_reading else set()
    )
    shown, is_in_listing = [], False
    for line, words in zip(lines, plain, strict=True):
        # `ls -R` lists a folder under its path, up to an empty line.
        is_heading = words.endswith(":") and _exists_kept(f"{words[:-1]}/", project.root, survey)
        is_in_listing = is_heading or (is_in_listing and bool(words))
        is_kept = is_in_listing or words in quoted or _is_labelled(words, project.root, survey)
        shown.append(LEFT_OUT if is_kept else line)
    return "\n".join(line if line == LEFT_OUT else "\n".join(same) for line, same in groupby(shown))


def _is_labelled(line: str, root: Path, survey: Survey) -> bool:
    """Whether it is a kept file's path, or opens with one as a match of `git grep` does."""
    in_history = _REVISION_AND_PATH.match(line)
    return _exists_kept(line.partition(":")[0], root, survey) or bool(
        in_history and survey.is_kept(in_history["path"])
    )


def _exists_kept(path: str, root: Path, survey: Survey) -> bool:
    name = path.removeprefix(f"{root}/").removeprefix("./")
    return 0 < len(name) < 300 and survey.is_kept(name) and os.path.lexists(root / name)


def _quoted(lines: set[str], project: Project, survey: Survey) -> set[str]:
    """Those that end with a line of a denied file, unless a file in view has that line too."""
    endings = {(line, ending) for line in lines for ending in _endings(line)}
    wanted = {ending for _, ending in endings if _TELLING.search(ending)}
    found: set[str] = set()
    for file, version in _denied_files(project.root, survey):
        found |= wanted & _remembered_lines(file, version)
    for name in list_files(project) if found else ():
        if found and not (survey.access.hides(name) or (project.root / name).is_symlink()):
            found -= _lines(project.root / name)
    return {line for line, ending in endings if ending in found}


def _endings(line: str) -> set[str]:
    starts = (found.end() for found in islice(_LINE_PREFIX.finditer(line), 6))
    return {line, *(line[start:].lstrip() for start in starts)}


def _denied_files(root: Path, survey: Survey) -> Iterator[tuple[Path, int]]:
    """As many as can be kept in memory, each with the time of its last change."""
    inside = map(Path, survey.below(root, folders=_MOST_FOLDERS).kept)
    tops = sorted({*inside, *survey.access.denied_paths()})
    files = (file for top in tops for file in _denied_below(top, root, survey.access))
    room = _MOST_BYTES
    for file in islice(files, _MOST_FILES):
        with suppress(OSError):
            if (status := file.stat()).st_size <= room:
                room -= status.st_size
                yield file, status.st_ctime_ns


def _denied_below(top: Path, root: Path, access: AccessRules) -> Iterator[Path]:
    """What tools make is denied to save tokens, and a log has the very errors that recur."""
    name = top.as_posix().removeprefix(f"{root.as_posix()}/") + ("/" if top.is_dir() else "")
    own_name = top.name + ("/" if top.is_dir() else "")
    if access.read_denial(name) and not (is_installed(name) or is_generated(own_name)):
        yield top
        for folder, _, names in os.walk(top):
            yield from (Path(folder, one) for one in sorted(names) if not is_generated(one))


@lru_cache(maxsize=_MOST_FILES)
def _remembered_lines(file: Path, _version: int) -> frozenset[str]:
    return _lines(file)


def _lines(file: Path) -> frozenset[str]:
    with suppress(CodemateError):  # It is a folder, or no text.
        return frozenset(map(str.strip, read_text(file, lossy=True).split("\n")))
    return frozenset()
