"""Opens an assistant on a folder, the same way for every front end."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from codemate.workspace.project import open_project
from codemate.workspace.settings.loading import load_settings
from codemate.workspace.trust import recorded_trust

if TYPE_CHECKING:
    from codemate.assistant.assistant import Assistant


@dataclass(frozen=True)
class Options:
    """`flags` are settings by name. `resume` is a conversation's id, or empty for the latest."""

    folder: Path = Path()
    flags: dict[str, object] = field(default_factory=dict)
    trust: bool = False
    resume: str | None = None


def open_assistant(options: Options, *, interactive: bool = False) -> "Assistant":
    """Loads nothing heavy. Unless it is `interactive`, it learns only when a variable says so."""
    # Imported here, so that the app can paint before they load.
    from codemate.assistant.assistant import Assistant
    from codemate.engine.archive import open_conversation
    from codemate.engine.session import Session

    project = open_project(options.folder)
    trusted = options.trust or bool(recorded_trust(project))
    flags = dict(options.flags)
    if not interactive and not os.environ.get("CODEMATE_MEMORY_AUTO"):
        flags.setdefault("memory.auto", False)
    session = Session(
        project, load_settings(project, trusted=trusted, flags=flags), trusted=trusted
    )
    if options.resume is not None:
        session.switch_conversation(open_conversation(project, options.resume))
    return Assistant(session, interactive=interactive)
