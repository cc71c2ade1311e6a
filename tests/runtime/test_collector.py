"""A quick exit loses nothing of other people's code."""

from codemate.workspace.folders import user_folders
from tests.support.program import run_codemate
from tests.support.repos import write_files

NOTE = """
from codemate import agent

log = open("log.txt", "w")

@agent(description="Takes a note")
async def note(turn):
    log.write(turn.prompt)
"""


def test_a_file_that_an_agent_left_open_is_flushed(repo):
    write_files(user_folders().config, {"agents/note.py": NOTE})
    assert run_codemate(repo, "-p", "@note kept").returncode == 0
    assert (repo / "log.txt").read_text() == "kept"
