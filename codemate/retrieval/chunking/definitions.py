"""Finds the classes, functions and constants that source code defines."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

from codemate.retrieval.chunking.languages import Language, SymbolKind, load_grammar

# A longer node is searched whatever it is: macros and module patterns bury definitions anywhere.
LONG_LINES = 60
MAX_DEPTH = 60
_MACRO_DEPTH = 15  # Each macro is parsed again, so few may be nested.
_NAME_FIELDS = ("name", "declarator", "left", "key", "property", "field")
_NAME_HOLDERS = ("variable_declaration", "variable_declarator", "pattern")
_NAME_LEAVES = ("identifier", "name", "constant", "word")
_FUNCTION_VALUES = frozenset(
    {"arrow_function", "function_expression", "generator_function", "lambda"}
)
_NEEDS_BODY = frozenset(
    {"struct_specifier", "class_specifier", "enum_specifier", "union_specifier", "mod_item"}
)
_IMPORTED = re.compile(r"(?:await )?(?:require|import)\(")
_DECLARATION = re.compile(
    r"(?P<indent>\s*)(?:(?:pub|public|private|protected|export|local|static|final|abstract|sealed"
    r"|case|implicit|override|inline|async|default|open|mutable|create|CREATE)(?:\[\w+\])? +)*"
    r"(?:(?P<type>class|struct|trait|object|interface|enum|module|defmodule|defprotocol|data|type"
    r"|newtype|message|service|contract|mixin|table|TABLE)"
    r"|def|defp|defmacro|\(def\w*-?|fn|func|fun|function|sub|proc|rpc) +(?P<name>[A-Za-z_][\w.:]*)"
    r"|(?:pub )?const (?P<container>\w+) = (?:packed |extern )?(?:struct|enum|union)\b"
    r"|(?P<signature>[a-z_][\w.']*) +(?:::|<- *function)"
)


class Definition(NamedTuple):
    """A class, function or value in a file. Lines count from 1 and include `end_line`."""

    name: str
    kind: SymbolKind
    start_line: int
    end_line: int
    owner: str = ""  # The enclosing symbol, if any.

    @property
    def full_name(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


def parse_definitions(language: Language, text: str) -> list[Definition]:
    """In order of appearance, each before the definitions that it holds."""
    parser = tree_sitter.Parser(load_grammar(language.grammar))
    tree = parser.parse(text.encode("utf-8", "replace"))
    return list(_walk(language, tree.root_node, "", 0, local=False))


def guess_definitions(lines: Sequence[str]) -> list[Definition]:
    """For code without a grammar: each runs from its keyword up to the next definition."""
    found = [(n, match) for n, line in enumerate(lines, 1) if (match := _DECLARATION.match(line))]
    ends = [number - 1 for number, _ in found[1:]] + [len(lines)]
    definitions = []
    for (start, match), end in zip(found, ends, strict=False):
        written = match["name"] or match["container"] or match["signature"]
        owner, _, name = written.replace(":", ".").rstrip(".").rpartition(".")
        kind = SymbolKind.TYPE if match["type"] or match["container"] else SymbolKind.FUNCTION
        definitions.append(Definition(name, kind, start, end, owner))
    return definitions


def _walk(
    language: Language, parent: Node, owner: str, depth: int, *, local: bool
) -> Iterator[Definition]:
    """`local` is true inside a function, where variables are no definitions."""
    if depth > MAX_DEPTH:
        return
    for node in parent.named_children:
        kind = language.kinds.get(node.type)
        definition = None if kind is None else _describe(node, kind, owner)
        if definition is None:
            if node.type == "macro_invocation" and not local:
                yield from _inside_macro(language, node, owner, depth)
            elif node.type in language.wrappers or _is_long(node) or node.is_error:
                yield from _walk(language, node, owner, depth + 1, local=local)
            continue
        is_value = definition.kind is SymbolKind.VALUE
        if not (is_value and (local or node.type == "pair")):
            yield definition
        if definition.kind in (SymbolKind.TYPE, SymbolKind.SCOPE):
            yield from _walk(language, node, definition.full_name, depth + 1, local=False)
        elif _is_long(node) or (is_value and _declares_type(node)):
            inside = owner if is_value else definition.full_name
            yield from _walk(language, node, inside, depth + 1, local=local or not is_value)


def _inside_macro(language: Language, node: Node, owner: str, depth: int) -> Iterator[Definition]:
    """Rust wraps items in macros, as in `cfg_rt! { fn spawn() {} }`, which it leaves unparsed."""
    body = node.named_children[-1]
    if (items := body.text or b"").startswith(b"{"):
        parser = tree_sitter.Parser(load_grammar(language.grammar))
        tree = parser.parse(b"\n" * body.start_point[0] + items[1:-1])
        yield from _walk(language, tree.root_node, owner, depth + _MACRO_DEPTH, local=False)


def _describe(node: Node, kind: SymbolKind, owner: str) -> Definition | None:
    if node.type in _NEEDS_BODY and node.child_by_field_name("body") is None:
        return None
    if kind is SymbolKind.VALUE:
        value = node.child_by_field_name("value") or node.child_by_field_name("right")
        if value is not None and value.type in _FUNCTION_VALUES:
            kind = SymbolKind.FUNCTION
        elif (
            value is not None and value.type == "call_expression" and _IMPORTED.match(_text(value))
        ):
            return None
    name = _name(node.child_by_field_name("type") if node.type == "impl_item" else node)
    if not name:
        return None
    if node.type == "method_declaration" and (receiver := node.child_by_field_name("receiver")):
        # Go writes a method outside its type: `func (c *Context[T]) Next()`.
        owner = "".join(re.findall(r"(\w+)(?:\[.*\])?\s*\)$", _text(receiver)))
    elif node.type == "class_declaration" and _is_extension(node):
        kind = SymbolKind.SCOPE
    start, (end, column) = node.start_point[0], node.end_point
    return Definition(name, kind, start + 1, max(end + (column > 0), start + 1), owner)


def _name(node: Node | None) -> str:
    """Follow a declaration down to its identifier: `int *Foo::bar(void)` gives `bar`."""
    while node is not None:
        if node.named_child_count == 0:
            return "" if node.is_missing else _text(node).partition("\n")[0][:120]
        if node.type == "generic_type":
            node = node.child_by_field_name("type")
            continue
        named = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
        node = named or next(filter(_holds_name, node.named_children), None)
    return ""


def _holds_name(node: Node) -> bool:
    return node.type in _NAME_HOLDERS or node.type.endswith((*_NAME_LEAVES, "_declarator"))


def _declares_type(node: Node) -> bool:
    declared = node.child_by_field_name("type")
    return declared is not None and declared.type in _NEEDS_BODY


def _is_extension(node: Node) -> bool:
    keyword = node.child_by_field_name("declaration_kind")
    return keyword is not None and keyword.type == "extension"


def _is_long(node: Node) -> bool:
    return node.end_point[0] - node.start_point[0] > LONG_LINES


def _text(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")
