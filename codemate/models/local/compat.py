"""Every use of what torch, transformers and the hub do not promise to keep. Tests check each."""

from pathlib import Path
from typing import Any

from codemate.runtime import network

BFLOAT16_CHECK = "_is_avx512_bf16_supported"


def cpu_has_bfloat16(torch: Any) -> bool:
    return bool(getattr(torch.cpu, BFLOAT16_CHECK, bool)())


def cache_argument(model: Any) -> str:
    """The name of a model's cache, in and out. transformers changes it within version 5."""
    from inspect import signature

    return "cache" if "cache" in signature(model.forward).parameters else "past_key_values"


def route_hub_requests() -> None:
    """Give the hub's client our proxies and certificates. Call it before a download."""
    import httpx2
    from huggingface_hub import constants, set_client_factory
    from huggingface_hub.utils._http import hf_request_event_hook

    # Xet has a client of its own, which knows neither of them, nor a mirror.
    constants.HF_HUB_DISABLE_XET = True
    set_client_factory(
        lambda: httpx2.Client(
            transport=network.transport(httpx2),
            event_hooks={"request": [hf_request_event_hook]},  # It keeps HF_HUB_OFFLINE.
            follow_redirects=True,
            timeout=None,
        )
    )


def cached_file(repository: str, name: str) -> Path | None:
    """A file in the hub's cache. The hub's own look-up is slow, as it imports an HTTP client."""
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    return max((file for file in snapshots.glob(f"*/{name}") if file.is_file()), default=None)
