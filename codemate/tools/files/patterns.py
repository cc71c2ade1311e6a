"""Compiles a model's regular expression within limits, and finds the words that it needs."""

import re
from collections.abc import Callable, Iterator

import regex

from codemate.errors import CodemateError

MAX_PATTERN_CHARACTERS = 10_000
MAX_UNROLLED = 100_000

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{[\s\d]*+(?:,[\s\d]*+)?\}|.", re.DOTALL)
_RECURSION = re.compile(r"\(\?(?:R|[+-]?\d|&|P[>&])|\\g<")
# With these, a bracket may lie in a comment or a nested set, so groups cannot be followed.
_OTHER_SYNTAX = re.compile(r"\(\?(?:#|[\w-]*(?:x|V1))|\[:")
# Flags, escapes of several characters, fuzzy matching and verbs: there a letter may not be itself.
_UNUSUAL = re.compile(r"\(\?[^:=!<P>]|\\[^\WbBdDsSwWAZnt]|\{[^\d,]|\{[\d,]*[^\d,}]|\(\*|\[:")
_ITSELF = re.compile(r"""[\w "'`~!@#%&=:;,<>/-]|\\[ -/:-@\[-`{-~]""", re.ASCII)
_CASES_OF_ASCII = "\u0130\u0131\u017f\u212a"  # Without regard to case, these are i, I, s and k.


def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Raises `regex.error` for bad syntax, and CodemateError for a pattern over a limit."""
    fix = "Write a simpler one."
    if len(pattern) > MAX_PATTERN_CHARACTERS:
        raise CodemateError(f"The pattern is over {MAX_PATTERN_CHARACTERS:,} characters long.", fix)
    tokens = _TOKEN.findall(pattern)
    if _RECURSION.search("".join("." if token[0] in "[\\" else token for token in tokens)):
        raise CodemateError("A pattern may not call itself or its groups.", fix)
    if _OTHER_SYNTAX.search(pattern):
        size = len(pattern)
        for repeat in re.findall(r"\{[^{},]*|\+", pattern):
            size *= _copies(repeat)
    else:
        size = _unrolled_size(tokens)
    if size > MAX_UNROLLED:
        raise CodemateError(
            f"The pattern's repeats multiply to over the limit of {MAX_UNROLLED:,}.",
            "Use smaller counts, and do not nest them.",
        )
    return regex.compile(pattern, regex.MULTILINE)


def sieve(pattern: str) -> Callable[[bytes], bool]:
    """A quick test that passes all bytes whose text, with ASCII as it is, could match `pattern`."""
    rest = pattern.removeprefix("(?i)")
    words = [""] if _UNUSUAL.search(rest) else list(_needed_words(_TOKEN.findall(rest)))
    if rest == pattern:
        needles = [word.encode() for word in words]
        return lambda content: any(map(content.__contains__, needles))
    needles = [word.encode() for word in (*map(str.lower, words), *_CASES_OF_ASCII)]
    return lambda content: any(map(content.lower().__contains__, needles))


def _needed_words(tokens: list[str]) -> Iterator[str]:
    """For each alternative, the longest run of ASCII outside its groups. That may be empty."""
    runs, depth = [""], 0
    for token in (*tokens, "|"):
        depth += (token == "(") - (token == ")")
        if token == "|" and not depth:
            yield max(runs, key=len)
            runs = [""]
        elif not depth and _ITSELF.fullmatch(token):
            runs[-1] += token[-1]
        else:
            is_optional = token[0] in "?*{"
            runs[-1:] = [runs[-1][:-1] if is_optional else runs[-1], ""]


def _unrolled_size(tokens: list[str]) -> int:
    """`regex` compiles a copy of what is repeated for each time that it must match."""
    groups = [[0]]  # The size of each item, in each open group.
    for token in tokens:
        if token == "(":
            groups.append([0])
        elif token == ")" and len(groups) > 1:
            closed = groups.pop()
            groups[-1].append(sum(closed))
        elif token == "+" or token[0] == "{":
            groups[-1][-1] *= _copies(token)
        elif token != "?":
            groups[-1].append(1 + len(token) // 20)
    return sum(map(sum, groups))


def _copies(repeat: str) -> int:
    least = "1" if repeat == "+" else re.sub(r"\D", "", repeat.partition(",")[0])
    return int(least[:12] or 0) + 1
