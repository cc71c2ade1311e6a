"""Reads the lines of a function in any language: what is code, what is called, how it is headed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_HASH_COMMENTS = frozenset({"py", "pyi", "pyx", "rb", "rake", "sh", "bash", "ex", "exs", "pl", "r"})
_QUOTED = r"""  "(?:[^"\\\n]|\\.)*" | (?<![&<\w])'(?:[^'\\\n]|\\.)*'  """
_HASH_PROSE = re.compile(
    rf"""\#[^\n]* | "{{3}}.*?"{{3}} | '{{3}}.*?'{{3}} | {_QUOTED}""", re.X | re.S
)
_SLASH_PROSE = re.compile(rf"//[^\n]* | /\*.*?\*/ | {_QUOTED}", re.X | re.S)
_BACKTICKS = frozenset({"go", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"})
_BACKTICK_PROSE = re.compile(rf"{_SLASH_PROSE.pattern} | `(?:\\`(?![,)])|[^`])*+`", re.X | re.S)
_REFERENCE = re.compile(
    r"""(?: (?P<receiver>[\w$]*) (?:\(\))? [?!]? \s* (?P<dot>\.|::|->) )?
        (?<![\w$]) (?P<name>[A-Za-z_$\#][\w$]*+) (?!\.\w|::\w|->)
        (?P<mark>[?!])? (?P<call> (?:::)? (?:<[^()\n;]{0,80}>)? \( )?""",
    re.VERBOSE,
)
_LONGEST_SIGNATURE = 12
_LONGEST_LINE = 300


@dataclass(frozen=True)
class Reference:
    """A name in code. `receiver` stands before its dot: None with no dot, empty if no one word."""

    line: int
    name: str
    receiver: str | None
    is_call: bool


def code_lines(lines: Sequence[str], suffix: str) -> list[str]:
    """The lines with comments and docstrings blanked, and strings emptied."""

    def blank(match: re.Match[str]) -> str:
        if match[0].startswith(("#", "/")) or _is_docstring(match):
            return "\n" * match[0].count("\n")
        embedded = r"\$\{([^{}]*)\}" if match[0].startswith("`") else "(?!)"
        rows = (" ".join(['""', *re.findall(embedded, row)]) for row in match[0].split("\n"))
        return "\n".join(rows)

    slashed = _BACKTICK_PROSE if suffix in _BACKTICKS else _SLASH_PROSE
    pattern = _HASH_PROSE if suffix in _HASH_COMMENTS else slashed
    return pattern.sub(blank, "\n".join(lines)).split("\n")


def _is_docstring(string: re.Match[str]) -> bool:
    """Whether triple quotes stand alone, and are no argument and no value."""
    if not string[0].startswith(('"""', "'''")):
        return False
    before = string.string[max(string.start() - 200, 0) : string.start()].rstrip("rRuU")
    return not before.rpartition("\n")[2].strip() and not before.rstrip().endswith(("(", ",", "="))


def references(code: Sequence[str], first_line: int, suffix: str) -> Iterator[Reference]:
    text, line, counted = "\n".join(code), first_line, 0
    is_ruby = suffix in ("rb", "rake")  # Calls need no brackets, and names may end in a mark.
    for match in _REFERENCE.finditer(text):
        line += text.count("\n", counted, match.start("name"))
        counted = match.start("name")
        name = match["name"] + (match["mark"] or "" if is_ruby else "")
        yield Reference(line, name, match["receiver"], bool(match["call"]) or is_ruby)


def lines_with(code: Sequence[str], variable: str) -> str:
    return "\n".join(line for line in code if variable in line and len(line) < _LONGEST_LINE)


def declared_types(text: str, variable: str) -> frozenset[str]:
    """The types that stand beside a variable's name, as in `a: Cart`, `a *Cart` or `Cart a`."""
    name = rf"(?<![\w$]){re.escape(variable)}\b"
    after = rf"{name}(?:\s*(?::=?|=)\s*|\s+)(?:new |mut |await |[&*]|\w+[<\[.])*(\w+)"
    before = rf"(\w+)(?:<[^=;()]*>)?[ *&]+{name}"
    return frozenset([*re.findall(after, text), *re.findall(before, text)])


def signature_length(code: Sequence[str], name: str) -> int:
    """How many of a definition's lines it takes to close the brackets after its name."""
    heading, depth = code[:_LONGEST_SIGNATURE], 0
    named = next((count for count, line in enumerate(heading, 1) if name in line), 1)
    for count, line in enumerate(heading, 1):
        depth += line.count("(") - line.count(")")
        goes_on = line.lstrip().startswith(("@", "[")) or line.endswith((",", "<"))
        if count >= named and depth <= 0 and not goes_on:
            return count
    return 1
