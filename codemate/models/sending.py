"""Sends one request through litellm and streams the reply. All of it runs on litellm's loop."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from codemate.models.assembly import Assembly
from codemate.models.catalog import Facts
from codemate.models.chat import ModelEvent, Reply, Usage
from codemate.models.endpoint import Endpoint
from codemate.models.faults import PassingError, StalledError
from codemate.models.gateway import time_limits
from codemate.models.providers import OLLAMA

_NO_KEY = "no-key"
_LONGEST_SILENCE = 3_600  # Only so that litellm's own limit never comes before ours.

log = logging.getLogger(__name__)


def addressing(litellm: Any, endpoint: Endpoint) -> dict[str, Any]:
    """The arguments of any litellm call that say where it goes and with which key.

    Given no key, litellm sends OPENAI_API_KEY to any server that speaks OpenAI's format.
    """
    key = endpoint.key.value if endpoint.key else None
    if key is None and (endpoint.base or endpoint.provider.keys):
        key = _NO_KEY
    elif key is None:
        _, provider, own_key, _ = litellm.get_llm_provider(endpoint.model)
        if provider in ("openai", "custom_openai", *litellm.openai_compatible_providers):
            key = own_key or _NO_KEY
    if endpoint.provider.id == OLLAMA:
        # Or litellm looks the model up again after each reply, at Ollama's default address.
        free = {"input_cost_per_token": 0, "output_cost_per_token": 0, "mode": "chat"}
        for provider in (OLLAMA, "ollama"):
            entry = free | {"litellm_provider": provider}
            litellm.model_cost.setdefault(f"{provider}/{endpoint.bare_model}", entry)
    return {
        "model": endpoint.model,
        "api_base": endpoint.base or None,
        "api_key": key,
        "max_retries": 0,
    }


async def send(
    litellm: Any,
    endpoint: Endpoint,
    facts: Facts,
    options: dict[str, Any],
    *,
    author: str,
    patience: float,
    emit: Callable[[ModelEvent], None],
) -> Reply:
    """Emit the pieces and return the whole. `patience` is the longest silence in mid-answer."""
    # Before the answer, a server may load the model, read a long prompt, or think in silence.
    waiting = long_pause = patience * (10 if endpoint.is_local else 5)
    assembly, loop = Assembly(), asyncio.get_running_loop()
    response, usage, finish = None, None, ""
    try:
        async with asyncio.timeout(waiting) as deadline:
            response = await litellm.acompletion(
                **addressing(litellm, endpoint),
                **options,
                stream=True,
                stream_options={"include_usage": True},
                **time_limits(litellm, endpoint.provider.id, max(waiting, _LONGEST_SILENCE)),
            )
            async for chunk in response:
                usage = getattr(chunk, "usage", None) or usage
                for choice in chunk.choices[:1]:
                    finish = choice.finish_reason or finish
                    for event in assembly.add(choice.delta.model_dump(warnings=False)):
                        emit(event)
                waiting = long_pause if assembly.may_pause else patience
                deadline.reschedule(loop.time() + waiting)
    except TimeoutError as error:
        if not finish:  # Otherwise only the count of tokens is missing.
            raise StalledError(f"{endpoint.label} sent nothing for {waiting:g} s.") from error
    finally:
        if response is not None:
            await response.aclose()
    if not _was_finished(response):
        raise PassingError(f"The reply from {endpoint.label} broke off before its end.")
    for event in assembly.finish():
        emit(event)
    spent = _usage(litellm, endpoint, facts, usage)
    log.debug("%s finished with %r: %s", author, finish, spent)
    return Reply(assembly.message(author), spent, finish in ("length", "content_filter"))


def _was_finished(response: Any) -> bool:
    """litellm ends a stream that merely stopped as if the server had said that it was done."""
    signs = ("received_finish_reason", "intermittent_finish_reason", "received_any_finish_reason")
    return any(getattr(response, sign, True) for sign in signs)


def _usage(litellm: Any, endpoint: Endpoint, facts: Facts, usage: Any) -> Usage:
    if usage is None:
        return Usage(cost=None)
    read, written = usage.prompt_tokens or 0, usage.completion_tokens or 0
    cached = getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0
    if endpoint.provider.id == "openrouter" and getattr(usage, "cost", None) is not None:
        return Usage(read, written, float(usage.cost), cached)
    if facts.input_price is None or facts.output_price is None:
        return Usage(read, written, None, cached)
    cost = read * facts.input_price + written * facts.output_price
    if cost:
        try:  # litellm also knows the rates for cached tokens and for long prompts.
            parts = litellm.cost_per_token(endpoint.model, read, written, usage_object=usage)
            cost = sum(parts) or cost
        except Exception as error:  # It raises a plain Exception for a model that it lacks.
            log.debug("litellm has no price for %s: %s", endpoint.model, error)
    return Usage(read, written, cost, cached)
