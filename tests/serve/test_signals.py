import json
import os
import signal
import subprocess
import time

import pytest

from tests.support.program import COMMAND

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX signals")

SLEEP = "!echo $$ > partial; mv partial pid; exec sleep 100"


def launch(repo, *arguments, stdin):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [*COMMAND, *arguments], cwd=repo, stdin=stdin, stdout=pipe, stderr=pipe, text=True
    )


def assert_command_ends(repo, program, name):
    while not (repo / "pid").exists():
        assert program.poll() is None
        time.sleep(0.02)
    if name == "end of input":
        program.stdin.close()
    else:
        program.send_signal(getattr(signal, name))
    program.wait(60)
    assert "Traceback" not in program.stderr.read()
    with pytest.raises(ProcessLookupError):
        os.kill(int((repo / "pid").read_text()), signal.SIGKILL)


def test_a_closed_terminal_ends_the_command_of_a_single_turn(repo):
    # A test run under nohup would pass on its deafness to the signal.
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with launch(repo, "-p", SLEEP, stdin=subprocess.DEVNULL) as program:
        signal.signal(signal.SIGHUP, inherited)
        assert_command_ends(repo, program, "SIGHUP")


@pytest.mark.parametrize("name", ["SIGTERM", "end of input"])
def test_an_editor_that_leaves_ends_the_running_command(repo, name):
    def request(method, **params):
        line = json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
        print(line, file=program.stdin, flush=True)

    with launch(repo, "acp", stdin=subprocess.PIPE) as program:
        request("session/new", cwd=str(repo), mcpServers=[])
        session = json.loads(program.stdout.readline())["result"]["sessionId"]
        request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": SLEEP}])
        assert_command_ends(repo, program, name)
