"""Installs the other harnesses, and says how each one is started and names its tools."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.interface.rig import Place
from tests.support.openai_server import OpenAIServer
from tests.support.terminal import installed_command

OPENCODE, PI = "1.18.33", "0.73.1"

MESSAGE = "Make capfirst in the text utilities return an empty string for None."
PATTERN, OLD, NEW = "def capfirst", "def capfirst(x):", 'def capfirst(x=""):'
COMMAND = "git diff --shortstat"
FILE = "django/utils/text.py"

Call = tuple[str, dict[str, object]]


@dataclass(frozen=True)
class Harness:
    """A program that takes `MESSAGE` as its last argument, and the calls that do the task in it."""

    name: str
    command: list[str]
    variables: dict[str, str]
    calls: list[Call]


def install_peers(folder: Path) -> None:
    plugin = {folder / "home/.config/opencode": [f"@opencode-ai/plugin@{OPENCODE}"]}  # Or it does.
    peers = {folder: [f"opencode-ai@{OPENCODE}", f"@mariozechner/pi-coding-agent@{PI}"]}
    for prefix, packages in (peers | plugin).items():
        if not (prefix / "package-lock.json").exists():
            subprocess.run(["npm", "install", "--prefix", prefix, *packages], check=True)


def codemate_calls(file: Path) -> list[Call]:
    return [
        ("grep", {"pattern": PATTERN}),
        ("read_file", {"path": str(file)}),
        ("edit_file", {"path": str(file), "old_text": OLD, "new_text": NEW}),
        ("run_shell", {"command": COMMAND}),
    ]


def codemate(place: Place, server: OpenAIServer, file: Path) -> list[Harness]:
    """In `yolo`, as neither peer asks or confines a command. Undo stays on."""
    command = [*installed_command(), "--trust", "--mode", "yolo", "-p"]
    return [
        Harness(f"codemate, {name}", command, place.variables(server) | own, codemate_calls(file))
        for name, own in {
            "again": {},
            "no edit checks": {"CODEMATE_LSP_ENABLED": "false"},
            "no worker": {"CODEMATE_LINGER_SECONDS": "0"},
        }.items()
    ]


def opencode(folder: Path, server: OpenAIServer, file: Path) -> Harness:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": server.url, "apiKey": "test"},
        "models": {"scripted": {}},
    }
    config = {"model": "loopback/scripted", "provider": {"loopback": provider}}
    offline = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "SHARE")
    return Harness(
        f"opencode {OPENCODE}",
        [str(folder / "node_modules/.bin/opencode"), "run"],
        {"HOME": str(folder / "home"), "OPENCODE_CONFIG_CONTENT": json.dumps(config)}
        | {f"OPENCODE_DISABLE_{name}": "true" for name in offline},
        [
            ("grep", {"pattern": PATTERN}),
            ("read", {"filePath": str(file)}),
            ("edit", {"filePath": str(file), "oldString": OLD, "newString": NEW}),
            ("bash", {"command": COMMAND, "description": "Count the changes"}),
        ],
    )


def pi(folder: Path, server: OpenAIServer, file: Path) -> Harness:
    provider = {"baseUrl": server.url, "api": "openai-completions", "apiKey": "test"}
    models = folder / "home/.pi/agent/models.json"
    models.parent.mkdir(parents=True, exist_ok=True)
    models.write_text(
        json.dumps({"providers": {"loopback": provider | {"models": [{"id": "scripted"}]}}})
    )
    options = ["--model", "loopback/scripted", "--tools", "read,bash,edit,write,grep", "-p"]
    return Harness(
        f"pi {PI}",
        [str(folder / "node_modules/.bin/pi"), *options],
        {"HOME": str(folder / "home"), "PI_OFFLINE": "1"},
        [
            ("grep", {"pattern": PATTERN}),
            ("read", {"path": str(file)}),
            ("edit", {"path": str(file), "edits": [{"oldText": OLD, "newText": NEW}]}),
            ("bash", {"command": COMMAND}),
        ],
    )
