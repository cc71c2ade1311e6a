"""Finds the memories that bear on a failed command's output, or on a file."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from codemate.memory.record import Memory
from codemate.workspace.text import CJK

_MOST_SOLUTIONS = 2
_OUTPUT_CHARACTERS = 20_000
# A phrase shorter than this, such as "in the file", identifies no error.
_PHRASE_WORDS, _PHRASE_BYTES = 3, 15
_ERROR_CODE = re.compile(r"\b(?:[A-Z]{1,4}-?\d{3,5}|E(?!RROR|XCEP|XPECT)[A-Z_]{5,})\b", re.ASCII)
_QUOTED_NAME = re.compile(r"['\"‘]([\w./@-]{2,80})['\"’]")
_PATH = re.compile(r"[\w.@*-]*[./][\w.@*/-]*|\b[A-Z]\w*file\b", re.ASCII)


def solutions_for(output: str, memories: Sequence[Memory]) -> list[Memory]:
    """The memories that quote an error in `output`, the closest first."""
    half = _OUTPUT_CHARACTERS // 2
    lines = {*output[:half].splitlines(), *output[-half:].splitlines()}
    errors = [(_phrases(line), set(_QUOTED_NAME.findall(line))) for line in lines]

    def overlap(memory: Memory) -> int:
        quoted, names = _phrases(memory.text), set(_QUOTED_NAME.findall(memory.text))
        # "No module named 'yaml'" is not the solution to "No module named 'numpy'".
        same = (found for found, its in errors if not (names and its) or names & its)
        return max((len(quoted & found) for found in same), default=0)

    candidates = [m for m in reversed(memories) if m.kind in ("solution", "fact") and not m.topic]
    scores = {memory.id: overlap(memory) for memory in candidates}
    found = sorted((m for m in candidates if scores[m.id]), key=lambda m: -scores[m.id])
    return found[:_MOST_SOLUTIONS]


def about_file(path: str, memories: Sequence[Memory]) -> list[Memory]:
    """The memories that name the file or a folder that it is in, or have it as their evidence."""
    file = PurePosixPath(path)
    places = [str(file), *map(str, file.parents[:-1])]

    def names_it(memory: Memory) -> bool:
        written = (name.removeprefix("./").rstrip("./") for name in _PATH.findall(memory.text))
        named = [*filter(None, written), *(evidence.path for evidence in memory.evidence)]
        return any(_is_name_of(name, place) for name in named for place in places)

    return [memory for memory in memories if not memory.topic and names_it(memory)]


def _is_name_of(name: str, path: str) -> bool:
    if "*" in name:
        return fnmatchcase(f"/{path}", f"*/{name.replace('**/', '*')}")
    return f"/{path}".endswith(f"/{name}")


@lru_cache(maxsize=20_000)
def _phrases(text: str) -> frozenset[str]:
    """Its error codes, and the shortest telling phrase that starts at each word."""
    words = re.findall(rf"[^\W\d{CJK}]+|[^\W\d]", text.casefold())
    phrases = set(_ERROR_CODE.findall(text))
    for start in range(len(words)):
        ends = range(start + _PHRASE_WORDS, len(words) + 1)
        longer = (" ".join(words[start:end]) for end in ends)
        phrases.add(next((one for one in longer if len(one.encode()) >= _PHRASE_BYTES), ""))
    return frozenset(phrases - {""})
