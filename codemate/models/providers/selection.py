"""Chooses the chat model from the settings or the environment, and opens it."""

import logging
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from codemate.errors import CodemateError
from codemate.models.chat import SMALL_PARAMETERS, ChatModel
from codemate.settings.schema import Settings, SettingsSource, current
from codemate.translation import phrase, sentences

if TYPE_CHECKING:
    from codemate.models.providers.catalog import ModelMetadata

HOW_TO_CONNECT = phrase(
    "No model is connected: choose one with /model, -m NAME or a provider's key."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelChoice:
    """The model to use, and why."""

    name: str  # `none` for search only; empty when there is nothing to go by.
    reason: str = ""


def is_builtin(name: str) -> bool:
    return name.partition("/")[0].lower() == "builtin"


def choose_model(settings: Settings) -> ModelChoice:
    """May look for a local server, so call it from a thread."""
    if (name := settings.model).lower() == "builtin":
        from codemate.models.local.offers import CAVEAT

        return ModelChoice("builtin", sentences(phrase("Using the built-in model."), CAVEAT))
    if name:
        return ModelChoice("none" if name.lower() == "none" else name)
    try:
        if settings.api_base:
            return _at_api_base(settings)
        return _by_key() or _at_ollama(settings) or ModelChoice("")
    except CodemateError as error:
        return ModelChoice("", str(error))


def open_model(name: str, settings: SettingsSource, key: str = "") -> ChatModel | None:
    """Loads nothing until the model is used. `key` is one that was just pasted."""
    if name.lower() in ("", "none"):
        return None
    if is_builtin(name):
        from codemate.models.local.model import BuiltinModel

        return BuiltinModel(name, current(settings).context_window)

    from codemate.models.litellm.model import LiteLLMModel

    return LiteLLMModel(name, settings, key)


def _by_key() -> ModelChoice | None:
    from codemate.models.providers.endpoint import usable_providers
    from codemate.models.providers.registry import BEARER_TOKEN, providers

    # The token was probably set for another program, so any key comes before it.
    for prefix, place in sorted(usable_providers().items(), key=lambda p: p[1] == BEARER_TOKEN):
        if default := providers()[prefix].default:
            name = f"{prefix}/{default}"
            why = phrase("Using {name}, because its key is stored.", name=name)
            if place in providers()[prefix].keys:
                why = phrase("Using {name}, because {variable} is set.", name=name, variable=place)
            return ModelChoice(name, sentences(why, phrase("/model changes it.")))
    return None


def _at_ollama(settings: Settings) -> ModelChoice | None:
    from codemate.models.providers.endpoint import connect
    from codemate.models.providers.servers import UnreachableError, served_models

    endpoint = connect("ollama/", settings)
    try:
        models = served_models(endpoint, timeout=1.5)
    except UnreachableError as error:
        log.debug("%s", error.cause)
        return None
    # A cloud model would send the code away, which nobody has asked for.
    return _best({n: f for n, f in models.items() if not n.endswith("cloud")}, endpoint.label)


def _at_api_base(settings: Settings) -> ModelChoice:
    """Someone who named a server must not find that their code went to a provider instead."""
    from codemate.models.providers.endpoint import connect
    from codemate.models.providers.servers import served_models

    if (
        choice := _at_ollama(settings)
        if not settings.api_base.rstrip("/").endswith("/v1")
        else None
    ):
        return choice
    endpoint = connect("openai/", settings)
    if choice := _best(served_models(endpoint), endpoint.label):
        return choice
    if endpoint.key and endpoint.key.variable in endpoint.provider.keys:
        name = f"openai/{endpoint.provider.default}"
        why = phrase(
            "Using {name} at {server}, because {variable} is set.",
            name=name,
            server=endpoint.label,
            variable=endpoint.key.variable,
        )
        return ModelChoice(name, why)
    return ModelChoice(
        "", phrase("{label} lists no models. Name one with -m openai/NAME.", label=endpoint.label)
    )


def merit(name: str, metadata: "ModelMetadata") -> tuple[bool, bool, bool, int]:
    """Orders a server's models: not small, then made for code, and then the largest."""
    size = metadata.parameters or SMALL_PARAMETERS
    is_tuned = not re.search(r"[:-]base\b", name)
    return is_tuned, size >= SMALL_PARAMETERS, bool(re.search(r"code|devstral", name)), size


def _best(models: "dict[str, ModelMetadata]", server: str) -> ModelChoice | None:
    if not models:
        return None
    name = max(models, key=lambda name: merit(name, models[name]))
    why = phrase("Using {name}, because {server} serves it.", name=name, server=server)
    return ModelChoice(name, sentences(why, phrase("/model changes it.")))
