"""Keeps a conversation's model and mode with it, and goes back to them when it is resumed."""

import logging
import os

from codemate.engine.configure import Candidate, set_model
from codemate.engine.conversation.conversation import Conversation, Setup
from codemate.engine.events import Notice
from codemate.engine.session import Session
from codemate.errors import CodemateError
from codemate.models.providers.endpoint import locate
from codemate.models.providers.registry import provider_of
from codemate.models.providers.selection import is_builtin
from codemate.runtime.network import shown_url
from codemate.settings.modes import modes
from codemate.settings.schema import OriginKind, Settings
from codemate.translation import phrase
from codemate.workspace.text import encodable

log = logging.getLogger(__name__)


def keep_setup(session: Session) -> None:
    """Record the model and the mode in force. A spell with no model does not erase the last."""
    earlier = session.conversation.setup
    model, server = _locate(session.model_choice.name, session.settings)
    if not (model and session.model):
        model, server = earlier.model, earlier.server
    checkout = encodable(str(session.project.root))
    session.conversation.keep_setup(Setup(model, server, session.settings.mode, checkout))


def restore_mode(session: Session) -> None:
    """A mode that asks about nothing has to be chosen each time."""
    mode = modes().get(session.conversation.setup.mode)
    if mode and mode.asks_other and not _is_flag(session, "mode"):
        if mode.name != session.settings.mode:
            session.inbox.announce(
                Notice(phrase("This conversation goes on in {name} mode.", name=mode.name))
            )
        session.live.set("mode", mode.name)


def warn_of_other_checkout(session: Session) -> None:
    """Worktrees share their conversations, but not the files that those speak of."""
    there, here = session.conversation.setup.checkout, encodable(str(session.project.root))
    if there != here and os.path.isdir(there):
        session.inbox.warn(
            f"This conversation was held in {there}. Its changes are there; new ones go to {here}."
        )


def restore_model(session: Session) -> bool:
    """Point the settings at the conversation's model. Returns whether that changed them."""
    setup, settings = session.conversation.setup, session.settings
    if not setup.model:
        return False
    model, server = _locate(setup.model, settings)
    is_chosen = (model, server) == _locate(session.model_choice.name, settings)
    if _is_flag(session, "model"):
        if not is_chosen:
            session.inbox.warn(
                f"This conversation was held with {setup.model}. Because of -m, it goes on with "
                f"{session.model_choice.name}, which gets all that was said."
            )
        return False
    if setup.server is None and not (is_chosen or _is_placed(session.conversation, model, server)):
        session.live.set("model", "none")
        session.inbox.warn(
            f"This conversation was held with {setup.model}, at an address that it does not "
            "record, so nothing is sent. Choose where it goes on, with /model or -m."
        )
        return True
    # The settings' own address may have a password in it, which the record lacks.
    base = None if setup.server in (None, server) else setup.server
    if base is None and is_chosen:
        return False
    set_model(session, Candidate(setup.model, base))
    place = f"{setup.model} ({setup.server})" if setup.server else setup.model
    session.inbox.announce(
        Notice(phrase("This conversation goes on with {name}. /model changes it.", name=place))
    )
    return True


def _locate(name: str, settings: Settings) -> tuple[str, str | None]:
    """A model's full name, and where the settings send its requests. Neither, for no model."""
    if name.lower() in ("", "none"):
        return "", None
    if is_builtin(name):
        return name, ""
    try:
        endpoint = locate(name, settings)
    except CodemateError as error:
        log.info("%s has no address: %s", name, error)
        return "", None
    return endpoint.model, shown_url(endpoint.base)


def _is_placed(conversation: Conversation, model: str, server: str | None) -> bool:
    """A private server's model is `openai/NAME` too, but only one of OpenAI's own has a price."""
    spent = (spend for spend in conversation.spending if spend.model == conversation.setup.model)
    if server == "" and provider_of(model).id == "openai":
        return any(spend.usage.cost for spend in spent)
    return server is not None


def _is_flag(session: Session, name: str) -> bool:
    return session.checkout.live().origin_of(name).kind is OriginKind.FLAG
