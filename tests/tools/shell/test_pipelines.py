import subprocess
import sys

import pytest

from codemate.engine.events import Receipt, ToolFinished
from codemate.models.scripted import call
from codemate.tools.shell.pipelines import with_failing_stages
from tests.support.turns import send

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Uses POSIX commands")

RED = "sh -c 'echo one; echo 1 failed >&2; exit 3'"
ENDLESS = f"{sys.executable} -c 'while True: print(1)'"


def run(line, folder):
    done = subprocess.run(["bash", "-c", line], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    ("line", "status"),
    [
        (f"{RED} | tail -5", 3),
        (f"cd . && CI=1 {RED} 2>&1 | tail -5 && echo next", 3),
        (f"{RED} |& grep failed | tee log > /dev/null; echo next", 3),
        (f"(cd . && {RED}) 2>&1 | head -20", 3),
        (f"time {RED} |\n cat", 3),
        ("sh <<'EOF' | cat\necho 'a | b'\nexit 4\nEOF", 4),
        (f"({RED} && echo linted) 2>&1|cat|tail -5", 3),
        (f"for a in 1 2; do {RED}; done | tail -5", 3),
        (f"echo a | while read a; do {RED}; done | tail -5", 3),
        (f"case a in b|a) {RED} | tail -5;; esac", 3),
        (f"set -e; {RED} | tail -5; echo next", 3),
        ("for a in 1 2; do [ $a = 1 ] && echo $a; done | sort", 0),
        ("for a in /dev/null; do grep b $a; done | sort", 0),
        (f"({RED} | cat) || echo none", 0),
        ("time for a in 1 2; do echo $a; done | cat", 0),
        ("command -v no-such-program | wc -l", 0),
        ("env grep a /dev/null | wc -l", 0),
        ("git --no-pager grep --no-index a | wc -l", 0),
        (f"trap 'echo bye' EXIT; {RED} | tail -5", 3),
        (f"{RED} | tail -5; exec echo next", 3),
        (f'out=$({RED} | tail -5); echo "$out"', 3),
        (f'echo "got $({RED} | tail -5)" `echo a | cat` | cat', 3),
        (f"out=$({RED} | tail -5) || echo none", 0),
        ("echo $(ls missing 2>/dev/null | wc -l) $(echo a | grep b | wc -l)", 0),
        (f'bash -c "{RED} | tail -5" && echo next', 3),
        ("CI=1 timeout 9 /bin/bash -ec 'a=4; (exit $a) | cat; echo $0' name | cat", 4),
        ("bash -c 'yes | head -1'; echo bash -c 'false | cat'", 0),
        ("shopt -s extglob\necho $# | cat", 0),
        ("cat missing 2>/dev/null | head -3; echo passed", 0),
        ("grep -r a missing /dev/null 2> /dev/null | sort | head", 0),
        ("cat missing | head -3; echo passed", 1),
        (f"{RED} 2>/dev/null | tail -5", 3),
        ("sh -c 'kill $$' | cat & wait; echo served", 0),
        (f"true & {RED} | cat", 3),
        (f"f() {{ {RED} | cat; }}; f", 3),
        (f"f() {{ echo $1 | cat; }}; export -f f; {RED} | xargs bash -c 'f $0'", 3),
        ("timeout 9 echo bash -c 'false | cat'", 0),
        ("time env A=1 timeout -k 1 9s bash -c 'false | cat'", 1),
        ("echo 'a\nb' | cat\necho $LINENO", 0),
        ("false | true", 1),
        ("(exit 5) | cat", 5),
        ("no-such-program 2>/dev/null | wc -l", 127),
        ("grep a missing | wc -l", 2),
        (f"{RED} | cat; exit 9", 9),
        ("sh -c 'seq 30000; exit 3' | head -3", 3),
        ("sh -c 'echo a; sleep 0.2; echo b; sleep 0.2; echo 1 failed; exit 3' | head -1", 3),
        ("while echo a; do sleep 0.1; done | head -1", 0),
        ("yes | head -1 && echo next", 0),
        ("seq 1000000 | sort -rn | grep -q 9", 0),
        (f"{ENDLESS} | head -1", 0),
        (f"{ENDLESS} 2>&1 | head -1", 0),
        ("echo a | grep b | wc -l", 0),
        ("echo /dev/null | xargs grep b | sort", 0),
        ("diff <(echo a) <(false | cat) | cat", 0),
        (f"{RED} | grep one || echo none", 0),
        (f"if {RED} | grep -q one; then echo found; fi", 0),
        ("for a in 1 2; do echo $a; break; done | cat", 0),
        ("case a in b|a) echo 中 | cat;; esac", 0),
        ("set -eu; f() { echo $#; }; f '' 'a b' | cat", 0),
    ],
)
def test_a_failed_stage_fails_the_line_and_changes_nothing_else(tmp_path, line, status):
    _, printed = run(line, tmp_path)
    assert run(with_failing_stages(line), tmp_path) == (status, printed)


async def test_it_holds_for_the_model_the_user_and_the_check_after_an_edit(start):
    line = f"{RED} 2>&1 | tail -5"
    steps = call("write_file", path="a", content="a"), call("run_shell", command=line), "There."
    client = start(*steps, flags={"mode": "yolo", "agent.after_edit": line})
    events = await send(client, "Add a")
    edit, command = (event.result for event in events.of(ToolFinished))
    assert "failed:\none\n1 failed\n[Exit status 3.]" in edit.text
    assert command.failed
    assert "(exit 3): 1 failed" in events.of(Receipt)[0].describe()
    assert (await send(client, f"!{line}")).of(ToolFinished)[0].result.failed
