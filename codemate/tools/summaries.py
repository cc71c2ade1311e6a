"""Says in one line what a tool call does."""

import json
from typing import Any

from codemate.models.messages import ToolCall
from codemate.workspace.text import printable

_WIDTH = 160


def summarise(call: ToolCall) -> str:
    """One line that says what a call does, such as `Read app.py:1-40`."""
    try:
        arguments = json.loads(call.arguments.strip() or "{}", strict=False)
    except (ValueError, RecursionError):
        arguments = None
    if isinstance(arguments, dict):
        given = {name: value for name, value in arguments.items() if value not in (None, "")}
        text = _describe(call.name, given)
    else:
        text = f"{call.name} {call.arguments[:_WIDTH]}"
    line = " ".join(printable(text.strip().replace("\n", " ⏎ ")).split())
    return line if len(line) <= _WIDTH else f"{line[: _WIDTH - 1]}…"


def _describe(name: str, arguments: dict[str, Any]) -> str:
    where = f" in {arguments['path']}" if "path" in arguments else ""
    match name, arguments:
        case "read_file", {"path": path}:
            lines = f":{arguments.get('start_line', 1)}-{arguments.get('end_line', '')}"
            return f"Read {path}{'' if lines == ':1-' else lines}"
        case "edit_file", {"path": path}:
            return f"Edit {path}"
        case "write_file", {"path": path}:
            return f"Write {path}"
        case "search_code", {"query": query}:
            return f'Search "{query}"{where}'
        case "grep", {"pattern": pattern}:
            return f'Grep "{pattern}"{where}'
        case "list_files", _:
            return f"List {arguments.get('pattern', 'files')}"
        case "run_shell", {"command": command}:
            return f"{'Start' if arguments.get('background') is True else 'Run'} {command}"
        case "read_output", {"id": number}:
            return f"Read the output of command {number}"
        case "stop_command", {"id": number}:
            return f"Stop command {number}"
        case "remember", {"text": text}:
            return f"Remember: {text}"
    shown = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items())
    return f"{name} {', '.join(shown)}"
