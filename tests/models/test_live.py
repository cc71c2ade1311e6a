"""Talks to the model in CODEMATE_MODEL. Run by `make test-live`."""

import base64
import io
import json
import os
from contextlib import aclosing

import pytest
from PIL import Image

from codemate.engine.events import Sources, Text
from codemate.errors import CodemateError
from codemate.models.chat import TextDelta
from codemate.models.messages import ImageData, Message
from codemate.models.providers.registry import qualified
from codemate.models.providers.selection import is_builtin, open_model
from codemate.settings.files import load_settings
from tests.support.providers.asking import TOOLS, ask
from tests.support.turns import Events, User, send

pytestmark = [pytest.mark.live, pytest.mark.timeout(3600)]  # A CPU may take that long.

CAPITAL = [Message("user", "What is the capital of France? Answer in one sentence.")]


@pytest.fixture
def settings(project):
    if os.environ.get("CODEMATE_MODEL", "none") in ("", "none"):
        pytest.fail("Name a model, as in: CODEMATE_MODEL=ollama/qwen3 make test-live")
    return load_settings(project)


@pytest.fixture
async def model(settings):
    yield (opened := open_model(settings.model, settings))
    await opened.close()


async def test_it_streams_an_answer_and_counts_tokens(model):
    streamed = await ask(model, CAPITAL)
    assert "Paris" in streamed.shown() == streamed.reply.message.text
    assert min(streamed.reply.usage.input_tokens, streamed.reply.usage.output_tokens) > 0


async def test_a_limit_cuts_the_reply_off(model):
    story = [Message("user", "Tell a long story about a dragon.")]
    assert (await ask(model, story, max_tokens=16)).reply.cut_off


async def test_it_answers_again_after_a_stream_is_left(model):
    async with aclosing(model.stream([Message("user", "Count to a hundred.")])) as events:
        await anext(event async for event in events if isinstance(event, TextDelta))
    assert "Paris" in (await ask(model, CAPITAL)).shown()


async def test_a_call_and_its_result_go_round(model):
    if not (await model.describe()).takes_tools:
        pytest.skip("the model takes no tools")
    history = [Message("user", "Use read_file on port.txt, then tell me the number in it.")]
    message = (await ask(model, history, TOOLS)).reply.message
    assert "port.txt" in json.loads(message.tool_calls[0].arguments)["path"]
    results = [Message("tool", "7431", tool_call_id=call.id) for call in message.tool_calls]
    assert "7431" in (await ask(model, [*history, message, *results], TOOLS)).shown()


async def test_an_unknown_name_fails_with_a_fix(settings):
    prefix = qualified(settings.model).partition("/")[0]
    if settings.api_base:
        pytest.skip("some servers answer to any name")
    unknown = "builtin/./no-such-model" if is_builtin(prefix) else f"{prefix}/no-such-model"
    model = open_model(unknown, settings)
    with pytest.raises(CodemateError, match="/model"):
        await ask(model, CAPITAL)
    await model.close()


async def test_it_sees_an_image(model):
    if not (await model.describe()).takes_images:
        pytest.skip("the model takes no images")
    Image.new("RGB", (64, 64), "red").save(file := io.BytesIO(), "PNG")
    image = ImageData("image/png", base64.b64encode(file.getvalue()).decode())
    answer = await ask(model, [Message("user", "What colour is this? One word.", (image,))])
    assert "red" in answer.shown().lower()


async def test_it_answers_from_the_code_after_an_interrupt_and_then_writes_a_file(
    settings, start, repo
):
    client, events = start(), Events()
    async for event in client.send("@workspace describe this repository at length"):
        events.append(event)
        if isinstance(event, Text):
            client.interrupt()
    assert events.outcome == "interrupted"
    events = await send(client, "@workspace how is the session cookie signed?")
    assert "shop/sessions.py" in [p.path for e in events.of(Sources) for p in e.passages]
    assert "hmac" in events.text.lower()
    if (await client.session.model.describe()).takes_tools:
        await send(client, "Create the file hello.txt, holding: hi", approve=User(True))
        assert "hi" in (repo / "hello.txt").read_text()


async def test_a_prompt_of_over_four_thousand_tokens_is_read_whole(model):
    if (await model.describe()).window < 8_000:
        pytest.skip("the window is too short")
    long = [Message("user", "a b c d e f g h i j " * 450 + "Say OK.")]
    assert (await ask(model, long, max_tokens=16)).reply.usage.input_tokens > 4_400
