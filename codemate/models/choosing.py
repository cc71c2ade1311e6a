"""Chooses the chat model from the settings or the environment, and opens it."""

from dataclasses import dataclass

from codemate.models.chat import ChatModel
from codemate.models.hosted import HostedModel
from codemate.workspace.settings.model import ModelSettings

HOW_TO_CONNECT = "No model is connected: choose one with /model, -m NAME or a provider's key."


@dataclass(frozen=True)
class ModelChoice:
    """`name` is `none` for search only, and empty when there is nothing to go by."""

    name: str
    reason: str = ""


def choose_model(settings: ModelSettings) -> ModelChoice:
    """May look for a local server, so call it from a thread."""
    return ModelChoice(settings.model)


def open_model(name: str, settings: ModelSettings) -> ChatModel | None:
    """Loads nothing until the model is used."""
    return None if name in ("", "none") else HostedModel(name, settings)
