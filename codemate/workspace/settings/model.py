"""Settings that choose the chat model. They stand at the top of a config file."""

from dataclasses import dataclass

from codemate.workspace.settings.declare import setting


@dataclass(frozen=True)
class ModelSettings:
    model: str = setting(
        "", "A litellm model name, `builtin`, `builtin/<hub id or folder>`, or `none`."
    )
    api_base: str = setting("", "The endpoint of an OpenAI-compatible or Ollama server.")
    context_window: int = setting(0, "The model's window in tokens; 0 asks the model or server.")
