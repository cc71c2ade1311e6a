"""Changes the settings and the model of a running session. Every such change comes through here."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field

from codemate.engine.events import Notice, StatusChanged
from codemate.engine.personal_files import name_personal_files
from codemate.engine.session import Session
from codemate.errors import CodemateError
from codemate.models.chat import RETRACTION, ChatModel, Loading, ModelInfo, Retrying
from codemate.models.local.offers import CAVEAT
from codemate.models.messages import Message
from codemate.models.providers.endpoint import (
    configured_base,
    locate,
    remembered_servers,
    variable_key,
)
from codemate.models.providers.keys import store_key
from codemate.models.providers.registry import qualified
from codemate.models.providers.selection import ModelChoice, choose_model, is_builtin, open_model
from codemate.settings.catalog import find_setting, with_setting
from codemate.settings.files import save_setting, user_config
from codemate.settings.live import CONNECTION_SETTINGS, LiveSettings, SessionSettings
from codemate.settings.schema import Settings
from codemate.translation import phrase, sentences
from codemate.workspace.project import Project
from codemate.workspace.tomlfile import read_toml

Tell = Callable[[Loading | Retrying], None]

_GREETING = Message("user", "Say OK.")
_GREETING_TOKENS = 16
_SEARCH_ONLY = phrase("Search only: questions return passages.")


@dataclass(frozen=True)
class Candidate:
    """A model that the user has chosen, and that has not been tried yet."""

    name: str
    base: str | None = None  # Empty for the provider's usual address; None for the settings' one.
    key: str = field(default="", repr=False)


async def apply_setting(session: Session, name: str, value: object, *, save: bool = False) -> None:
    """Check a value and use it from now on; with `save`, store it in the user's config file too."""
    checked = find_setting(name).check(value, "That")
    if name == "model" and checked:
        changes = _changes(Candidate(str(checked)), session.settings)
        if save:
            await asyncio.to_thread(_save_model, session.project, _with(session.settings, changes))
            _set_all(session.checkout.live, changes)
        _set_all(session.live, changes)
    elif save:
        await session.live.save(name, value)
    else:
        session.live.set(name, value)
    if name in CONNECTION_SETTINGS:
        await connect_model(session)
    session.inbox.announce(StatusChanged())


def set_model(session: Session, candidate: Candidate) -> None:
    """Point this conversation's settings at a model, without trying it or saving the choice."""
    _set_all(session.live, _changes(candidate, session.settings))


async def connect_model(session: Session) -> None:
    """Use the model that the settings or the environment point to."""
    choice = await asyncio.to_thread(choose_model, session.settings)
    await session.use_model(choice, open_model(choice.name, session.live))
    if choice.reason:
        session.inbox.announce(Notice(choice.reason))


async def switch_model(session: Session, candidate: Candidate, tell: Tell) -> str:
    """Try a model, use it, save the choice, and say so. One that fails changes nothing."""
    changes = _changes(candidate, session.settings)
    name = str(changes["model"])
    model = open_model(name, lambda: _with(session.settings, changes), candidate.key)
    summary = _summary(await try_model(model, tell)) if model else _SEARCH_ONLY
    _set_all(session.live, changes)
    _set_all(session.checkout.live, changes)  # New conversations start with it.
    await session.use_model(ModelChoice(name, summary), model)
    await name_personal_files(session, session.inbox.announce)
    try:
        stored = await asyncio.to_thread(_store_key, session.settings, candidate.key)
        await asyncio.to_thread(_save_model, session.project, session.settings)
    except CodemateError as error:
        return sentences(
            summary, phrase("The choice holds for this session only: {error}", error=str(error))
        )
    return sentences(summary, stored, session.checkout.live.override_warning("model"))


async def try_model(model: ChatModel, tell: Tell) -> ModelInfo:
    """Send one small request. A model that fails is closed."""
    tell(Loading(phrase("Trying {name}", name=model.name)))
    try:
        async with aclosing(model.stream([_GREETING], max_tokens=_GREETING_TOKENS)) as events:
            async for event in events:
                if isinstance(event, Loading | Retrying) and event != RETRACTION:
                    tell(event)
        return await model.describe()
    except BaseException:
        await model.close()
        raise


def _with(settings: Settings, changes: Mapping[str, object]) -> Settings:
    for name, value in changes.items():
        settings = with_setting(settings, name, value)
    return settings


def _set_all(live: LiveSettings | SessionSettings, changes: Mapping[str, object]) -> None:
    for name, value in changes.items():
        live.set(name, value)


def _changes(candidate: Candidate, settings: Settings) -> dict[str, object]:
    """The settings that change with the model."""
    name, base = candidate.name, candidate.base
    if name.lower() == "none" or is_builtin(name):
        name, base = name if "/" in name else name.lower(), ""
    elif base is None:
        base = configured_base(name, settings) or remembered_servers(settings).get(name, "")
    servers = {}
    # `api_base` must not follow the user to another provider, but they may want to come back.
    keeps_base = bool(base) and base == configured_base(name, settings)
    if settings.api_base and not keeps_base:
        servers[_name_on_server(settings.model)] = settings.api_base
    if name not in ("none", "builtin"):
        name = qualified(name, on_server=bool(base))
    if base or name in settings.servers:
        servers[name] = base
    return {"model": name, "api_base": base if keeps_base else "", "servers": servers}


def _summary(info: ModelInfo) -> str:
    name = phrase("the built-in model") if info.name == "builtin" else info.name
    summary = phrase(
        "Using {name}, with a window of {window:,} tokens.", name=name, window=info.window
    )
    return sentences(summary, CAVEAT) if info.small else summary


def _store_key(settings: Settings, key: str) -> str:
    if not key:
        return ""
    endpoint = locate(settings.model, settings)
    stored = phrase("The key is stored in {place}.", place=store_key(endpoint.owner, key))
    if other := variable_key(endpoint):
        later = phrase(
            "From the next start, {variable} is used while it is set.", variable=other.variable
        )
        return sentences(stored, later)
    return stored


def _save_model(project: Project, settings: Settings) -> None:
    written = read_toml(user_config(project))
    stored = {name.lower().replace("-", "_"): value for name, value in written.items()}
    servers = dict(stored.get("servers", {}))
    if settings.model in settings.servers:
        servers[settings.model] = settings.servers[settings.model]
    drops_base = bool(stored.get("api_base")) and not settings.api_base
    if drops_base:
        servers.setdefault(_name_on_server(stored.get("model", "")), stored["api_base"])
    if servers != stored.get("servers", {}):
        save_setting(project, "servers", servers)
    if drops_base:
        save_setting(project, "api_base", "")
    save_setting(project, "model", settings.model)


def _name_on_server(model: str) -> str:
    """With no model named, the bare prefix still has `/model` list the server's models."""
    return qualified("" if model == "none" or is_builtin(model) else model, on_server=True)
