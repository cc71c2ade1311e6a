"""Loads litellm without stalling the interface. The only module that imports it."""

import gc
import os
import sys
from functools import cache
from typing import Any


@cache
def load_litellm() -> Any:
    """Takes seconds, so call it from a thread."""
    os.environ["LITELLM_OFFLINE_MODE"] = "true"  # Or it fetches a price list and tokenizers.
    os.environ["LITELLM_MODE"] = "PRODUCTION"  # Or it loads a .env, perhaps the repository's.
    interval = sys.getswitchinterval()
    gc.disable()
    sys.setswitchinterval(0.0005)
    try:
        import litellm
    finally:
        sys.setswitchinterval(interval)
        gc.enable()
    litellm.suppress_debug_info = True
    return litellm
