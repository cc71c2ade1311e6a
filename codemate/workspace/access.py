"""Decides what is kept from a model, by `.codemateignore` and by Claude Code's deny rules.

They only forbid, so they hold in every folder, trusted or not. Allow rules are never read.
"""

import glob
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from zlib import crc32

from codemate.workspace.assistants import folder_of_other
from codemate.workspace.ignore import Matcher, matcher, read_patterns
from codemate.workspace.text import read_text

IGNORE_FILE = ".codemateignore"
ACCESS_FILES = (IGNORE_FILE, ".claude/settings.json", ".claude/settings.local.json")
LEFT_OUT = "[Left out by .codemateignore or a deny rule.]"

# Claude Code warns of a path after the other names, and their author meant it all the same.
_READING = ("Read", "Grep", "Glob")
_EDITING = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_DENY_LIST = re.compile(rf'"deny"\s*:\s*({_STRING}|\[(?:{_STRING}|[^\]"])*+)')
_IGNORES_CASE = sys.platform in ("darwin", "win32")


@dataclass(frozen=True)
class DenyRule:
    """One entry of `permissions.deny`, such as `Bash(git push *)`."""

    tool: str
    specifier: str  # Empty for every use of the tool.
    source: str  # The settings file, as the user would name it.
    anchor: Path  # Where a path that opens with one slash starts.


class AccessRules:
    """A path is from the root or absolute, with forward slashes. A folder's ends in one."""

    def __init__(self, root: Path, ignored: Sequence[str], rules: Sequence[DenyRule]) -> None:
        self.rules = rules
        self.version = crc32(repr((ignored, rules)).encode(errors="replace"))
        self._root = _from_top(root) + "/"
        self._ignored = _matcher(ignored)
        self._reading = [*self._matchers(_READING)]
        self._editing = [*self._matchers(_EDITING)]
        self.denies_reading = bool(self._reading)
        self.hides_anything = bool(ignored) or self.denies_reading

    def hides(self, path: str) -> bool:
        """Whether searches, lists and commands that run unasked must leave it out."""
        return self.ignores(path) or bool(self.read_denial(path))

    def ignores(self, path: str) -> bool:
        return not os.path.isabs(path) and self._ignored(path)

    def read_denial(self, path: str) -> str:
        """The settings file that denies reading it; empty when none does."""
        return self._denial(self._reading, path)

    def edit_denial(self, path: str) -> str:
        """What may not be read may not be changed or created either."""
        return self._denial(self._editing, path) or self.read_denial(path)

    def denied_paths(self) -> list[Path]:
        """What absolute rules name on the disk, for a sandbox. `**` is not followed."""
        rules = (rule for rule in self.rules if rule.tool in (*_READING, *_EDITING))
        patterns = (pattern.removesuffix("/") for rule in rules for pattern in _absolute(rule))
        found = (glob.glob(one, include_hidden=True) for one in patterns if "**" not in one)
        return sorted({Path(path) for paths in found for path in paths})

    def _denial(self, matchers: list[tuple[str, Matcher, Matcher]], path: str) -> str:
        if not matchers:
            return ""
        is_outside = os.path.isabs(path)
        whole = _from_top(path) if is_outside else self._root + path
        for source, relative, absolute in matchers:
            if absolute(whole) or (not is_outside and relative(path)):
                return source
        return ""

    def _matchers(self, tools: Sequence[str]) -> Iterator[tuple[str, Matcher, Matcher]]:
        """A pair for each file, as a `!` reaches only the relative rules of its own."""
        rules = [rule for rule in self.rules if rule.tool in tools]
        for source in dict.fromkeys(rule.source for rule in rules):
            own = [rule for rule in rules if rule.source == source]
            relative = [pattern for rule in own for pattern in _relative(rule)]
            absolute = [pattern for rule in own for pattern in _absolute(rule)]
            yield source, _matcher(relative), _matcher([f"/{_from_top(one)}" for one in absolute])


def access_rules(root: Path) -> AccessRules:
    """The rules as they are now. Their files are read again only after a change."""
    user, policy = folder_of_other("claude"), folder_of_other("claude-policy")
    outside = [user / "settings.json", policy / "managed-settings.json"]
    outside += map(Path, sorted(glob.glob(f"{glob.escape(str(policy))}/managed-settings.d/*.json")))
    stamps = []
    for file in (*(root / name for name in ACCESS_FILES), *outside):
        if os.path.isfile(file):
            status = file.stat()
            stamps.append((file, (status.st_size, status.st_mtime_ns, status.st_ctime_ns)))
    return _read(root, tuple(stamps))


@lru_cache(maxsize=16)
def _read(root: Path, stamps: tuple[tuple[Path, object], ...]) -> AccessRules:
    rules = [rule for file, _ in stamps if file.suffix == ".json" for rule in _denied(root, file)]
    return AccessRules(root, read_patterns(root / IGNORE_FILE), rules)


def _denied(root: Path, file: Path) -> Iterator[DenyRule]:
    """No JSON parser reads the file, for a stray comma or a comment must not lift a denial."""
    is_own = file.parent == root / ".claude"
    source, anchor = (f".claude/{file.name}", root) if is_own else (str(file), file.parent)
    for listed in _DENY_LIST.findall(read_text(file, lossy=True)):
        for string in re.findall(_STRING, listed):
            written = string[1:-1]
            with suppress(ValueError):  # A Windows path with single backslashes stays as it is.
                written = json.loads(string, strict=False)
            tool, _, specifier = written.strip().partition("(")
            yield DenyRule(tool.strip(), specifier.removesuffix(")").strip(), source, anchor)


def _relative(rule: DenyRule) -> Iterator[str]:
    """As a line of .gitignore. `secrets/**` stands for a folder of that name at any depth."""
    if not rule.specifier and rule.tool in ("Read", "Edit"):
        yield "*"
    elif rule.specifier and not rule.specifier.startswith(("/", "~/")):
        pattern = re.sub(r"^(!?)\./", r"\1", rule.specifier)
        yield re.sub(r"(?<=.)/\*\*$", "/", pattern).replace("#", r"\#")


def _absolute(rule: DenyRule) -> Iterator[str]:
    """The pattern from the top of the disk, as written and with the links in its start resolved."""
    if found := re.match(r"(//|~/|/)(.*)", rule.specifier):
        start = {"//": Path("/"), "~/": Path.home(), "/": rule.anchor}[found[1]]
        plain, _, _ = re.split(r"[*?\[\\\0]", found[2])[0].rpartition("/")
        for folder in {str(start / plain), os.path.realpath(start / plain)}:
            rest = found[2].removeprefix(plain).lstrip("/")
            pattern = f"{glob.escape(Path(folder).as_posix().rstrip('/'))}/{rest}"
            yield re.sub(r"(?<=.)/\*\*$", "/", pattern)


def _from_top(path: str | Path) -> str:
    """Without the first slash. Claude Code writes the drive `C:` as a folder `c`."""
    text = path.as_posix() if isinstance(path, Path) else path
    return re.sub(r"^([A-Za-z]):", r"\1", text).lstrip("/")


def _matcher(patterns: Sequence[str]) -> Matcher:
    if not _IGNORES_CASE:
        return matcher(patterns)
    matches = matcher(map(str.lower, patterns))
    return lambda path: matches(path.lower())
