"""Lists the models that the user could switch to, and searches that list."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from codemate.errors import CodemateError
from codemate.models.addresses import ollama_url
from codemate.models.catalog import Facts, listed_facts, listed_models
from codemate.models.endpoint import (
    Endpoint,
    locate,
    remembered_servers,
    usable_providers,
    with_key,
)
from codemate.models.providers import OLLAMA, provider_of, providers, qualified
from codemate.models.servers import can_be_asked, served_facts, served_models
from codemate.workspace.settings import Settings

_MOST_SHOWN = 30  # Ollama tells the window of one model a request.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Offer:
    """`base` is empty for a provider's usual address."""

    name: str
    facts: Facts
    base: str = ""
    needs_key: bool = False

    @property
    def detail(self) -> str:
        place = self.base.rpartition("@")[2].rpartition("://")[2].partition("/")[0]
        parts = (self.facts.summary(), place, "needs a key" if self.needs_key else "")
        return " · ".join(filter(None, parts))


async def served_offers(settings: Settings) -> list[Offer]:
    """From Ollama and from the user's own servers. One that does not answer is left out."""
    places = [(OLLAMA, ollama_url())]
    for name in filter(None, (settings.model, *remembered_servers(settings))):
        endpoint = locate(name, settings)
        if endpoint.base and (endpoint.provider.id, endpoint.base) not in places:
            places.append((endpoint.provider.id, endpoint.base))
    lists = await asyncio.gather(
        *(asyncio.to_thread(_served, Endpoint(f"{prefix}/", base)) for prefix, base in places)
    )
    return [offer for offers in lists for offer in offers]


async def hosted_offers() -> list[Offer]:
    """From litellm's list, the providers that have a key first."""
    return await asyncio.to_thread(lambda: list(_hosted()))


def matching(offers: Sequence[Offer], query: str) -> list[Offer]:
    """The offers whose names hold every word of `query`, or failing that nearly do."""
    from rapidfuzz.fuzz import partial_ratio

    words = qualified(query.strip()).lower().split() if "/" in query else query.lower().split()
    labels = [(o, f"{o.name} {provider_of(o.name).label}".lower()) for o in offers]
    exact = [offer for offer, label in labels if all(word in label for word in words)]
    return exact or [o for o, label in labels if all(partial_ratio(w, label) >= 80 for w in words)]


def _hosted() -> Iterator[Offer]:
    usable = usable_providers()
    for provider in sorted(providers().values(), key=lambda p: p.id not in usable):
        if provider.default:
            default = f"{provider.id}/{provider.default}"
            others = dict(sorted(listed_models(provider.id).items(), reverse=True))
            for name, facts in ({default: listed_facts(default)} | others).items():
                yield Offer(name, facts, needs_key=provider.id not in usable)


def _served(place: Endpoint) -> list[Offer]:
    is_ollama = place.provider.id == OLLAMA
    try:
        endpoint = with_key(place)
        models = served_models(endpoint) if can_be_asked(endpoint) else {}
        for name in list(models)[: _MOST_SHOWN if is_ollama else 0]:
            models[name] = served_facts(replace(endpoint, model=name)) | models[name]
    except CodemateError as error:
        log.info("No models from %s: %s", place.label, error.cause)
        return []
    base = "" if is_ollama and place.base == ollama_url() else place.base
    return [Offer(name, facts, base) for name, facts in models.items()]
