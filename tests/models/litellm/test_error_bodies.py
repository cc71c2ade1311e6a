"""Errors in the shapes that services really send."""

import json

import pytest

from codemate.errors import CodemateError
from codemate.models.chat import RefusedRequestError
from tests.support.providers.asking import QUESTION, TOOLS, ask, model_at
from tests.support.providers.compatible import Deltas, Groq
from tests.support.providers.formats import Anthropic, Bedrock, Gemini, OpenAI, Responses
from tests.support.providers.server import Refusal

QUOTA = "You exceeded your current quota, please check your plan and billing details."
NO_CREDIT = Refusal(429, QUOTA, code="insufficient_quota")
TOO_LARGE = "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40571."
LM_STUDIO = "However, the model is loaded with context length of only 2048 tokens."
KIMI = "Invalid request: Your request exceeded model token limit: 262144 (requested: 269030)"


def google_quota(name):
    details = [{"violations": [{"quotaId": name}]}, {"retryDelay": "0s"}]
    error = {"code": 429, "message": QUOTA, "status": "RESOURCE_EXHAUSTED", "details": details}
    return Refusal(429, body={"error": error})


async def failure(server, name="", **settings):
    with pytest.raises(CodemateError) as raised:
        await ask(model_at(server, name, **settings), QUESTION, TOOLS)
    return raised.value


@pytest.mark.parametrize(
    ("kind", "refusal", "told"),
    [
        (OpenAI, NO_CREDIT, "out of credit"),
        (Responses, NO_CREDIT, "out of credit"),
        (Gemini, google_quota("GenerateRequestsPerDayPerProjectPerModel"), "daily quota"),
    ],
)
async def test_a_quota_that_will_not_return_soon_fails_at_once(serve, kind, refusal, told):
    server = serve(kind, refusal)
    error = await failure(server)
    assert told in error.cause
    assert QUOTA in error.cause
    assert len(server.chats) == 1


@pytest.mark.parametrize(
    ("kind", "name", "refusal"),
    [
        (OpenAI, "dashscope/qwen3-coder-plus", NO_CREDIT),
        (Gemini, "", google_quota("GenerateRequestsPerMinutePerProjectPerModel")),
    ],
)
async def test_a_quota_for_the_minute_is_waited_for_and_quoted(serve, kind, name, refusal):
    streamed = await ask(model_at(serve(kind, refusal, "Yes."), name))
    assert QUOTA in streamed.retries[0].reason


@pytest.mark.parametrize(
    "name", ["openai/own", "deepseek/own"], ids=["OpenAI's client", "litellm's"]
)
@pytest.mark.parametrize(
    ("status", "body", "window"),
    [
        (400, {"error": LM_STUDIO}, 2048),
        (400, {"detail": "This model's maximum context length is 8192 tokens."}, 8192),
        (400, {"error": {"message": "It exceeds the available context size", "n_ctx": 4096}}, 4096),
        (400, {"error": {"message": "Too much.", "code": "context_length_exceeded"}}, 0),
        (400, {"error": {"message": KIMI}}, 262_144),
        (429, {"error": {"message": TOO_LARGE, "code": "rate_limit_exceeded"}}, 30_000),
    ],
)
async def test_a_long_prompt_is_recognised_in_any_body(serve, name, status, body, window):
    error = await failure(serve(OpenAI, Refusal(status, body=body)), name)
    assert (error.part, error.window) == ("length", window)


@pytest.mark.parametrize("kind", [OpenAI, Anthropic, Bedrock])
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"error": {"message": 'Set `a` to "b", or <c> 不行'}}, 'Set `a` to "b", or <c> 不行.'),
        ({"error": "It isn't loaded"}, "It isn't loaded."),
        (
            {"detail": [{"loc": ["body", "n"], "msg": "Bad", "input": "context window"}]},
            "body.n: Bad.",
        ),
        (
            {"error": {"message": "Provider error", "metadata": {"raw": '{"message": "No."}'}}},
            "No.",
        ),
        (b"<html><head><title>Blocked by policy</title></head><body>x", "Blocked by policy."),
    ],
)
async def test_the_servers_own_sentence_is_shown_whole(serve, kind, body, said):
    error = await failure(serve(kind, Refusal(400, body=body)))
    assert error.cause.endswith(f"(400): {said}")


@pytest.mark.parametrize(
    "said",
    [
        "Invalid 'tools': array too long.",
        "Invalid schema for function 'find': 'allOf' is not permitted.",
        "tools.3.custom.input_schema: input_schema does not support oneOf at the top level",
        "Parallel tool calls are not supported by this model.",
        "This model does not support tool_choice of 'required'.",
        "Function calling with a response mime type: 'application/json' is unsupported",
        "Function tools with reasoning_effort are not supported for this model.",
        "Tool name a.b is not allowed.",
    ],
)
async def test_another_complaint_about_tools_does_not_turn_them_off(serve, said):
    error = await failure(serve(OpenAI, Refusal(400, said)))
    assert not isinstance(error, RefusedRequestError)
    assert said in error.cause


@pytest.mark.parametrize("name", [Groq.model, "openai/own"])
async def test_an_error_in_the_stream_with_a_word_for_its_code_is_quoted(serve, name):
    error = {"message": "Tool call validation failed: no path", "code": "tool_use_failed"}
    frame = f"data: {json.dumps({'error': error | {'failed_generation': 'context window'}})}\n\n"
    server = serve(Deltas, lambda: [frame.encode()])
    cause = (await failure(server, name, max_retries=1)).cause
    assert cause.endswith("tool call: Tool call validation failed: no path. Tried 2 times.")


async def test_a_key_for_the_other_half_of_dashscope_is_pointed_there(serve):
    server = serve(OpenAI, Refusal(401, "Incorrect API key provided: sk-ab***89.", code="invalid"))
    error = await failure(server, "dashscope/qwen3-coder-plus", key="sk-abcdefgh0123456789")
    assert error.cause.endswith("(401): Incorrect API key provided: …")
    assert "/model qwencloud/" in error.mend


@pytest.mark.parametrize(
    ("status", "said", "told"),
    [
        (400, "library/phi4-reasoning:latest does not support tools", "takes no tools"),
        (503, "Too many tokens in flight", "failed (503)"),
        (500, "failed to allocate context with size 131072: out of memory", "ran out of memory"),
        (400, "You have reached your specified API usage limits.", "denied access"),
    ],
)
async def test_a_word_of_another_kind_of_error_does_not_mislead(serve, status, said, told):
    assert told in (await failure(serve(OpenAI, Refusal(status, said)), max_retries=0)).cause
