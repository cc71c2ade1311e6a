"""What is known of a model: its window, its abilities and its price."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

log = logging.getLogger(__name__)

_NOT_FOR_CHAT = ("audio", "tts", "realtime", "lyria", "search", "robotics", "container", "ft:")


@dataclass(frozen=True)
class Facts:
    """None stands for unknown. Prices are US dollars a token."""

    window: int | None = None
    longest_reply: int | None = None
    takes_tools: bool | None = None
    takes_images: bool | None = None
    parameters: int | None = None
    input_price: float | None = None
    output_price: float | None = None

    def __or__(self, fallback: "Facts") -> "Facts":
        pairs = ((getattr(self, f.name), getattr(fallback, f.name)) for f in fields(self))
        return Facts(*(other if own is None else own for own, other in pairs))

    def summary(self) -> str:
        """As in `200k window · $3 in, $15 out per million tokens`."""
        parts = [f"{_short(self.window)} window"] if self.window else []
        if self.input_price == self.output_price == 0:
            parts.append("free")
        elif self.input_price is not None and self.output_price is not None:
            paid, charged = self.input_price * 1e6, self.output_price * 1e6
            parts.append(f"${paid:.3g} in, ${charged:.3g} out per 1M")
        return " · ".join(parts)


def listed_facts(litellm: Any, model: str) -> Facts:
    """From the list that ships with litellm. Asks no server."""
    provider, _, bare = model.partition("/")
    entry = litellm.model_cost.get(model)
    if not entry and litellm.model_cost.get(bare, {}).get("litellm_provider") == provider:
        entry = litellm.model_cost[bare]
    if not entry and provider in ("anthropic", "gemini", "bedrock", "vertex_ai"):
        try:  # litellm knows these families by pattern, so a new model is not a stranger.
            entry = litellm.get_model_info(model)
        except Exception as error:  # It raises a plain Exception for a model that it lacks.
            log.debug("litellm does not list %s: %s", model, error)
    return _facts(entry or {})


def listed_models(litellm: Any, provider: str) -> dict[str, Facts]:
    """A provider's chat models that are still served, by their full names."""
    today = date.today().isoformat()
    return {
        f"{provider}/{name.removeprefix(f'{provider}/')}": _facts(entry)
        for name, entry in litellm.model_cost.items()
        if entry.get("litellm_provider") == provider
        and entry.get("mode") in ("chat", "responses")
        and entry.get("deprecation_date", "9999") > today
        and not any(word in name for word in _NOT_FOR_CHAT)
    }


def _facts(entry: Mapping[str, Any]) -> Facts:
    prices = (entry.get("tiered_pricing") or [entry])[0]
    return Facts(
        window=entry.get("max_input_tokens"),
        longest_reply=entry.get("max_output_tokens"),
        takes_images=bool(entry.get("supports_vision")) if entry else None,
        input_price=prices.get("input_cost_per_token"),
        output_price=prices.get("output_cost_per_token"),
    )


def _short(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"{tokens / 1e6:.2g}M"
    return f"{tokens // 1024 if tokens % 1024 == 0 and tokens % 1000 else tokens // 1000}k"
