import os
import sys

import pytest

from tests.support.program import COMMAND

pexpect = pytest.importorskip("pexpect")

# Like make, it leads the terminal's session, outlives a hang-up and passes no signal on.
PARENT = (
    "import signal, subprocess, sys; signal.signal(signal.SIGHUP, lambda *_: None);"
    "subprocess.run(sys.argv[1:], timeout=100); sys.exit(7)"
)


@pytest.mark.skipif(os.name == "nt", reason="POSIX terminals")
def test_the_app_ends_when_its_terminal_closes_without_a_signal(repo):
    environment = os.environ | {"TERM": "xterm-256color"}
    parent = pexpect.spawn(sys.executable, ["-c", PARENT, *COMMAND], cwd=repo, env=environment)
    parent.expect("about this repository", timeout=90)
    parent.ptyproc.fileobj.close()
    assert parent.wait() == 7
