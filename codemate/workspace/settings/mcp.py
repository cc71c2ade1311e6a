"""The `[mcp]` settings."""

from dataclasses import dataclass
from typing import Any

from codemate.workspace.settings.declare import setting


@dataclass(frozen=True)
class McpSettings:
    servers: dict[str, Any] = setting({}, "MCP servers by name, each with a `command` or a `url`.")
    wait: float = setting(5.0, "Seconds after launch that a turn may wait for MCP servers.")
    timeout: float = setting(60.0, "Seconds that an MCP server has to start or answer.", minimum=1)
