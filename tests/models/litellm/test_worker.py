"""litellm in a process of its own, as the program runs it."""

import os
import subprocess
import sys
from functools import partial

import pytest

import codemate
from codemate.errors import CodemateError
from codemate.models.chat import TextDelta
from codemate.models.litellm import runtime, worker
from codemate.models.providers.endpoint import Endpoint
from codemate.models.providers.keys import ApiKey, store_key
from codemate.settings.schema import Settings
from tests.support.lingering import workers
from tests.support.openai_server import OpenAIServer
from tests.support.program import run_codemate
from tests.support.providers.asking import QUESTION, Streamed, model_at

__all__ = ["workers"]


@pytest.mark.skipif(sys.platform == "win32", reason="No worker lingers there")
def test_a_second_run_finds_the_worker_which_holds_nothing_of_the_first(workers, repo):
    with OpenAIServer("One.", "Two.") as server:
        # This returns only once nothing holds the run's pipes.
        assert run_codemate(repo, "-p", "hello", env=server.env).stdout == "One.\n"
        (lingering,) = workers()
        elsewhere = server.env | {"PWD": str(repo / "shop"), "TMUX_PANE": "%9"}
        command = [sys.executable, "-X", "importtime", "-m", "codemate", "-p", "again"]
        second = subprocess.run(
            command, cwd=repo / "shop", env=os.environ | elsewhere, input=b"", capture_output=True
        )
    assert second.stdout == b"Two.\n"
    assert (b" asyncio\n" in second.stderr, b" httpx\n" in second.stderr) == (True, False)
    assert workers() == [lingering]
    assert (lingering.cwd(), os.getsid(lingering.pid)) == ("/", lingering.pid)


@pytest.mark.real_worker
async def test_a_reply_is_asked_for_again_when_the_worker_dies_in_it(workers, monkeypatch):
    monkeypatch.setattr(worker, "_reached", None)
    before, events = dict(os.environ), Streamed()
    with OpenAIServer("word " * 5_000, "Whole.", delay=0.01) as server:
        async for event in model_at(server, "openai/own").stream(QUESTION):
            if not events:
                for process in workers():
                    process.kill()
            events.append(event)
    assert events[0] == TextDelta("word ")
    assert ["ended unexpectedly" in retry.reason for retry in events.retries] == [True]
    assert events.shown() == "Whole."
    assert dict(os.environ) == before


def identity():
    variables = worker._variables()
    return variables, list(worker._versions(variables))


@pytest.mark.parametrize(
    "name", ["OPENAI_API_KEY", "CODEMATE_API_KEY", "AWS_PROFILE", "https_proxy", "ANYTHING_ELSE"]
)
def test_any_variable_calls_for_another_worker(monkeypatch, name):
    before = identity()
    monkeypatch.setenv(name, "other")
    assert identity() != before


@pytest.mark.parametrize("changed", ["company.pem", "source/models/chat.py", "packages/new.py"])
def test_so_does_a_certificate_an_edit_of_the_source_or_an_install(tmp_path, monkeypatch, changed):
    for name in ("company.pem", "source/models/chat.py", "packages/litellm/__init__.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    os.utime(tmp_path / "packages", (0, 0))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "company.pem")
    monkeypatch.setattr(codemate, "__path__", [str(tmp_path / "source")])
    monkeypatch.syspath_prepend(tmp_path / "packages")
    before = identity()
    assert before == identity()
    assert before[0]["NODE_EXTRA_CA_CERTS"] == os.path.abspath("company.pem")
    (tmp_path / changed).write_text("new")
    assert identity() != before


def test_so_does_a_pasted_key():
    before = identity()
    store_key("openai", "a-key-of-ours")
    assert identity() != before


async def refuse(*_):
    raise CodemateError("No.")


@pytest.mark.parametrize(
    ("endpoint", "retires"),
    [
        (Endpoint("bedrock/claude"), True),
        (Endpoint("vertex_ai/gemini"), True),
        (Endpoint("azure/own", "https://own.example"), True),
        (Endpoint("anthropic/claude", key=ApiKey("a-key-of-ours")), False),
        (Endpoint("openai/own", "http://localhost/v1"), False),
    ],
)
async def test_a_worker_that_looks_for_credentials_itself_serves_no_other_run(endpoint, retires):
    retired = []
    with pytest.raises(CodemateError):
        await runtime.run_job((refuse, endpoint), print, partial(retired.append, True))
    assert bool(retired) == retires


@pytest.mark.parametrize(
    ("model", "key", "starts"),
    [("openai/own", "", True), ("", "key", True), ("", "", False), ("builtin", "key", False)],
)
def test_it_starts_early_only_for_a_model_that_needs_it(monkeypatch, model, key, starts):
    started = []
    monkeypatch.setattr(worker, "start", started.append)
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    worker.start_early(Settings(model=model))
    assert bool(started) == starts


@pytest.mark.skipif(sys.platform == "win32", reason="Uses POSIX commands")
def test_a_models_command_gets_the_users_variables_and_none_of_litellms(repo, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("LITELLM_", "TIKTOKEN_"))]:
        monkeypatch.delenv(name)
    names = ("run_shell", {"command": "env | cut -d= -f1"})
    with OpenAIServer(names, "Done.") as server:
        run = run_codemate(repo, "--mode", "yolo", "-p", "go", env=server.env | {"USERS_OWN": "1"})
    assert run.returncode == 0, run.stderr
    seen = set(server.requests[-1]["messages"][-1]["content"].split())
    assert "USERS_OWN" in seen
    assert [name for name in seen if name.startswith(("LITELLM_", "TIKTOKEN_"))] == []
    assert "OPENAI_API_KEY" not in seen
