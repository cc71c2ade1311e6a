"""What the user keeps from the model, or keeps an agent to, holds for commands too."""

import json

import pytest

from codemate.engine.events import ToolFinished
from codemate.errors import CodemateError
from codemate.models.scripted import call
from codemate.tools.shell.safety.denied import check_denials
from codemate.tools.shell.safety.verdict import judge
from tests.support.plugins import until
from tests.support.repos import commit_all, write_files
from tests.support.turns import send

DENY = ["Bash(git push *)", "Bash(make deploy:*)", "Read(./customers/**)", "Edit(./vendor/**)"]
DENY += ["Read(*.env)"]


@pytest.fixture
def denying(repo):
    settings = json.dumps({"permissions": {"deny": DENY}})
    files = {"customers/a.csv": "Ada\n", "vendor/b.py": "b = 1\n", "shop/.env": "A=1\n"}
    write_files(repo, {".claude/settings.json": settings, **files})
    return repo


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "ls && CI=1 /usr/bin/git  'push' origin | cat",
        "git -C . push",
        "echo $(timeout 5 make deploy)",
        "for a in 1; do bash -c 'make deploy:prod'; done",
        "cat customers/a.csv",
        "cd shop && head ../cust*/*.csv",
        "wc -l < customers/a.csv",
        "git show HEAD:customers/a.csv",
        "grep -rn Ada",
        "rg --hidden A shop",
        "eval git push",
        "echo a >> vendor/b.py",
        "sed -i s/1/2/ vendor/b.py",
        "rm -rf vendor",
    ],
)
def test_a_denied_command_or_path_is_found(denying, line):
    with pytest.raises(CodemateError, match=r"\.claude/settings\.json denies"):
        check_denials(line, denying)


@pytest.mark.parametrize(
    "line",
    [
        "git status",
        "echo git push",
        "make deployment",
        "git commit -m 'git push later'",
        "grep -rn --include=*.py customers .",
        "rg customers shop",
        "node -p process.env",
        "cp vendor/b.py shop",
        "ls > list 2>&1",
    ],
)
def test_a_look_alike_is_not_denied(denying, line):
    assert check_denials(line, denying) is None


async def test_a_denial_holds_in_yolo(agent, denying):
    result = await agent("yolo")("run_shell", command="touch made; cat customers/a.csv")
    assert "denies reading customers/a.csv" in result.text
    assert not (denying / "made").exists()


def test_nothing_that_is_ignored_is_read_unasked(project, repo):
    write_files(repo, {".codemateignore": "customers/\n", "customers/a.csv": "Ada\n"})
    lines = [
        "cat customers/a.csv",
        "cat */*.csv",
        "grep -r Ada .",
        "ls customers",
        "grep -r a shop",
    ]
    assert [line for line in lines if judge(line, project, trusted=True).allowed] == lines[-1:]


@pytest.mark.parametrize(
    ("fields", "refused", "allowed"),
    [
        (
            "tools: Bash(git diff:*, git log:*)",
            [
                call("run_shell", command=line)
                for line in ("touch x", "git log && touch x", "git log > x")
            ],
            call("run_shell", command="git log -1 && git diff"),
        ),
        (
            "disallowedTools: Bash(touch *)",
            [call("run_shell", command="ls; env touch x")],
            call("run_shell", command="mkdir y"),
        ),
        (
            "tools: Write(./docs/**)",
            [call("write_file", path="docs/../x", content="")],
            call("write_file", path="docs/x", content=""),
        ),
    ],
)
async def test_an_agent_is_kept_to_its_restriction(start, repo, fields, refused, allowed):
    write_files(repo, {".claude/agents/narrow.md": f"---\n{fields}\n---\nLook."})
    events = await send(start(*refused, allowed, "Seen.", flags={"mode": "yolo"}), "@narrow go")
    *refusals, last = (event.result for event in events.of(ToolFinished))
    assert [one.text[:14] for one in refusals] == ["This agent may"] * len(refused)
    assert not last.failed and not (repo / "x").exists()


@pytest.mark.parametrize("line", ["git show", "git log -p"])
async def test_gits_diffs_leave_out_a_hidden_file(agent, denying, line):
    write_files(denying, {"customers/名 单.csv": "Grace\n"})
    commit_all(denying)
    shown = (await agent("yolo")("run_shell", command=line)).text
    assert "Ada" not in shown and "Grace" not in shown and "+b = 1" in shown


@pytest.mark.parametrize(
    "line",
    [
        "git grep -e Ada -e 'b = 1'",
        "git grep -n -e Ada -e 'b = 1' HEAD~",
        "find . -name '*.csv' -o -name '*.py' | xargs cat",
        "find . -name '*.csv' -o -name '*.py' | xargs grep -hn .",
        "git archive HEAD | tar xO | cat -n",
        "git ls-files; find . -type f; ls -R; cat vendor/b.py",
    ],
)
async def test_without_a_sandbox_a_denied_file_is_left_out_of_the_output(agent, denying, line):
    for rows in ("Ada Byron\n", "Ada Lovelace\nb = 1\n"):
        write_files(denying, {"customers/a.csv": rows})
        commit_all(denying)
    shown = (await agent("yolo")("run_shell", command=line)).text
    assert "Ada" not in shown and "a.csv" not in shown
    assert "b = 1" in shown and "[Left out by" in shown


async def test_a_line_that_a_file_in_view_has_too_is_shown(agent, denying):
    write_files(denying, {"customers/a.py": "import os\nimport ada\n", "b.py": "import os\n"})
    result = await agent("yolo")("run_shell", command="printf 'import %s\\n' os ada")
    assert result.text.startswith("import os\n[Left out by")


async def test_an_error_that_a_denied_log_has_too_is_shown(agent, denying):
    write_files(denying, {"customers/import.log": "ValueError: no rows\n"})
    result = await agent("yolo")("run_shell", command="printf 'ValueError: no %s' rows")
    assert result.text.startswith("ValueError: no rows")


async def test_nor_is_it_in_the_news_of_a_background_command(agent, denying):
    tools = agent("yolo")
    line = "sleep 1.2; find . -name '*.csv' | xargs cat; echo done"
    await tools("run_shell", command=line, background=True)
    assert "Ada" not in (await tools("read_output", id=1, wait=5)).text
    await until(lambda: not tools.session.jobs.count)
    assert tools.session.jobs.take_ended()[0].output.endswith("rule.]\ndone")
