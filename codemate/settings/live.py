"""The one owner of the settings in force."""

from collections.abc import Mapping
from pathlib import Path

from codemate.settings.catalog import find_setting, with_setting, with_value
from codemate.settings.files import load_settings, save_setting, user_origin
from codemate.settings.schema import SESSION, OriginKind, SettingOrigin, Settings
from codemate.workspace.project import Project, open_project
from codemate.workspace.trust import recorded_trust


class LiveSettings:
    """A project's settings while codemate runs. Calling it gives those in force."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        *,
        trusted: bool = False,
        flags: Mapping[str, object] | None = None,
        started_in: str = "",
    ) -> None:
        self.project = project
        self.trusted = trusted
        self.started_in = started_in  # The user's folder, from the root; empty for the root itself.
        self._at_start = self._settings = settings
        self._flags = flags
        self._earlier_mode = Settings().mode

    def __call__(self) -> Settings:
        return self._settings

    @property
    def working_mode(self) -> str:
        """The latest mode that could change things."""
        return self._settings.mode if self._settings.current_mode.writes else self._earlier_mode

    def set(self, name: str, value: object, origin: SettingOrigin = SESSION) -> None:
        """Check a value, and use it until codemate ends."""
        self._earlier_mode = self.working_mode
        self._settings = with_setting(self._settings, name, value, origin)

    async def save(self, name: str, value: object) -> None:
        """Check a value, store it in the user's config file, and use it."""
        import asyncio  # Not above, or `codemate search` would wait for it.

        await asyncio.to_thread(save_setting, self.project, name, value)
        self.set(name, value, user_origin(self.project))

    async def reload(self, name: str) -> None:
        """Take the value that a restart would give, in place of the one in force."""
        import asyncio

        stored = await asyncio.to_thread(
            load_settings, self.project, trusted=self.trusted, flags=self._flags
        )
        value = find_setting(name).value_in(stored)
        self._settings = with_value(self._settings, name, value, stored.origin_of(name))

    def override_warning(self, name: str) -> str:
        """A sentence when something will outrank the user's file at the next start."""
        origin = self._at_start.origin_of(name)
        if origin.kind in (OriginKind.PROJECT_FILE, OriginKind.VARIABLE):
            return f"{origin.label} also sets it, and wins at the next start."
        return ""


def open_settings(
    folder: Path, flags: Mapping[str, object] | None = None, *, trust: bool = False
) -> LiveSettings:
    """Open the project around `folder`, and load its settings. `trust` is for this run only."""
    project = open_project(folder)
    trusted = trust or bool(recorded_trust(project))
    settings = load_settings(project, trusted=trusted, flags=flags)
    below = "/".join(folder.expanduser().resolve().relative_to(project.root).parts)
    return LiveSettings(project, settings, trusted=trusted, flags=flags, started_in=below)
