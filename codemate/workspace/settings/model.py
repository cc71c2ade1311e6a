"""Settings that choose the chat model. They stand at the top of a config file."""

from dataclasses import dataclass
from typing import Literal

from codemate.workspace.settings.declare import setting

Effort = Literal["default", "none", "low", "medium", "high"]


@dataclass(frozen=True)
class ModelSettings:
    model: str = setting(
        "", "A litellm model name, `builtin`, `builtin/<hub id or folder>`, or `none`."
    )
    api_base: str = setting("", "The endpoint of an OpenAI-compatible or Ollama server.")
    servers: dict[str, str] = setting({}, "The endpoint of each model that `/model` connected.")
    context_window: int = setting(0, "The model's window in tokens; 0 asks the model or server.")
    reasoning_effort: Effort = setting("default", "How long a model that can reason may do so.")
    max_retries: int = setting(4, "How often a request is sent again after a passing fault.")
    stall_timeout: float = setting(
        60.0, "Seconds of silence in mid-reply after which a request is sent again.", minimum=0.1
    )
