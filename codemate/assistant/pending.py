"""Lets a front end show a project before the code of its assistant has been loaded."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from codemate.assistant.opening import Options, open_assistant
from codemate.workspace.project import Project, open_project
from codemate.workspace.settings import Settings
from codemate.workspace.settings.loading import load_settings
from codemate.workspace.trust import recorded_trust

if TYPE_CHECKING:
    from codemate.assistant.assistant import Assistant
    from codemate.engine.events import Emit
    from codemate.engine.session import Session


class PendingAssistant:
    """`project` and `settings` cost nothing. `assistant` and `session` open it, if need be."""

    def __init__(self, project: Project, settings: Settings, make: Callable[[], "Assistant"]):
        self.project = project
        self.announce: Emit = lambda event: None
        self._settings = settings
        self._make = make
        self._opened: Assistant | None = None
        self._opening = threading.Lock()

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    @property
    def settings(self) -> Settings:
        return self._opened.session.settings if self._opened else self._settings

    @property
    def assistant(self) -> "Assistant":
        return self._opened or self.open()

    @property
    def session(self) -> "Session":
        return self.assistant.session

    def open(self) -> "Assistant":
        """Takes a tenth of a second the first time. Safe to call from any thread."""
        with self._opening:
            if self._opened is None:
                assistant = self._make()
                assistant.session.announce = lambda event: self.announce(event)
                self._opened = assistant
            return self._opened


def open_later(options: Options) -> PendingAssistant:
    """A broken config file or an unknown conversation is still reported at once."""
    project = open_project(options.folder)
    trusted = options.trust or bool(recorded_trust(project))
    settings = load_settings(project, trusted=trusted, flags=options.flags)
    pending = PendingAssistant(project, settings, lambda: open_assistant(options, interactive=True))
    if options.resume is not None:
        pending.open()
    return pending


def already_open(assistant: "Assistant") -> PendingAssistant:
    session = assistant.session
    pending = PendingAssistant(session.project, session.settings, lambda: assistant)
    pending.open()
    return pending
