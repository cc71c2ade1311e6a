"""Names the user's personal files for other assistants before a provider first gets them."""

import asyncio
import logging
from collections.abc import Iterator

from codemate.engine.events import Emit, Notice
from codemate.engine.session import Session
from codemate.errors import CodemateError
from codemate.memory.rules.reader import RulesReader
from codemate.models.providers.endpoint import locate
from codemate.models.providers.selection import is_builtin
from codemate.settings.live import LiveSettings
from codemate.translation import listed, phrase
from codemate.workspace.assistants import find_assistant_files, is_excluded, locations, shown_name
from codemate.workspace.atomic import write_atomic
from codemate.workspace.text import digest

log = logging.getLogger(__name__)


async def name_personal_files(session: Session, emit: Emit, model: str = "") -> None:
    """For `model`, or else for the session's and the one that learns. Each file is named once."""
    own = session.model.name if session.model else ""
    for name in [model] if model else [own, session.settings.memory.model]:
        is_sent_away = name.lower() not in ("", "none") and not is_builtin(name)
        if is_sent_away and (notice := await asyncio.to_thread(_notice, session, name)):
            emit(Notice(notice, "warning"))


def _notice(session: Session, model: str) -> str:
    try:
        endpoint = locate(model, session.settings)
    except CodemateError:
        return ""  # Nothing is sent to a wrong address, and the request will say so.
    # An empty file stands for each pair, so that two processes need no lock.
    folder = session.project.folders.data / "named"
    names = _personal_files(session.checkout.live)
    marks = {name: folder / digest(f"{endpoint.owner} {name}") for name in names}
    new = [name for name, mark in marks.items() if not mark.exists()]
    for name in new:
        try:
            write_atomic(marks[name], b"", private=True)
        except CodemateError as error:
            log.warning("%s will be named again: %s", name, error)
    if not new:
        return ""
    excluded = ",".join([*session.settings.rules.exclude, *new])
    return phrase(
        "{provider} will be sent what you wrote for other assistants: {names}. "
        "To stop that, type: /settings rules.exclude {excluded}",
        provider=endpoint.label,
        names=listed(new),
        excluded=excluded,
    )


def _personal_files(live: LiveSettings) -> Iterator[str]:
    """Rules files, and the folders of skills, whose descriptions go with every request."""
    yield from (
        file.name for file in RulesReader(live.project, live).read().files if file.is_personal
    )
    root, skills = live.project.root, locations("skills")
    for found in find_assistant_files(
        skills, live.project, trusted=False, outside=live.looks_outside
    ):
        if found.is_personal and not is_excluded(found.path, root, live().rules.exclude):
            yield shown_name(found.path.parents[1], root)
