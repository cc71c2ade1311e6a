import asyncio
import re
import subprocess
import threading

import pytest
import regex
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from codemate.errors import CodemateError
from codemate.tools.files import search
from codemate.tools.files.patterns import compile_pattern, sieve
from codemate.workspace.ignore import matcher
from tests.support.repos import write_files


async def test_context_is_shown_once_and_apart_from_other_matches(agent, repo):
    write_files(repo, {"a.txt": "a\nhit\nhit\nb\nc\nd\ne\nhit\n"})
    assert (await agent()("grep", pattern="hit", context=1)).text.split("\n") == [
        *("a.txt-1- a", "a.txt:2: hit", "a.txt:3: hit", "a.txt-4- b"),
        *("--", "a.txt-7- e", "a.txt:8: hit"),
    ]


async def test_a_file_over_the_limit_for_reading_is_searched_to_its_end(agent, repo):
    (repo / "dump.sql").write_text(f"-- {'x' * 996}\n" * 13_000 + "INSERT needle;\n")
    for where in ({}, {"path": "dump.sql"}):
        result = await agent()("grep", pattern="needle", **where)
        assert result.text == "dump.sql:13001: INSERT needle;"


async def test_a_file_that_is_skipped_is_named(agent, repo):
    write_files(repo, {".env": "needle=1\n"})
    (repo / "app.db").write_bytes(b"\0\1\2needle" * 9)
    (repo / "other.db").write_bytes(b"\0\1\2" * 9)
    assert (await agent()("grep", pattern="needle")).text.split("\n") == [
        "No match in what was searched.",
        "[Not searched (may hold secrets): .env.]",
        "[Not searched (binary): app.db.]",
    ]


async def test_files_only_names_each_file_once(agent):
    result = await agent()("grep", pattern="return|def", files_only=True)
    assert (result.text, result.shown) == ("shop/cart.py\nshop/sessions.py", ())


async def test_built_copies_are_searched_only_when_named(agent, repo):
    built = {"dist/app.js": "needle, bundled", "dist/app.js.map": "needle"}
    write_files(repo, {"src/app.js": "needle", **built})
    use = agent()
    assert (await use("grep", pattern="needle")).text == "src/app.js:1: needle"
    assert "such as dist/app.js, were not" in (await use("grep", pattern="bundled")).text
    assert "dist/app.js:1" in (await use("grep", pattern="needle", path="dist")).text


async def test_an_unknown_argument_is_reported_with_the_result_or_the_error(agent):
    use = agent()
    found = await use("grep", pattern="HMAC", ignore_case=True)
    assert (
        "sessions.py:5" in found.text and "ignored: ignore_case. grep takes pattern" in found.text
    )
    assert "ignored: document" in (await use("read_file", document="README.md")).text


async def test_brackets_in_a_name_that_exists_are_literal(agent, repo):
    page, post, sibling = (
        "app/[locale]/page.tsx",
        "app/[locale]/[[...slug]]/[id].tsx",
        "app/e/x.tsx",
    )
    write_files(
        repo, {**dict.fromkeys((page, post, sibling), ""), ".gitignore": "out", "out/a.js": ""}
    )
    use = agent()
    for glob, listed in {
        "app/[locale]/**/*.tsx": [post, page],
        "app/[locale]": [post, page],
        "**/[locale]/*.{ts,tsx}": [page],
        "app/*/[[...slug]]/*": [post],
        "[id].tsx": [post],
        "app/[a-f]/*.tsx": [sibling],
        "out/*.js": ["out/a.js"],
    }.items():
        assert (await use("list_files", pattern=glob)).text.split("\n") == listed, glob


async def test_a_glob_over_a_limit_is_refused(agent):
    use = agent()
    for glob, told in {
        "*a" * 14 + "*b": "12 wildcards",
        "{a,b}" * 30: "1,000 alternatives",
        "a" * 2_000: "1,000 characters",
    }.items():
        assert told in (await use("list_files", pattern=glob)).text
        assert told in (await use("grep", pattern="a", path=glob)).text


def test_an_ignore_pattern_cannot_make_matching_backtrack():
    matches = matcher(["*a" * 40 + "*b", "**/a/" * 40 + "b"])
    paths = ["a" * 200, "a" * 200 + "b", "a/" * 100 + "c", "a/" * 100 + "b"]
    assert [matches(path) for path in paths] == [False, True, False, True]


PATHS = ["a", "b.c", "d/a", "d/b.c", "d/d/a", "e/d/b.c", "e/[a]", "e/*", "!a"]
NAMES = ["a", "d", "e", "*", "**", "*.c", "?", "[ab]*", "[^a]", "\\[a]", "\\*", "\\!a", "a "]
patterns = st.builds(
    lambda start, names, end: start + "/".join(names) + end,
    st.sampled_from(["", "", "/", "!", "!/", "#"]),
    st.lists(st.sampled_from(NAMES), min_size=1, max_size=3),
    st.sampled_from(["", "", "/"]),
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(patterns, min_size=1, max_size=4))
def test_ignore_patterns_match_as_in_git(repo, lines):
    (repo / ".gitignore").write_text("\n".join(lines))
    check = ["git", "check-ignore", "-z", "--stdin"]
    git = subprocess.run(check, input="\0".join(PATHS), cwd=repo, capture_output=True, text=True)
    assert list(filter(matcher(lines), PATHS)) == git.stdout.split("\0")[:-1]


@pytest.mark.parametrize(
    "pattern",
    [
        "(?:(?:a{1000}){1000}){100}",
        r"(?:(?:a{1000}[)]\)){1000,}){100,200}",
        "(?x)(?:(?:a{1 000}) #(\n {1000})",
        "(?:" * 40 + "a" + ")+" * 40,
        "a{4000000000}",
        "(a(?R)?)",
        "a" * 20_000,
    ],
)
def test_a_pattern_that_would_exhaust_the_memory_is_refused(pattern):
    with pytest.raises(CodemateError, match=r"over|itself"):
        compile_pattern(pattern)


def test_large_ordinary_patterns_are_not():
    uuid = "[0-9a-f]{8}-(?:[0-9a-f]{4}-){3}[0-9a-f]{12}"
    for pattern in ("|".join([uuid] * 20), r"^.{500,}$", r"(\w+\.)+\(\?1", r"[[:alpha:]]+\s+\w{3}"):
        assert compile_pattern(pattern).pattern == pattern


async def test_a_slow_file_is_named_and_the_others_are_still_searched(agent, repo, monkeypatch):
    monkeypatch.setattr(search, "MATCH_SECONDS", 0.1)
    write_files(repo, {"a.txt": "a" * 100 + "!", "b.txt": "aa"})
    text = (await agent()("grep", pattern="(a|aa)+$", path="*.txt")).text
    assert re.match(r"b\.txt:1: aa\n\[Stopped after 0\.1 s in a\.txt", text)


async def test_an_interrupt_ends_the_thread_that_searches(agent, monkeypatch):
    began, go_on, searched = threading.Event(), threading.Event(), []

    def held_up(path, size):
        searched.append(path)
        began.set()
        go_on.wait()
        return []

    monkeypatch.setattr(search, "_pieces", held_up)
    task = asyncio.create_task(agent()("grep", pattern="a"))
    await asyncio.to_thread(began.wait)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    finished = threading.Event()
    monkeypatch.setattr(search._GrepRun, "result", lambda *_: finished.set())
    go_on.set()
    await asyncio.to_thread(finished.wait)
    assert len(searched) == 1


async def test_a_search_that_finds_nothing_names_what_git_ignores(agent, repo):
    write_files(
        repo, {".gitignore": "*.sql\nlogs/\nstaff/\n*.pyc\n", ".codemateignore": "staff/\n"}
    )
    write_files(repo, dict.fromkeys(("dump.sql", "logs/a.txt", "staff/a.txt", "a.pyc"), "needle"))
    use = agent()
    assert (await use("grep", pattern="needle")).text.split("\n") == [
        "No match in what was searched.",
        "[Not searched (git ignores them; give one as path): dump.sql, logs/.]",
    ]
    assert (await use("grep", pattern="needle", path="logs")).text == "logs/a.txt:1: needle"
    assert (await use("grep", pattern="absent", path="logs")).text == "No line matches."


_PIECES = [*"abAB .|()[]?*+^$-é", "{2}", "{0,1}", "{e<=1}", "(?i)", "(?x)", "(?:", "(?!", "(?<="]
_PIECES += ["\\.", "\\b", "\\w", "\\x61", "\\1", "\\|", "\\n", "[^a]", "[|]", "ab"]


@settings(max_examples=1_500, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(_PIECES), max_size=7).map("".join), st.data())
def test_the_sieve_passes_every_text_that_matches(pattern, data):
    try:
        compiled = compile_pattern(pattern)
    except regex.error:
        assume(False)
    for text in data.draw(st.lists(st.text("abAB .|-é\n", max_size=5), min_size=20, max_size=20)):
        assert sieve(pattern)(text.encode()) or not compiled.search(text)


def test_the_sieve_knows_the_other_cases_of_ascii_letters():
    assert compile_pattern("(?i)istanbul").search("İstanbul")
    assert sieve("(?i)istanbul")("İstanbul".encode())


def test_the_sieve_stops_a_text_without_the_patterns_words():
    may_hold = sieve(r"(?i)def \w+_view\(|class Cart")
    assert may_hold(b"CLASS CART") and may_hold(b"x_view(") and not may_hold(b"def cart(): pass")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp932"])
async def test_a_word_is_found_however_the_file_was_saved(agent, repo, encoding):
    (repo / "a.txt").write_bytes("one line\r\nthe needle これはテストです\r\n".encode(encoding))
    for pattern in ("the needle", "テスト"):
        result = await agent()("grep", pattern=pattern)
        assert result.text == "a.txt:2: the needle これはテストです"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_what_is_said_of_a_key_file_does_not_depend_on_a_match(agent, repo, encoding):
    (repo / "state").write_bytes('{"terraform_version": 1, "lineage": "hit"}'.encode(encoding))
    hit, miss = [(await agent()("grep", pattern=word)).text for word in ('"hit"', '"miss"')]
    assert hit == miss and "may hold secrets): state" in hit
