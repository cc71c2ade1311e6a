"""Serves codemate to other programs, over MCP and ACP."""
