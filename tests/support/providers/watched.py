"""Runs a command whose Python processes record every address that they reach for."""

import json
import os

from tests.support.program import run_codemate

_HOOK = """
import json, os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments if "get" in event else arguments[1]
        if not isinstance(address, tuple):
            return
        host = address[0].decode() if isinstance(address[0], bytes) else address[0]
        place = f"{host}:{address[1] if address[1:] else ''}"
        with open(os.environ["WATCH_RECORD"], "a") as record:
            print(place, file=record)
        if place not in json.loads(os.environ["WATCH_ALLOWED"]):
            raise OSError(f"{place} is not a server of this test")

sys.addaudithook(watch)
"""


def run_watched(folder, scratch, *arguments, allowed=(), env=None):
    """The result, and the set of `host:port`. Anything not `allowed` is refused unsent."""
    scratch.mkdir(exist_ok=True)
    (scratch / "sitecustomize.py").write_text(_HOOK)
    (record := scratch / "record").write_text("")
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(scratch), os.environ.get("PYTHONPATH")])),
        "WATCH_RECORD": str(record),
        "WATCH_ALLOWED": json.dumps(list(allowed)),
    }
    result = run_codemate(folder, *arguments, env=variables | (env or {}))
    return result, set(record.read_text().split())
