import pytest

from codemate.engine.receipt import Receipt
from codemate.memory.record import mark
from codemate.models.scripted import call
from tests.support.memories import judge, open_memories, write_memories
from tests.support.repos import commit_all, git, write_files
from tests.support.turns import send

RULE = "Use timezone-aware datetimes"
CHECK = 'check = { language = "python", pattern = "datetime.utcnow()" }'
YOLO = {"mode": "yolo"}
BREAK = call("write_file", path="clock.py", content="import os\nnow = datetime.utcnow()\n")
MEND = call("edit_file", path="clock.py", old_text="utcnow()", new_text="now(UTC)")


@pytest.fixture(autouse=True)
def shared(repo):
    memory = f'[[memory]]\ntext = "{RULE}"\n{CHECK}\n'
    write_files(repo, {".codemate/memory.toml": memory, "old.py": "then = datetime.utcnow()\n"})
    commit_all(repo, "Share a check")


def last(client, request):
    return client.session.model.requests[request].messages[-1].text


def broken(events):
    return [(f.path, f.line, f.text) for receipt in events.of(Receipt) for f in receipt.broken]


async def test_the_model_is_told_at_once_and_a_fix_clears_the_receipt(start):
    client = start(BREAK, MEND, "Done.", flags=YOLO)
    events = await send(client, "add a clock")
    assert f"clock.py:2 `now = datetime.utcnow()`: {RULE}" in last(client, 1)
    assert (RULE in last(client, 2), broken(events)) == (False, [])
    assert client.checkout.memories.applicable()[0].caught == 1


async def test_it_is_sent_back_once_and_the_receipt_names_what_is_left(start):
    client = start(BREAK, "Done.", "You asked for it.", flags=YOLO)
    events = await send(client, "add a clock, with utcnow")
    assert "clock.py:2" in last(client, 2)
    assert (events.outcome, broken(events)) == ("finished", [("clock.py", 2, RULE)])
    assert client.checkout.memories.applicable()[0].caught == 1


async def test_what_a_command_adds_is_checked(start):
    client = start(
        call("run_shell", command="echo 'x = datetime.utcnow()' >> old.py"), "A.", "B.", flags=YOLO
    )
    assert broken(await send(client, "go")) == [("old.py", 2, RULE)]
    assert "old.py:2" in last(client, 1)


@pytest.fixture
def history(repo):
    """Branch b adds a file and a line, the stash holds another, and main has mended gone.py."""
    write_files(repo, {"both.py": "a = 1\n\n\n\nz = 1\n", "gone.py": "g = datetime.utcnow()\n"})
    commit_all(repo, "Begin")
    git(repo, "switch", "-c", "b")
    theirs = "a = 1\n\n\n\nz = datetime.utcnow()\n"
    write_files(repo, {"theirs.py": "x = datetime.utcnow()\n", "both.py": theirs})
    commit_all(repo, "Add a file")
    git(repo, "switch", "-")
    write_files(repo, {"both.py": "a = [datetime.utcnow()]\n\n\n\nz = 1\n", "gone.py": "g = 1\n"})
    commit_all(repo, "Go on")
    write_files(repo, {"stashed.py": "s = datetime.utcnow()\n"})
    git(repo, "stash", "-u")
    write_files(repo, {"untracked.py": "u = datetime.utcnow()\n"})
    git(repo, "config", "user.name", "Test")
    git(repo, "config", "user.email", "test@example.com")


@pytest.mark.parametrize(
    "command",
    [
        "echo 'x = 1' >> old.py",
        "git mv old.py a.py",
        "cp untracked.py a.py",
        "git switch b && echo 'y = 1' >> theirs.py",
        "git merge --no-edit b",
        "git checkout HEAD~ -- gone.py",
        "git stash pop",
        "git clone -b b . vendor/copy",
    ],
)
async def test_old_code_is_never_flagged(start, history, command):
    client = start(call("run_shell", command=f"{command} && echo $((6 * 7))"), "Ran.", flags=YOLO)
    events = await send(client, "go")
    assert "42" in last(client, 1)
    assert (events.outcome, broken(events), RULE in last(client, 1)) == ("finished", [], False)


@pytest.mark.parametrize(
    "then", ["git checkout -b x", "git add q.py && git commit -m q", "git switch b"]
)
async def test_git_in_the_same_command_hides_nothing_new(start, history, then):
    command = f"echo 'q = datetime.utcnow()' > q.py && {then}"
    client = start(call("run_shell", command=command), "A.", "B.", flags=YOLO)
    assert broken(await send(client, "go")) == [("q.py", 1, RULE)]


async def test_only_what_is_then_added_to_a_copy_is_new(start):
    commands = ("cp old.py a.py", "echo 'print(datetime.utcnow())' >> a.py")
    client = start(*(call("run_shell", command=one) for one in commands), "A.", "B.", flags=YOLO)
    assert broken(await send(client, "go")) == [("a.py", 2, RULE)]


async def test_what_a_command_brought_stays_old_under_another_name(start, history):
    commands = ("git switch b", "git mv theirs.py renamed.py")
    client = start(*(call("run_shell", command=one) for one in commands), "Done.", flags=YOLO)
    events = await send(client, "go")
    assert (events.outcome, broken(events)) == ("finished", [])


WRONG = "Like so:\n```python\nx = datetime.utcnow()\n```"


@pytest.mark.parametrize(
    ("second", "stands"),
    [(WRONG, True), ("I keep it.", True), (WRONG.replace("utcnow()", "now(UTC)"), False)],
)
async def test_a_code_block_in_an_answer_is_checked(start, second, stands):
    client = start(WRONG, second)
    events = await send(client, "how do I get the time?")
    assert "line 3 of your answer" in last(client, 1)
    assert broken(events) == ([("answer", 3, RULE)] if stands else [])


async def test_a_wrong_check_is_named_once_and_stops_nothing(start, repo):
    with (repo / ".codemate/memory.toml").open("a") as file:
        file.write('[[memory]]\ntext = "no goto"\ncheck = { language = "cobol", pattern = "x" }\n')
    client = start(BREAK, MEND, "Done.", flags=YOLO)
    events = await send(client, "add a clock")
    assert events.notices.count("no language cobol") == 1
    assert ("no goto" in client.session.model.requests[0].text, RULE in last(client, 1)) == (
        True,
        True,
    )


async def test_a_check_that_is_off_finds_nothing(start, repo):
    memories = open_memories(repo)
    memories.switch_check(memories.listing()[0].id, on=False)
    events = await send(start(BREAK, "Done.", flags=YOLO), "add a clock")
    assert (events.outcome, broken(events)) == ("finished", [])


PRINT = {"language": ["python"], "rule": {"pattern": "print($$$)"}, "good": ["pprint(a)"]}


@pytest.mark.parametrize(
    ("more", "kept"),
    [
        ({"bad": ["print(a)"], "files": None}, True),
        ({"bad": ["sys.stdout.write(a)"]}, False),
        ({"bad": ["print(a)"], "good": ["print(b)"]}, False),
        ({"bad": ["print(a)"], "language": "pithon"}, False),
        ({"bad": ["print(a)"], "rule": {"pattern": "print($$$)", "not": None}}, False),
        ({}, False),
    ],
)
async def test_a_review_writes_a_check_that_must_pass_its_examples(start, more, kept):
    client = start(judge({"never print": {"check": PRINT | more}}))
    await send(client, "/remember never print")
    await send(client, "/memory tidy")
    memories = client.checkout.memories
    checked = [memory for memory, _ in memories.checks()[0] if not memory.shared]
    assert (len(checked), memories.checks()[1]) == (kept, [])
    for memory in checked:
        memories.edit(memory.id, "print freely")
    assert len(memories.checks()[0]) == 1


async def test_tidy_writes_checks_for_memories_that_were_reviewed_before_there_were_any(start):
    verdicts = {"never print": {"check": PRINT | {"bad": ["print(a)"]}, "lasting": False}}
    client = start(judge(verdicts))
    entries = (
        f'[[memory]]\ntext = "{t}"\nreviewed = "{mark(t)}"\n' for t in (*verdicts, "be kind")
    )
    write_memories(client.checkout.memories, "global", "".join(entries))
    for _ in range(2):
        assert (await send(client, "/memory tidy")).outcome == "finished"
    assert [memory.text for memory, _ in client.checkout.memories.checks()[0]] == [
        "never print",
        RULE,
    ]
