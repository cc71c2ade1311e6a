"""Finds where new code breaks a check. What was there before never counts."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from codemate.memory.check import Check, languages_of, syntax_tree
from codemate.memory.record import Memory
from codemate.tools.files.diffs import differences
from codemate.workspace.markdown import FencedBlock
from codemate.workspace.text import decode, encodable, unify_line_ends
from codemate.workspace.tree import FOREIGN_FOLDERS

if TYPE_CHECKING:
    from ast_grep_py import SgNode

Checks = Sequence[tuple[Memory, Check]]

# A larger file is generated, and parsing it would hold up each edit by seconds.
_LARGEST_FILE = 1_000_000
_LIKENESS, _MOST_COMPARED = 0.7, 200
_LINE_LABEL = re.compile(r"^(?:\d+\||\S*?\d+[:-]|[+-])")  # As a passage, grep or a diff puts it.


@dataclass(frozen=True)
class Violation:
    """A line that breaks a memory's check."""

    memory: Memory
    path: str  # Empty in an answer.
    line: int
    code: str  # That line.
    matched: str = ""  # How the match itself begins, without spaces.

    @property
    def key(self) -> tuple[str, str]:
        """The same after the line has been moved or indented."""
        return self.memory.id, _squeezed(self.code)


def is_covered(checks: Checks, path: str) -> bool:
    return bool(_for_file(checks, path))


def in_files(checks: Checks, files: Mapping[str, tuple[bytes, bytes]]) -> list[Violation]:
    """`files` holds each content before and after. Code that moved or was touched up is not new."""
    texts = {path: (_lines(old), _lines(new)) for path, (old, new) in files.items()}
    found, has_removed = [], False
    for path, (old, new) in texts.items():
        changes = list(differences(old, new))
        found += _in_file(checks, path, new, [row for one in changes for row in one.new])
        has_removed |= any(one.old for one in changes)
    earlier = {_squeezed(line) for old, _ in texts.values() for line in old} if found else set()
    if not found or not (has_removed or any(_squeezed(one.code) in earlier for one in found)):
        return found
    broken = {one.memory.id for one in found}
    checks = [(memory, check) for memory, check in checks if memory.id in broken]
    # A match can touch a new line and be old, as a function is that has always had the wrong name.
    before, after = [], []
    for path, (old, new) in texts.items():
        before += _in_file(checks, path, old, range(len(old)))
        after += _in_file(checks, path, new, range(len(new)))
    moved = {path for path, (old, new) in texts.items() if not (old and new)}
    return _unlike(_surplus(found, after, before), _surplus(before, before, after), moved)


def _surplus(
    candidates: list[Violation], more: list[Violation], fewer: list[Violation]
) -> list[Violation]:
    """The `candidates` that account for what `more` has beyond `fewer`."""
    left = Counter(one.key for one in more) - Counter(one.key for one in fewer)
    chosen = []
    for one in candidates:
        if left[one.key] > 0:
            left[one.key] -= 1
            chosen.append(one)
    return chosen


def _unlike(arrived: list[Violation], gone: list[Violation], moved: Set[str]) -> list[Violation]:
    """A match that has gone excuses one like it: a rename or a formatter has changed its line.

    That holds within a file, and among those that were deleted or created, so may have `moved`.
    """

    def group(one: Violation) -> tuple[str, str]:
        return "" if one.path in moved else one.path, one.memory.id

    excuses: dict[tuple[str, str], list[str]] = {}
    for one in gone:
        excuses.setdefault(group(one), []).append(one.matched)
    fresh = []
    for one in arrived:
        own = excuses.get(group(one), [])
        if alike := get_close_matches(one.matched, own[:_MOST_COMPARED], 1, _LIKENESS):
            own.remove(alike[0])
        else:
            fresh.append(one)
    return fresh


def in_answer(
    checks: Checks, blocks: Iterable[FencedBlock], shown: Iterable[str]
) -> list[Violation]:
    """A line that the model was `shown` is a quotation of old code."""
    found, anywhere = [], [(memory, check) for memory, check in checks if not check.files]
    for block in blocks:
        lines = encodable(block.code).split("\n")
        for memory, row, _ in _search(anywhere, block.language, lines, range(len(lines))):
            found.append(Violation(memory, "", block.line + row, lines[row].strip()))
    if not found:
        return []
    lines = [line.strip() for text in shown for line in text.split("\n")]
    old = {_squeezed(one) for line in lines for one in (line, _LINE_LABEL.sub("", line))}
    return [one for one in found if _squeezed(one.code) not in old]


def _in_file(checks: Checks, path: str, lines: list[str], rows: Sequence[int]) -> list[Violation]:
    found = _search(_for_file(checks, path), _ending(path), lines, rows)
    return [Violation(one, path, row + 1, lines[row].strip(), text) for one, row, text in found]


def _search(
    checks: Checks, ending: str, lines: Sequence[str], rows: Sequence[int]
) -> list[tuple[Memory, int, str]]:
    """Each memory that a node touching `rows` breaks, with its first row and its text there."""
    found = {}
    for language in languages_of(ending) if rows else ():
        own = [(m, check.configs[language]) for m, check in checks if language in check.configs]
        # One walk with all the rules takes an eighth of the time of a walk for each.
        any_rule: Any = {"rule": {"any": [config["rule"] for _, config in own]}}
        for node in syntax_tree("\n".join(lines), language).find_all(any_rule) if own else ():
            span = node.range()
            at = bisect_left(rows, span.start.line)
            if at < len(rows) and rows[at] <= span.end.line:
                for memory in (memory for memory, config in own if _is_match(node, config)):
                    opening = _squeezed(node.text().partition("\n")[0])[:_MOST_COMPARED]
                    found[memory.id, span.start.line] = memory, span.start.line, opening
    return list(found.values())


def _is_match(node: "SgNode", config: Any) -> bool:
    if not node.matches(**config["rule"]):
        return False
    return "constraints" not in config or node.find(config) == node


def _for_file(checks: Checks, path: str) -> Checks:
    """None for an installed package, which a new project may not have told git to ignore yet."""
    languages = languages_of(_ending(path)) if FOREIGN_FOLDERS.isdisjoint(path.split("/")) else []
    own = ((memory, check) for memory, check in checks if check.configs.keys() & languages)
    return [(memory, check) for memory, check in own if not check.files or check.files(path)]


def _ending(path: str) -> str:
    return path.rpartition(".")[2] if "." in path else ""


def _lines(content: bytes) -> list[str]:
    decoded = decode(content) if len(content) <= _LARGEST_FILE else None
    return unify_line_ends(decoded.text).split("\n") if decoded and decoded.text else []


def _squeezed(code: str) -> str:
    return "".join(code.split())
