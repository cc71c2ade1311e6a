"""Calls `mcp-server-time`, which others wrote, in an environment of its own."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.openai_server import OpenAIServer
from tests.support.program import run_codemate
from tests.support.repos import write_files

SCRIPTS = Path(sys.prefix, "mcp-time", "Scripts" if os.name == "nt" else "bin")
PROGRAM = os.environ.get("MCP_SERVER_TIME") or shutil.which("mcp-server-time", path=SCRIPTS)


@pytest.mark.skipif(not PROGRAM, reason="`make test` installs mcp-server-time")
def test_the_program_calls_a_tool_on_a_third_party_server(repo):
    write_files(repo, {".mcp.json": json.dumps({"mcpServers": {"time": {"command": PROGRAM}}})})
    zones = {"source_timezone": "Asia/Shanghai", "time": "09:30", "target_timezone": "Asia/Tokyo"}
    with OpenAIServer(("mcp__time__convert_time", zones), "Half past ten.") as model:
        env = model.env | {"CODEMATE_MCP_WAIT": "60"}
        result = run_codemate(repo, "--trust", "--mode", "yolo", "-p", "And in Tokyo?", env=env)
    assert result.returncode == 0, result.stderr
    assert "Half past ten." in result.stdout
    assert "T10:30:00+09:00" in model.sent()
