"""A small MCP server on standard input and output. Its argument chooses how it misbehaves."""

import json
import os
import sys
import time

QUIRK = sys.argv[1] if len(sys.argv) > 1 else ""
TOOLS = ["echo", "fail", "die", "hang", "grow", "environment", "odd.name"]


def reply(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    if name == "die":
        sys.exit("out of cheese")
    if name == "grow":
        TOOLS.append("grown")
        reply(method="notifications/tools/list_changed")
    text = json.dumps({**os.environ, "pid": os.getpid()}) if name == "environment" else ""
    text = text or f"{name}: {arguments.get('text', '')}"
    return {"content": [{"type": "text", "text": text}], "isError": name == "fail"}


def page(cursor):
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    names, rest = (TOOLS[2:], {}) if cursor else (TOOLS[:2], {"nextCursor": "more"})
    return {"tools": [{"name": name, "inputSchema": schema} for name in names], **rest}


def serve():
    for line in sys.stdin:
        request = json.loads(line)
        method, params = request.get("method"), request.get("params") or {}
        if QUIRK == "noisy":
            print("Server listening \x1b[31m", flush=True)
            print("log line\n" * 50_000, file=sys.stderr)
        if QUIRK == "silent" or "id" not in request or params.get("name") == "hang":
            continue
        if method == "initialize":
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "fake", "version": "1"},
            }
        elif method == "tools/list":
            result = page(params.get("cursor"))
        else:
            result = call(params["name"], params.get("arguments") or {})
        reply(id=request["id"], result=result)


if __name__ == "__main__":
    if QUIRK == "crash":
        sys.exit("no licence found")
    while QUIRK == "flood":
        print("y\n" * 1_000, flush=True)
        time.sleep(0.01)
    serve()
