"""The `[mcp]` settings."""

from dataclasses import dataclass
from typing import Any

from codemate.workspace.settings.declare import setting


@dataclass(frozen=True)
class McpSettings:
    servers: dict[str, Any] = setting({}, "MCP servers by name, each with a `command` or a `url`.")
