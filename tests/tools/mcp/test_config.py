from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codemate import CodemateError
from codemate.tools.mcp.config import parse_server, written_secrets
from codemate.tools.mcp.sources import read_servers
from codemate.workspace.secrets import redact
from tests.support.repos import write_files

ROOT = Path("/no/such/project")


def test_variables_and_defaults_are_filled_in(monkeypatch):
    monkeypatch.setenv("DB_KEY", "hunter2")
    entry = {"Command": "db serve", "args": ["${PORT_UNSET:-80}", 1], "env": {"KEY": "${DB_KEY}"}}
    config = parse_server(entry, ROOT, 60)
    assert (config.command, config.env) == (("db", "serve", "80", "1"), {"KEY": "hunter2"})
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize(
    ("field", "written", "shown"),
    [
        ("url", "https://a.test/s/NjQ5YTAwZDItZmE0Mi00/sse", "https://a.test/s/[redacted]/sse"),
        (
            "url",
            "https://a.test/mcp?v=2&apiKey=wintergreen",
            "https://a.test/mcp?v=2&apiKey=[redacted]",
        ),
        ("url", "https://a.test/customer-support-tickets/mcp", None),
        (
            "command",
            "x --api-key marzipan-a --root workspace",
            "x --api-key [redacted] --root workspace",
        ),
        ("command", "x --token=liquorice-b workspace", "x --token=[redacted] workspace"),
        (
            "command",
            "x -H 'Authorization: Bearer nougat-cc'",
            "x -H 'Authorization: Bearer [redacted]'",
        ),
        ("command", "x https://a.test/7f3c0e9ab1d24c5f8e6a", "x https://a.test/[redacted]"),
        ("command", "x --no-secrets --read-only", None),
    ],
)
def test_a_secret_in_an_address_or_an_argument_is_hidden_from_then_on(field, written, shown):
    assert redact(written) == written
    parse_server({field: written}, ROOT, 60)
    assert redact(written) == (shown or written)


def test_a_key_in_an_address_counts_as_written_in_the_entry():
    assert written_secrets({"url": "https://a.test/mcp?api_key=peppermint"}) == ["api_key"]
    assert written_secrets({"url": "https://a.test/mcp?api_key=${THE_KEY}"}) == []


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({}, "neither a command nor a url"),
        ({"command": "x", "args": "--flag"}, "`args` cannot be used. Make it a list"),
        ({"command": "x", "env": {"A": "${SURELY_UNSET}"}}, "needs SURELY_UNSET"),
        ({"url": "localhost/mcp"}, "not a web address"),
        ({"command": "x", "timeout": "soon"}, "number of seconds"),
        ({"url": "http://a", "headers": {"Key": "密钥"}}, "Key is not one line of ASCII"),
        ({"url": "http://a", "headers": {"Key": "${input:api-key}"}}, "needs API_KEY"),
        ({"url": "http://a", "oauth": {"callbackPort": "any"}}, "`oauth` cannot be used"),
        ({"command": "x", "envFile": "gone.env"}, "Could not read"),
    ],
)
def test_a_wrong_entry_names_the_cause(entry, expected):
    with pytest.raises(CodemateError, match=expected):
        parse_server(entry, ROOT, 60)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("key", ["mcpServers", "servers", "MCPSERVERS"])
def test_the_file_loads_however_it_was_saved(tmp_path, encoding, key):
    (tmp_path / "m").write_bytes(f'{{"{key}":\r\n{{"db": {{"command": "x"}}}}}}'.encode(encoding))
    assert read_servers(tmp_path / "m") == {"db": {"command": "x"}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{ // ours\n"mcpServers": {\n  "a": oops\n}}', "mcp.json:3: This is not valid JSON"),
        ('{"a": {\n"command": "C:\\Users\\me"}}', "mcp.json:2: .* each backslash twice"),
        ("[" * 600, "nested|not valid JSON"),
        ("// \n" + "[" * 600, "nested"),
        ("[]", "lists no servers"),
    ],
    ids=["word", "backslash", "deep", "deep with comments", "list"],
)
def test_a_broken_file_is_named_with_its_line(tmp_path, text, expected):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(CodemateError, match=expected):
        read_servers(tmp_path / "mcp.json")


OTHER_TOOLS = {
    ".vscode/mcp.json": """{
        "inputs": [{"id": "region", "default": "eu"}, {"id": "db-key", "password": true}],
        "servers": {
            "local": {"command": "db", "args": ["${input:region}"],
                      "envFile": "${workspaceFolder}/k"},
            "remote": {"type": "http", "url": "https://db.test/mcp", "timeout": 30,
                       "headers": {"Authorization": "Bearer ${input:db-key}"}}, // the hosted one
        }}""",
    ".gemini/settings.json": """{"mcp": {"allowed": ["local"]}, "mcpServers": {
        "local": {"command": "db", "args": ["eu"], "env": {"KEY": "$DB_KEY"}},
        "remote": {"httpUrl": "https://db.test/mcp", "timeout": 30000,
                   "headers": {"Authorization": "Bearer ${DB_KEY}"}}}}""",
    "opencode.json": """{"$schema": "x", "mcp": {
        "local": {"type": "local", "command": ["db", "eu"], "environment": {"KEY": "{env:DB_KEY}"}},
        "remote": {"type": "remote", "url": "https://db.test/mcp", "timeout": 30000,
                   "headers": {"Authorization": "Bearer {env:DB_KEY}"}}}}""",
    ".codex/config.toml": """
        [mcp_servers]
        local = {command = "db", args = ["eu"], env = {KEY = "hunter2"}, tools = {a = {}}}
        [mcp_servers.remote]
        url = "https://db.test/mcp"
        bearer_token_env_var = "DB_KEY"
        tool_timeout_sec = 30""",
    "windsurf/mcp_config.json": """{"mcpServers": {
        "local": {"command": "db eu", "env": {"KEY": "${env:DB_KEY}"}, "tools": ["*"]},
        "remote": {"serverUrl": "https://db.test/mcp", "timeout": 30,
                   "headers": {"Authorization": "Bearer ${env:DB_KEY}"}}}}""",
}


@pytest.mark.parametrize("file", OTHER_TOOLS)
def test_each_tools_file_means_the_same_servers(tmp_path, monkeypatch, file):
    monkeypatch.setenv("DB_KEY", "hunter2")
    write_files(tmp_path, {file: OTHER_TOOLS[file], "k": "export KEY='hunter2'\r\n"})
    local, remote = (
        parse_server(one, tmp_path, 60) for one in read_servers(tmp_path / file).values()
    )
    assert (local.command, local.env, local.offers("any")) == (
        ("db", "eu"),
        {"KEY": "hunter2"},
        True,
    )
    assert (remote.url, remote.timeout) == ("https://db.test/mcp", 30)
    assert (remote.headers, remote.oauth) == ({"Authorization": "Bearer hunter2"}, None)


@pytest.mark.parametrize(
    "written",
    [
        {"oauth": {"client_id": "me", "scopes": ["a", "b"]}},
        {"oauth": {"clientId": "me", "scope": "a b"}},
        {"auth": {"CLIENT_ID": "me", "scopes": ["a", "b"]}},
    ],
)
def test_a_registered_client_is_read_in_each_spelling(written):
    oauth = parse_server({"url": "https://db.test", **written}, ROOT, 60).oauth
    assert (oauth.client_id, oauth.scopes) == ("me", ["a", "b"])


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(st.sampled_from(list("ab '\"${}:-\\\0~"))),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)
KEYS = st.sampled_from(["command", "args", "env", "url", "headers", "cwd", "timeout", "oauth"])


@settings(derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES))
def test_any_entry_is_usable_or_refused_with_a_fix(entry):
    try:
        config = parse_server(entry, ROOT, 60)
    except CodemateError as error:
        assert error.mend
    else:
        assert config.url or all(isinstance(word, str) for word in config.command)
