import os

import pytest

from codemate.workspace.trust import needing_trust
from tests.support.repos import write_files
from tests.support.turns import send


@pytest.mark.parametrize("name", [".claude", ".codemate", ".github", ".cursor"])
async def test_a_folder_that_may_not_be_read_stops_no_question(start, project, monkeypatch, name):
    """The refusal is staged, because tests may run as root."""
    write_files(project.root, {f"{name}/agents/a.md": "Help."})
    closed = str(project.root / name)

    def refusing(real, start):
        def call(path=".", *arguments, **options):
            if str(path).startswith(start):
                raise PermissionError(13, "Permission denied", str(path))
            return real(path, *arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for function in ("stat", "lstat"):
            patch.setattr(os, function, refusing(getattr(os, function), closed + os.sep))
        patch.setattr(os, "scandir", refusing(os.scandir, closed))
        assert needing_trust(project) == []
        events = await send(start("With HMAC."), "@workspace how is the cookie signed?")
    assert events.text == "With HMAC.", events.notices
