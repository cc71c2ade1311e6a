"""The smallest SmolLM2, for real, in the worker process."""

import asyncio
import os
import subprocess
import sys
from contextlib import aclosing
from types import SimpleNamespace

import psutil
import pytest

from codemate.errors import CodemateError
from codemate.models.chat import Loading, RefusedRequestError, TextDelta
from codemate.models.local import worker
from codemate.models.local.generation import Generator, is_looping
from codemate.models.local.model import BuiltinModel
from codemate.models.messages import Message
from tests.support.providers.asking import Streamed, ask

SMALLEST = "builtin/HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = [Message("user", "What is the capital of France?")]
STORY = [Message("user", "Tell a long story about a dragon.")]

needs_extra = pytest.mark.skipif(not worker.has_local_extra(), reason="needs the `local` extra")


@pytest.fixture
async def model():
    yield (opened := BuiltinModel(SMALLEST))
    await opened.close()


@needs_extra
async def test_it_streams_stops_refuses_and_survives_its_process(model, tmp_path, monkeypatch):
    """One test, because each start of the process takes seconds."""
    for name in ("torch", "json", "sitecustomize"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported from the repository')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ".", prepend=os.pathsep)
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-the-worker")

    streamed = await ask(model, CAPITAL, max_tokens=12)
    assert isinstance(streamed[0], Loading)
    assert "Paris" in streamed.shown() == streamed.reply.message.text
    assert streamed.reply.usage.output_tokens > 1
    info = await model.describe()
    assert (info.small, info.takes_tools) == (True, False)
    process = psutil.Process(model.worker.pid)
    assert "OPENAI_API_KEY" not in process.environ()

    follow_up = [*CAPITAL, streamed.reply.message, Message("user", "And of Italy?")]
    cached = (await ask(model, follow_up, max_tokens=8)).reply
    assert (
        cached.usage.input_tokens > cached.usage.cached_tokens > streamed.reply.usage.input_tokens
    )
    await ask(model, [Message("system", "Another start."), *STORY], max_tokens=1)
    afresh = (await ask(model, follow_up, max_tokens=8)).reply
    assert afresh.usage.cached_tokens < 5
    assert afresh.message.text == cached.message.text

    async with aclosing(model.stream(STORY, max_tokens=8_000)) as events:
        await anext(event async for event in events if isinstance(event, TextDelta))
    assert (await ask(model, STORY, max_tokens=3)).reply.cut_off
    assert model.worker.pid == process.pid

    with pytest.raises(RefusedRequestError) as raised:
        await ask(model, [Message("user", "word " * 9_000)])
    assert raised.value.window == 8_192

    streamed = Streamed()
    async for event in model.stream(STORY, max_tokens=8):
        if isinstance(event, TextDelta) and not streamed.retries and not streamed.shown():
            process.kill()
        streamed.append(event)
    assert "process stopped" in streamed.retries[0].reason
    assert streamed.shown() == streamed.reply.message.text

    restarted = psutil.Process(model.worker.pid)
    await model.close()
    assert not restarted.is_running()


@needs_extra
async def test_the_worker_ends_when_codemate_is_killed():
    script = (
        "import sys; from codemate.models.local.worker import ModelWorker\n"
        f"worker = ModelWorker('chat', {SMALLEST.partition('/')[2]!r})\n"
        "worker.submit({}, lambda report: print(worker.pid, flush=True) if worker.pid else None)\n"
        "sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as program:
        child = psutil.Process(int(program.stdout.readline()))
        program.kill()
    async with asyncio.timeout(60):
        while is_alive(child):
            await asyncio.sleep(0.05)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@needs_extra
async def test_a_missing_folder_is_named(tmp_path):
    model = BuiltinModel(f"builtin/{tmp_path / 'gone'}")
    with pytest.raises(CodemateError, match=r"no folder .*gone"):
        await ask(model, CAPITAL)
    await model.close()


async def test_without_the_extra_the_command_that_adds_it_is_given(model, monkeypatch):
    monkeypatch.setattr(worker, "find_spec", lambda name: name == "pip")
    with pytest.raises(CodemateError, match=r"install .*sentence-transformers"):
        await ask(model, CAPITAL)
    assert model.worker.pid is None


def test_a_folder_of_the_repository_cannot_stand_in_for_a_hub_id(tmp_path, monkeypatch):
    (tmp_path / "owner" / "model").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert worker.model_source("owner/model") == "owner/model"
    assert worker.model_source("./owner/model") == str(tmp_path / "owner" / "model")


def test_a_loop_is_noticed_but_a_short_run_is_not():
    assert is_looping([*range(50), *[*range(100, 125)] * 3])
    assert not is_looping([*range(50), *[*range(100, 125)] * 2])
    assert not is_looping([*range(50), *[7] * 30])


def test_a_path_in_the_instructions_is_no_switch_for_the_template():
    def render(messages, **_):  # As SmolLM3's does.
        return messages[0]["content"].replace("/think", "")

    tokenizer = SimpleNamespace(apply_chat_template=render, encode=lambda text, **_: [text])
    rules = [{"role": "system", "content": "See src/thinking/parse.py"}]
    encoded = Generator._encode(SimpleNamespace(_tokenizer=tokenizer), rules, None)
    assert encoded == ["See src/thinking/parse.py"]
