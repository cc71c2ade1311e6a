"""Makes a line fail when a stage of one of its pipelines does, as in `pytest | tail`.

Bash's `pipefail` would also change what runs: `git log | head && make` would stop at the closed
pipe, and `pytest | grep FAILED || echo fine` would print "fine". Here only the exit status changes.
"""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from codemate.runtime.resources import data_text
from codemate.tools.shell.dialect import posix_shell
from codemate.tools.shell.safety.parser import node_text, syntax_tree
from codemate.tools.shell.safety.readonly import program_table

_TESTED = ("condition", "negated_command")  # The line acts on these failures itself.
_SIMPLE = ("command", "declaration_command", "test_command", "variable_assignment", "heredoc_body")
_COMPOUND = (
    *("subshell", "compound_statement", "if_statement", "case_statement"),
    *("for_statement", "c_style_for_statement", "while_statement"),
)
# These would notice: `tail -f` watches for its reader to go, and `jobs` needs the shell's own.
# The grammar takes the others for programs after `time`, and so misreads where the stage starts.
_LEFT_ALONE = {"tail", "jobs", "coproc", "{", "}", "done", "fi", "esac"}

_LITERAL = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
# Not after `ssh` or `docker exec`, whose bash has no way to note a failure.
_INNER_BASH = re.compile(
    r"(?:(?:timeout|time|env|nice) (?:(?:[-\d]|\w+=)\S* )*)*bash (?:-\w+ )*-\w*c"
)
# The shell that gets such a function would lack those of stages.sh.
_PASSES_FUNCTIONS = re.compile(r"\b(?:export|declare|typeset) -\w*f")

# A command and the pipe that it feeds, or only the line that is given to `bash -c`.
_Stage = tuple[Node, Node | None]


def with_failing_stages(line: str) -> str:
    """`line`, with each stage that feeds a pipe watched by the functions of stages.sh."""
    if "|" not in line or Path(posix_shell() or "").stem != "bash":
        return line
    watched = _watched(line)
    # On one line, so that bash's messages give the line numbers that the model wrote.
    quoted = shlex.quote(watched).replace("\n", r"'$'\n''")
    return line if watched == line else f"_line={quoted}; {_script('pipelines.sh')}"


def _watched(line: str) -> str:
    source = line.encode(errors="replace")
    tree = syntax_tree(source)
    changes = []  # Each has a start, an end, and what goes between them.
    for node, pipe in [] if tree.has_error else _feeding_stages(tree):
        if _PASSES_FUNCTIONS.search(line) and _is_in_function(node):
            continue
        if pipe is None:
            inner = shlex.split(node_text(node))[0]
            if (watched := _watched(inner)) != inner:
                changes.append((*node.byte_range, shlex.quote(watched).encode()))
        elif not _is_left_alone(node, source[node.start_byte : pipe.start_byte]):
            closing = b" _relay; _judge %d; } |" % _answer(node)
            start, end = node.start_byte, pipe.end_byte
            changes += [(start, start, b"{ "), (end, end, closing)]
    # From the end. Where one stage closes and the next opens, the closing comes to stand first.
    for start, end, text in sorted(changes, reverse=True):
        source = source[:start] + text + source[end:]
    return f"{_script('stages.sh')} {source.decode()}" if changes else line


def _is_in_function(node: Node | None) -> bool:
    return bool(node and (node.type == "function_definition" or _is_in_function(node.parent)))


def _is_left_alone(stage: Node, written: bytes) -> bool:
    """So is a look at what may not be there, as in `ls docs 2>/dev/null`."""
    programs = {words[0] for words in _commands_in(stage)}
    only_looks = programs <= {*program_table()["programs"], *program_table()["answering"]}
    return bool(programs & _LEFT_ALONE or (only_looks and re.search(rb"2> ?/dev/null", written)))


def _script(name: str) -> str:
    written = data_text(__package__, name).splitlines()
    return " ".join(each.strip() for each in written if not each.startswith("#"))


def _feeding_stages(tree: Node) -> list[_Stage]:
    """Read as a row of tokens, since the grammar nests redirections and lists unlike bash."""
    stages: list[_Stage] = []
    pipeline: list[_Stage] = []
    command, is_piped = None, False
    for token in _tokens(tree):
        if token.type in ("|", "|&"):
            pipeline += [(command, token)] if command else []
            command, is_piped = None, True
        elif token.type in ("||", "&"):  # A server in the background is often killed later.
            pipeline = []
        elif token.type in (*_SIMPLE, *_COMPOUND, "case_item"):
            if not is_piped:
                stages, pipeline = [*stages, *pipeline], []
            pipeline += _inner_stages(token) if token.type in _SIMPLE else _feeding_stages(token)
            command, is_piped = token if token.type in ("command", *_COMPOUND) else None, False
    return [*stages, *pipeline]


def _inner_stages(node: Node) -> Iterator[_Stage]:
    """Those in the words of a command. A `$(…)` that drops its errors expects to fail."""
    if node.type == "command_substitution":
        yield from () if "2>/dev/null" in node_text(node) else _feeding_stages(node)
    elif node.type not in ("test_command", "heredoc_body", "process_substitution"):
        before: list[str] = []
        for child in node.children:
            if _LITERAL.fullmatch(node_text(child)) and _INNER_BASH.fullmatch(" ".join(before)):
                yield child, None
            yield from _inner_stages(child)
            before += [] if child.type == "variable_assignment" else [Path(node_text(child)).name]


def _tokens(node: Node) -> Iterator[Node]:
    for index, child in enumerate(node.children):
        if child.type in _TESTED or node.field_name_for_child(index) in _TESTED:
            continue
        if child.type in (*_SIMPLE, *_COMPOUND, "case_item") or not child.children:
            yield child
        elif not child.type.endswith("substitution"):
            yield from _tokens(child)


def _commands_in(stage: Node) -> Iterator[list[str]]:
    """The words of each command that may give the stage its status, from the program's name on."""
    if stage.type == "command":
        words = [*stage.children_by_field_name("name"), *stage.children_by_field_name("argument")]
        yield [Path(node_text(word)).name for word in words] or [""]
    elif stage.type == "test_command":
        yield ["test"]
    elif stage.type not in _SIMPLE:
        for token in _tokens(stage):
            yield from _commands_in(token)


def _answer(stage: Node) -> int:
    """The status with which the stage says "none" or "they differ"; else 0."""
    table = program_table()
    for name, *arguments in _commands_in(stage):
        programs = [name, *(f"{name} {word}" for word in arguments)]
        programs += arguments if name in table["wrappers"] else []
        if any(program in table["answering"] for program in programs):
            return 123 if name == "xargs" else 1
    return 0
