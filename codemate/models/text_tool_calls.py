"""Recovers tool calls that a model printed as text instead of making them."""

import ast
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from codemate.models.messages import ToolCall, ToolSpec
from codemate.workspace.loaders import load_json

_Found = list[tuple[str, str]]  # Names, each with its arguments as JSON text.

_LONGEST_LEAD_IN = 300
_TAG = re.compile(
    r"<tool_call>|<tools>(?!.*<tool_call>)|<function_calls?>|<function=|<invoke name="
    r"|\[TOOL_CALLS\]|<\|python_tag\|>",
    re.DOTALL,
)
_WRAPPERS = re.compile(r"</?(?:tool_call|tools|function_calls?)>|\[TOOL_CALLS\]|<\|\w+\|>")
_XML_CALL = re.compile(
    r'<(?:function=|invoke name=")([\w.-]+)"?>(.*?)(?:(</(?:function|invoke)>)|\Z)', re.DOTALL
)
_XML_PARAMETER = re.compile(
    r'<parameter(?:=| name=")([\w-]+)"?>\n?(.*?)\n?(?:</parameter>|\Z)', re.DOTALL
)
_EXAMPLE = re.compile(r"example|e\.g\.|looks? like|\bformat\b|例|```", re.IGNORECASE)
_BETWEEN_CALLS = re.compile(rf"\A(?:[\s,;]|{_WRAPPERS.pattern})+")
_FENCE = re.compile(r"^```(?:json|tool_call|tool_code|tool)?[ \t]*$", re.MULTILINE)


def text_tool_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[ToolCall, ...]:
    """The calls of offered tools that `text` ends with. A call that it only explains is not one.

    A tagged call that is broken is returned broken, so that the model is told what is wrong.
    """
    offered = {tool.name: tool for tool in tools}
    text = text.strip()
    found = _untagged(text) or _from_first_tag(text, offered)
    return _with_ids(found) if all(name in offered for name, _ in found) else ()


def tagged_tool_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[ToolCall, ...]:
    """The calls of a model that makes them with tags. One of an unknown tool is a call too."""
    return _with_ids(_from_first_tag(text, {tool.name: tool for tool in tools}))


def _from_first_tag(text: str, offered: Mapping[str, ToolSpec]) -> _Found:
    tag = next((tag for tag in _TAG.finditer(text) if not _is_quoted(text[: tag.start()])), None)
    return _tagged(text[tag.start() :], offered) if tag else []


def _with_ids(found: _Found) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(f"call_{os.urandom(6).hex()}", *call) for call in found)


def _is_quoted(before: str) -> bool:
    return before.count("```") % 2 == 1 or before.rpartition("\n")[2].count("`") % 2 == 1


def _tagged(text: str, offered: Mapping[str, ToolSpec]) -> _Found:
    if whole := _json_calls(text):  # First, because an argument may itself hold a tag.
        return whole
    if calls := _XML_CALL.findall(text):
        return [
            (name, _xml_arguments(body, offered.get(name)) if closed else body.strip() or "{")
            for name, body, closed in calls
        ]
    found: _Found = []
    for part in re.split(r"<tool_call>|<tools>|\[TOOL_CALLS\]", text):
        body = _WRAPPERS.sub("", re.split("</tool_call>|</tools>", part)[0]).strip()
        if named := re.fullmatch(r"([\w-]+)(?:\[ARGS\])?(\{.*)", body, re.DOTALL):
            found.append((named[1], named[2]))
        elif whole := _json_calls(body) or _python_calls(body):
            found += whole
        elif broken := re.search(r'"name"\s*:\s*"([\w-]+)"', body):
            arguments = re.search(r'"(?:arguments|parameters)"\s*:\s*(.*)', body, re.DOTALL)
            found.append((broken[1], arguments[1] if arguments else "{"))
    return found


def _untagged(text: str) -> _Found:
    bare = _FENCE.sub("", text).strip()
    start = re.search(r"\[?\s*\{", bare[:_LONGEST_LEAD_IN])
    if start and not _EXAMPLE.search(bare[: start.start()]):
        rest = bare[start.start() :]
        return _json_calls(rest) or _python_calls(bare) or _python_calls(rest)
    return _python_calls(bare)


def _json_calls(text: str) -> _Found:
    """Nothing, unless all of `text` is calls."""
    values: list[Any] = []
    decoder = json.JSONDecoder(strict=False)  # Models put real line breaks in strings.
    while text := _BETWEEN_CALLS.sub("", text):
        try:
            value, end = decoder.raw_decode(text)
        except (ValueError, RecursionError):
            return []
        value = value.get("tool_calls", value) if isinstance(value, dict) else value
        values += value if isinstance(value, list) else [value]
        text = text[end:]
    calls = [call for value in values if (call := _json_call(value))]
    return calls if len(calls) == len(values) else []


def _json_call(value: object) -> tuple[str, str] | None:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or "description" in value:  # That is a tool's definition.
        return None
    name = value.get("name") or value.get("tool") or value.get("function")
    keys = [key for key in ("arguments", "parameters", "args", "input") if key in value]
    if not isinstance(name, str) or not keys:
        return None
    arguments = value[keys[0]]
    return name, arguments if isinstance(arguments, str) else _dump(arguments)


def _python_calls(text: str) -> _Found:
    """`read_file(path="a.py")`, a list of such calls, or JSON in Python's quotes."""
    if not re.match(r"\[?\w+\(|\{'", text):
        return []
    try:
        if text.startswith("{"):  # Templates print the tools so, and models follow suit.
            return [*filter(None, [_json_call(ast.literal_eval(text))])]
        tree = ast.parse(text, mode="eval").body
        found = []
        for call in tree.elts if isinstance(tree, ast.List) else [tree]:
            if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
                return []
            arguments = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
            found.append((call.func.id, _dump(arguments)))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []
    return found


def _xml_arguments(body: str, tool: ToolSpec | None) -> str:
    if body.lstrip().startswith("{"):
        return body.strip()
    schemas = tool.parameters.get("properties", {}) if tool else {}
    values = _XML_PARAMETER.findall(body)
    return _dump({name: _typed(value, schemas.get(name, {})) for name, value in values})


def _typed(value: str, schema: object) -> object:
    """These formats quote nothing, so only the schema can tell the number 1 from the text."""
    if '"string"' in json.dumps(schema) and '"array"' not in json.dumps(schema):
        return value
    try:
        return load_json(value.lower() if value in ("True", "False") else value, "The call")
    except ValueError:
        return value


def _dump(arguments: object) -> str:
    return json.dumps(arguments, ensure_ascii=False)
