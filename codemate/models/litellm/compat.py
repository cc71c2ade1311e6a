"""Every use of what litellm does not promise to keep. A test checks that each one still exists."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

PRICE_LIST = "model_prices_and_context_window_backup.json"  # In litellm's own folder.

# What litellm would otherwise import between the user's Enter and the first request.
FIRST_REQUEST_IMPORTS = (
    "anyio._backends._asyncio",
    "httpcore",
    "litellm.litellm_core_utils.logging_callback_manager",
    "litellm.llms.github_copilot.per_user_auth",
    "litellm.proxy.openai_files_endpoints.common_utils",
)
# Whether a reply of OpenAI's was commentary or the answer, and the order of its items.
RESPONSES_STATE = ("phase", "openai_responses_replay")
FINISH_SIGNS = (
    "received_finish_reason",
    "intermittent_finish_reason",
    "received_any_finish_reason",
)


def prepare_first_request() -> None:
    """Another release may have moved any of these, which only costs time."""
    for name in FIRST_REQUEST_IMPORTS:
        with suppress(ImportError):
            import_module(name)
    with suppress(ImportError, AttributeError):
        import_module("litellm.types.router").GenericLiteLLMParams()  # Builds its schema.
        import_module("litellm.llms.custom_httpx.http_handler").get_ssl_configuration()


def replace_transport(make: Callable[[Any, Any], Any]) -> None:
    """Have each async client of litellm's use `make(verify, cert)`, given litellm's own choices."""
    handler = import_module("litellm.llms.custom_httpx.http_handler").AsyncHTTPHandler

    def create(ssl_context: Any = None, ssl_verify: Any = None, cert: Any = None, **_: Any) -> Any:
        return make(ssl_context or ssl_verify, cert)

    handler.create_async_transport = staticmethod(create)


def keep_ollamas_text_whole() -> None:
    """litellm deletes the <think> tags from Ollama's text, and leaves what was between them."""
    module = import_module("litellm.llms.ollama.chat.transformation")
    reader = module.OllamaChatCompletionResponseIterator
    parse = reader.chunk_parser

    def parse_but_for_the_text(self: Any, chunk: dict[str, Any]) -> Any:
        if not (text := chunk.get("message", {}).get("content")):
            return parse(self, chunk)
        parsed = parse(self, chunk | {"message": chunk["message"] | {"content": ""}})
        parsed.choices[0].delta.content = text
        return parsed

    reader.chunk_parser = parse_but_for_the_text


def register_model(litellm: Any, provider: str, name: str) -> None:
    """Put a model on litellm's list, with no price, unless it is there."""
    if litellm.model_cost.get(name, {}).get("litellm_provider") != provider:
        free = {"input_cost_per_token": 0, "output_cost_per_token": 0}
        entry = free | {"mode": "chat", "litellm_provider": provider}
        litellm.model_cost.setdefault(f"{provider}/{name}", entry)


def served_model(chunk: Any) -> str:
    """The model that the server named in a chunk. litellm puts the requested name in its place."""
    return str(getattr(chunk, "_hidden_params", {}).get("provider_response_model") or "")


def own_finish_reason(stream: Any, choice: Any) -> str:
    """Why the server ended a reply, in its own word. litellm makes "stop" of most."""
    fields = getattr(choice, "provider_specific_fields", None) or {}
    return str(fields.get("native_finish_reason") or getattr(stream, FINISH_SIGNS[0], None) or "")


def was_finished(stream: Any) -> bool:
    """litellm ends a stream that merely stopped as if the server had said that it was done."""
    return any(getattr(stream, sign, True) for sign in FINISH_SIGNS)
