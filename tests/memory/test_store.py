import errno
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codemate.errors import CodemateError
from codemate.memory.learning.pending import waiting
from codemate.memory.record import Evidence, Memory
from codemate.memory.store.comments import own_comments
from codemate.memory.store.toml_format import Contents, parse, render
from codemate.memory.store.usage import read_usage
from codemate.memory.transfer.files import import_file
from tests.support.memories import open_memories, texts, write_memories
from tests.support.program import COMMAND
from tests.support.repos import commit_all, git

SAMPLES = Path(__file__).parents[1] / "samples" / "memory"
BY_HAND = '[[memory]]\ntext = "回答用中文"\n'


def test_what_the_first_release_stored_opens_whole(memories):
    path = write_memories(memories, "project", (SAMPLES / "memory-v1.toml").read_bytes())
    shutil.copy(SAMPLES / "usage-v1.json", path.with_name("memory-usage.json"))
    path.with_name("learning").mkdir()
    shutil.copy(SAMPLES / "turn-v1.json", path.with_name("learning"))
    old, new = memories.listing()
    assert (old.status, new.replaces, new.pinned, new.uses) == ("superseded", (old.id,), True, 3)
    assert new.evidence[0].symbol == "cart_total"
    assert render(memories.store.local.read()) == path.read_text("utf-8")
    assert waiting(memories.project)[0].typed == "we deploy on Fridays"
    (imported,) = import_file(memories, SAMPLES / "export-v1.json")
    assert (imported.memory.scope, imported.memory.pinned) == ("global", True)


def test_what_reviews_and_learning_store_opens_whole(memories, repo):
    path = write_memories(memories, "project", (SAMPLES / "memory-v1-reviewed.toml").read_bytes())
    shutil.copy(SAMPLES / "rejected-v1.json", path.with_name("memory-rejected.json"))
    path.with_name("learning").mkdir()
    shutil.copy(SAMPLES / "turn-v2.json", path.with_name("learning"))
    memories.add("never rewrite history", "global")
    (repo / "AGENTS.md").write_text("No force pushes")
    assert [memory.withheld.split()[0] for memory in memories.listing()] == [
        "overridden",
        "contradicts",
    ]
    assert render(memories.store.local.read()) == path.read_text("utf-8")
    assert memories.rejected()[0].rejected == "its quote is not your words"
    (turn,) = waiting(memories.project)
    assert (turn.corrections, turn.is_undone) == (("never use uv here",), True)


def test_checks_offers_and_a_turns_reader_open_whole(memories):
    path = write_memories(memories, "project", (SAMPLES / "memory-v1-checked.toml").read_bytes())
    shutil.copy(SAMPLES / "rejected-v2.json", path.with_name("memory-rejected.json"))
    path.with_name("learning").mkdir()
    shutil.copy(SAMPLES / "turn-v3.json", path.with_name("learning"))
    assert render(memories.store.local.read()) == path.read_text("utf-8")
    import_file(memories, SAMPLES / "export-v2.json")
    checks, problems = memories.checks()
    assert ([memory.text for memory, _ in checks], problems) == (["never print", "no var"], [])
    assert memories.rejected()[0].is_offered
    (turn,) = waiting(memories.project)
    assert (turn.reader.model, turn.earlier) == ("openai/private", "Request: start it")


COMMENTED = """\
# Owned by the platform team.
version = 1

# Why: incident 12.
[[memory]]
Text = "prices are in cents"  # Never floats.

# Retired soon.
[[memory]]  # Ask first.
id = "ffffffff"
text = '''deploy with
[[memory]] # no header'''

[memory.check]
language = "python"  # Only the backend.
pattern = "deploy()"
# The end.
"""


def test_a_rewrite_keeps_the_files_comments(memories, repo):
    path = repo / ".codemate/memory.toml"
    path.parent.mkdir()
    path.write_text(COMMENTED)
    cents, deploy = memories.listing()
    changes = [memories.share(memories.add("no raw SQL", "project").memory.id)]
    assert set(COMMENTED.splitlines()) < set(path.read_text().splitlines())
    changes += [memories.edit(cents.id, "prices are in yen"), memories.pin(deploy.id)]
    changes += [memories.switch_check(deploy.id, on=on) for on in (False, True)]
    assert (
        '# Why: incident 12.\n[[memory]]\nText = "prices are in yen"  # Never' in path.read_text()
    )
    changes += [memories.share(deploy.id, shared=False)]
    assert own_comments(path.read_text()) == own_comments(COMMENTED)
    assert [change.notes for change in changes] == [()] * 6
    stored = {m.text: m.id for m in open_memories(repo).listing() if m.shared}
    assert stored == {"prices are in yen": cents.id, "no raw SQL": changes[0].memory.id}


@pytest.mark.parametrize(
    "check",
    [
        '[memory.check]\nlanguage = "py"  # A.\n# B.\n[memory.check.rule]\npattern = "f()"  # C.',
        'check.language = "py"  # A.\n# B.\ncheck.pattern = "f()"  # C.',
        'check = { language = "py", pattern = "f()", bad = [\n  # A.\n  "f()",  # B.\n] }  # C.',
    ],
)
def test_switching_a_check_keeps_the_comments_inside_it(memories, repo, check):
    path = write_memories(memories, "global", f'[[memory]]\ntext = "no f"\n{check}\n')
    for on in (False, True):
        assert not memories.switch_check(memories.listing()[0].id, on=on).notes
        assert own_comments(path.read_text()) == ["# A.", "# B.", "# C."]
        assert len(open_memories(repo).checks()[0]) == on


def test_a_use_with_nothing_to_count_takes_no_lock(memories, monkeypatch):
    memories.note_use()
    monkeypatch.setattr(memories.store, "locked", lambda: pytest.fail("It took the lock"))
    memories.note_use()
    assert len(read_usage(memories.path("project").parent).days) == 1


@pytest.mark.parametrize(
    "content",
    [
        BY_HAND.encode("utf-8-sig"),
        BY_HAND.replace("\n", "\r\n").encode(),
        BY_HAND.encode("utf-16"),
        BY_HAND.replace("memory", "Memories").replace("text", "Text").encode(),
        'memory = ["回答用中文"]'.encode(),
    ],
)
def test_a_file_loads_however_it_was_saved_and_text_alone_is_enough(memories, repo, content):
    write_memories(memories, "global", content)
    (memory,) = memories.applicable()
    assert (memory.text, memory.scope, memory.kind) == ("回答用中文", "global", "preference")
    assert open_memories(repo).forget(memory.id).memory.text == "回答用中文"


def test_a_hand_edit_shows_in_a_running_book_even_at_the_same_size_and_time(memories):
    memories.add("indent with tabs", "global")
    path = memories.path("global")
    before = path.stat()
    path.write_text(path.read_text().replace("with tabs", "with taps"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert texts(memories) == ["indent with taps"]


def test_unknown_keys_survive_a_rewrite(memories):
    content = f'owner = "me"\n{BY_HAND}ticket = 7\n[memory.more]\nwhen = 2026-01-02\n[x]\ny = [1]\n'
    path = write_memories(memories, "global", content)
    before = tomllib.loads(content)
    memories.add("indent with tabs", "global")
    after = tomllib.loads(path.read_text("utf-8"))
    assert (after["owner"], after["x"]) == (before["owner"], before["x"])
    assert before["memory"][0].items() <= after["memory"][0].items()


def test_a_layout_whose_comments_cannot_stay_is_copied_aside_once(memories, repo):
    path = write_memories(memories, "global", '# mine\nmemories = ["回答用中文"]\n')
    change = memories.add("write C# with # regions", "global")
    (copy,) = path.parent.glob("*.bak")
    assert copy.read_text("utf-8").startswith("# mine")
    assert str(copy) in change.describe()
    assert not open_memories(repo).add("indent with tabs", "global").notes


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('[[memory]]\ntext = "a"\ntext = oops\n', "line 3"),
        (f"version = 2\n{BY_HAND}", "format version 2"),
        (f'{BY_HAND}status = "gone"\n', "memory 1 has the status 'gone'"),
        (f"{BY_HAND}[[memory]]\ntxt = 'b'\n", "memory 2 has no text"),
        (f'{BY_HAND}scope = "project"\n', "holds global ones"),
        ('text = "a"\n', "outside a memory"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_never_overwritten(memories, content, complaint):
    path = write_memories(memories, "global", content)
    with pytest.raises(CodemateError, match=complaint) as raised:
        memories.add("indent with tabs", "global")
    assert str(path) in str(raised.value)
    moved = memories.add("the database is called shop", "project")
    with pytest.raises(CodemateError):
        memories.change_scope(moved.memory.id)
    assert path.read_text("utf-8") == content
    assert texts(memories) == ["the database is called shop"]


def test_a_full_disk_leaves_the_old_file_whole(memories, monkeypatch):
    memories.add("indent with tabs", "global")
    before = memories.path("global").read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CodemateError, match="No space left"):
        memories.add("answer in French", "global")
    assert memories.path("global").read_bytes() == before
    assert texts(memories) == ["indent with tabs"]


def test_two_processes_that_add_50_memories_each_leave_100(memories, repo, tmp_path):
    writers = []
    for name in "ab":
        lines = tmp_path / name
        lines.write_text("".join(f"writer {name} knows fact {n}\n" for n in range(50)))
        with lines.open() as piped:
            command = [*COMMAND, "-C", str(repo), "memory", "add", "-"]
            writers.append(subprocess.Popen(command, stdin=piped, stdout=subprocess.DEVNULL))
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len(memories.applicable()) == 100


def test_shared_memories_from_two_branches_merge_in_git(memories, repo):
    entries = (f'[[memory]]\nid = "{c * 8}"\ntext = "fact {c}"\n' for c in "159")
    shared = repo / ".codemate" / "memory.toml"
    shared.parent.mkdir()
    shared.write_text("\n".join(entries))
    memories.pin("11111111")
    commit_all(repo)
    for branch, memory_id in (("left", "3" * 8), ("right", "7" * 8)):
        git(repo, "checkout", "-q", "-b", branch, "main")
        entry = f'[[memory]]\nid = "{memory_id}"\ntext = "{branch}"\nquote = "private"\n'
        write_memories(memories, "project", entry)
        memories.share(memory_id)
        commit_all(repo)
    git(repo, "merge", "-q", "--no-edit", "left")
    assert {"left", "right"} <= set(texts(memories))
    assert "private" not in shared.read_text()


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_a_shared_file_that_links_out_of_the_repository_is_not_used(memories, repo, tmp_path):
    (tmp_path / "outside.toml").write_text(BY_HAND, "utf-8")
    (repo / ".codemate").mkdir()
    (repo / ".codemate" / "memory.toml").symlink_to(tmp_path / "outside.toml")
    assert texts(memories) == []
    assert "leaves the repository" in str(memories.problems()[0])


words = st.text(st.characters(codec="utf-8"), min_size=1).map(str.strip).filter(bool)
values = st.recursive(
    st.integers(-99, 99) | st.booleans() | words | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(words, words, values)
def test_any_memory_comes_back_as_it_was_written(text, line, value):
    evidence = (Evidence("a.py", "", line),)
    memory = Memory("a", text, keywords=(line,), evidence=evidence, unknown={"own key": value})
    written = render(Contents((memory,), {"other": value}))
    assert not own_comments(written)
    read = parse(Path("memory.toml"), tomllib.loads(written), Memory("", ""))
    assert read == Contents((memory,), {"other": value})


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.sampled_from(["id", "text", "kind", "created", "evidence", "keywords", "pinned"]), values)
def test_any_value_of_a_key_is_read_or_refused_by_name(key, value):
    try:
        contents = parse(Path("m.toml"), {"memory": [{"text": "a", key: value}]}, Memory("", ""))
    except CodemateError as error:
        assert "m.toml: memory 1" in error.cause
    else:
        assert tomllib.loads(render(contents))["memory"][0]["text"]


def test_a_usage_record_from_a_newer_release_is_left_as_it_is(memories):
    added = memories.add("indent with tabs", "global").memory
    record = memories.path("global").with_name("memory-usage.json")
    record.write_text('{"version": 2, "purged": ["abc"]}')
    memories.note_use([added])
    assert [str(record) in str(problem) for problem in memories.problems()] == [True]
    with pytest.raises(CodemateError, match="format version 2"):
        memories.purge(added.id)
    assert record.read_text() == '{"version": 2, "purged": ["abc"]}'
