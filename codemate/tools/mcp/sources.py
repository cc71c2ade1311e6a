"""Reads the files in which codemate and other tools declare MCP servers.

Entries come back unchecked, but with each tool's own units and variables turned into codemate's.
"""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from codemate.errors import CodemateError
from codemate.workspace.assistants import user_folder
from codemate.workspace.loaders import load_json
from codemate.workspace.project import Project
from codemate.workspace.text import read_text
from codemate.workspace.tomlfile import read_toml

_TABLES = ("mcpservers", "mcp_servers", "servers", "mcp")
_MOST_WITH_COMMENTS = 200_000  # Characters. The parser that takes comments is slow.
_PLAIN_WINDOWS_PATH = re.compile(r'^(?![ \t]*(?://|/?\*)).*?"[A-Za-z]:\\[^\\]', re.MULTILINE)


def read_servers(path: Path) -> dict[str, object]:
    """The file's entries by name."""
    content = read_toml(path) if path.suffix == ".toml" else _read_json(path)
    table = _lower_keys(content) if isinstance(content, dict) else {"servers": content}
    key = next((key for key in _TABLES if key in table), None)
    if key is None and not path.name.endswith("mcp.json"):
        return {}  # A file of general settings need not name any server.
    servers = table[key] if key else content
    if not isinstance(servers, dict):
        raise CodemateError(
            f"{path} lists no servers.", 'Write {"mcpServers": {"NAME": {"command": "…"}}}.'
        )
    # Without a table of its own, or under `mcp`, a server may stand beside other settings.
    is_shared = key in (None, "mcp")
    return {
        name: _translated(entry, path, table.get("inputs"))
        for name, entry in servers.items()
        if isinstance(entry, dict) or not is_shared
    }


def own_servers(path: Path, project: Project) -> dict[str, object]:
    """As `read_servers`, with those that Claude Code keeps in its file for this project."""
    servers = read_servers(path)
    if path.name == ".claude.json" and isinstance(content := _read_json(path), dict):
        own = _table(_table(content, "projects"), project.root.as_posix())
        servers |= _table(own, "mcpServers")
    return servers


def other_tools_files(project: Project) -> list[Path]:
    """The user's own files of other tools, where those declare servers for every project."""
    from platformdirs import user_config_path

    home, programs = Path.home(), user_config_path(roaming=True)
    candidates = (
        Path(os.environ.get("CLAUDE_CONFIG_DIR") or home, ".claude.json"),
        programs / "Claude" / "claude_desktop_config.json",
        programs / "Code" / "User" / "mcp.json",
        user_folder("copilot", project) / "mcp-config.json",
        home / ".cursor" / "mcp.json",
        user_folder("codex", project) / "config.toml",
        user_folder("gemini", project) / "settings.json",
        home / ".codeium" / "windsurf" / "mcp_config.json",
        home / ".config" / "opencode" / "opencode.json",
        home / ".config" / "opencode" / "opencode.jsonc",
    )
    return [path for path in candidates if os.path.isfile(path)]


def is_codemate(entry: object) -> bool:
    """Whether the entry starts `codemate mcp`, as one that was written for another tool may."""
    if not isinstance(entry, dict):
        return False
    line = f"{entry.get('command')} {entry.get('args')}"
    return bool(re.search(r"(?<![\w-])codemate(\.exe)?[\s\"'\[\],]+mcp(?![\w-])", line))


def _read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return load_json(text if text.strip() else "{}", str(path))
    except json.JSONDecodeError as error:
        return _read_with_comments(path, text, error)


def _read_with_comments(path: Path, text: str, strict: json.JSONDecodeError) -> Any:
    import json5

    line, fix = strict.lineno, "Fix that line."
    if found := _PLAIN_WINDOWS_PATH.search(text):  # JSON5 would drop its backslashes in silence.
        line, fix = text.count("\n", 0, found.start()) + 1, "Write each backslash twice."
    elif len(text) <= _MOST_WITH_COMMENTS:
        try:
            content, problem, position = json5.parse(text)
        except RecursionError as error:
            raise CodemateError(f"{path} is nested too deeply.", "Flatten it.") from error
        if not problem:
            return content
        line = text.count("\n", 0, position) + 1
    raise CodemateError(f"{path}:{line}: This is not valid JSON.", fix) from strict


def _translated(entry: object, path: Path, inputs: object) -> object:
    if not isinstance(entry, dict):
        return entry
    if path.parent.name == ".gemini":
        return _rewritten(_in_seconds(entry), r"\$(\w+)", r"${\1}")
    if path.stem == "opencode":
        return _rewritten(_in_seconds(entry), r"(?<!\$)\{env:(\w+)\}", r"${\1}")
    if path.suffix == ".toml":
        return _from_codex(entry)
    for declared in inputs if isinstance(inputs, list) else ():
        match declared:
            case {"id": str(name), "default": str(default)}:
                filled = f"${{input:{name}:-{default}}}".replace("\\", r"\\")
                entry = _rewritten(entry, re.escape(f"${{input:{name}}}"), filled)
    return entry


def _in_seconds(entry: dict[str, Any]) -> dict[str, Any]:
    timeout = entry.get("timeout")
    return entry | {"timeout": timeout / 1_000} if isinstance(timeout, int | float) else entry


def _from_codex(entry: dict[str, Any]) -> dict[str, Any]:
    """Codex names variables in keys of their own."""
    headers, env = _table(entry, "http_headers"), _table(entry, "env")
    headers |= {key: f"${{{name}}}" for key, name in _table(entry, "env_http_headers").items()}
    if name := entry.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{name}}}"
    if isinstance(passed := entry.get("env_vars"), list):
        env |= {name: f"${{{name}:-}}" for name in passed if isinstance(name, str)}
    own = ("http_headers", "env_http_headers", "bearer_token_env_var", "env_vars")
    rest = {key: value for key, value in entry.items() if key not in own}
    return rest | {key: table for key, table in (("headers", headers), ("env", env)) if table}


def _table(entry: Mapping[str, Any], key: str) -> dict[str, Any]:
    return dict(entry[key]) if isinstance(entry.get(key), dict) else {}


def _rewritten(value: Any, pattern: str, replacement: str, depth: int = 2) -> Any:
    """`value` with `pattern` replaced in its text, and in that of its lists and tables."""
    if isinstance(value, str):
        return re.sub(pattern, replacement, value)
    if isinstance(value, list) and depth:
        return [_rewritten(item, pattern, replacement, depth - 1) for item in value]
    if isinstance(value, dict) and depth:
        return {
            key: _rewritten(item, pattern, replacement, depth - 1) for key, item in value.items()
        }
    return value


def _lower_keys(table: Mapping[str, object]) -> dict[str, object]:
    return {key.lower(): value for key, value in table.items() if value is not None}
