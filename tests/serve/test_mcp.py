"""The official MCP SDK's client drives `codemate mcp`."""

import json
import os

import pytest
from mcp import Client, StdioServerParameters, types

from tests.support.program import COMMAND, run_codemate
from tests.support.turns import send

TOKEN = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize("handshake", ["auto", "legacy"])
async def test_another_assistant_shares_the_search_and_the_memory(start, repo, handshake):
    await send(start(), "/remember --global Indent with tabs")
    program = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "mcp", "-C", str(repo)], env=dict(os.environ)
    )
    caller = types.Implementation(name="other-assistant", version="1")
    async with Client(program, client_info=caller, mode=handshake) as client:

        async def use(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            return result.content[0].text, result.is_error

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert {name: list(tool.input_schema["properties"]) for name, tool in tools.items()} == {
            "search_code": ["query", "path"],
            "recall": ["query"],
            "remember": ["text", "scope"],
        }
        found = await client.call_tool("search_code", {"query": "how is the cookie signed?"})
        assert found.structured_content["passages"][0]["path"] == "shop/sessions.py"
        assert "hmac.new" in found.content[0].text
        narrowed, _ = await use("search_code", query="shop", path=str(repo / "README.md"))
        assert "README.md" in narrowed
        assert "cart.py" not in narrowed
        assert "Indent with tabs" in (await use("recall", query="indent"))[0]

        for _ in range(2):
            assert not (await use("remember", text="The database is shop_dev", scope="project"))[1]
        for refused in ({"text": f"Use {TOKEN}"}, {"text": " "}, {"text": "x", "scope": "all"}):
            assert (await use("remember", **refused))[1]
        for refused in ({"query": ""}, {"query": "x", "path": ".."}):
            assert (await use("search_code", **refused))[1]

    stored = json.loads(run_codemate(repo, "memory", "list", "--json").stdout)
    (arrived,) = [memory for memory in stored if "tabs" not in memory["text"]]
    assert arrived["text"] == "The database is shop_dev"
    assert "mcp:other-assistant" in json.dumps(arrived)
