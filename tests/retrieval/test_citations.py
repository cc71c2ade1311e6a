import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from codemate.retrieval.citations import doubtful_citations
from codemate.retrieval.passage import Passage
from tests.support.repos import write_files

SHOWN = [
    Passage("src/app.py", 10, 20, ""),
    Passage("src/app.py", 30, 40, ""),
    Passage("my docs/中文.md", 1, 5, ""),
    Passage("web/[id].tsx", 1, 5, ""),
    Passage("long.py", 1, 40, "", gaps=((5, 30),)),
]


@pytest.fixture
def check(tmp_path):
    names = {passage.path for passage in SHOWN} | {"other.py", "Makefile", "模块.py"}
    write_files(tmp_path, dict.fromkeys(names, "line\n" * 50))
    return lambda answer: doubtful_citations(tmp_path, answer, SHOWN)


def test_a_line_in_a_gap_was_not_shown(check):
    assert [*check("long.py:4, long.py:12, long.py:10-20 and long.py:2-35")] == [
        "long.py:12",
        "long.py:10-20",
    ]


@pytest.mark.parametrize(
    "answer",
    [
        "See `src/app.py:12` and (src/app.py:10-20).",
        "app.py:15, ./src/app.py#L31-L33 and src\\app.py:12:4",
        "src/app.py:9-21 and src/app.py:15–35",
        "见src/app.py:12和`my docs/中文.md:2`。",
        "`web/[id].tsx:3`",
        "At 12:30 open localhost:8000, example.com:443 or https://a.io/b.py:99 with python:3.11.",
        "```\nmissing.py:3: error\n```",
    ],
)
def test_sound_citations_and_look_alikes_pass(check, answer):
    assert check(answer) == {}


@pytest.mark.parametrize(
    ("before", "citation", "reason"),
    [
        ("See ", "src/missing.py:3", "no such file"),
        ("参见", "missing.py:3", "no such file"),
        ("See ", "../outside.py:3", "no such file"),
        ("See ", "src/app.py:51", "the file has 50 lines"),
        ("See ", "src/app.py:0", "the file has 50 lines"),
        ("See ", "src/app.py:21", "the model was not shown these lines"),
        ("See ", "src/app.py:35-48", "the model was not shown these lines"),
        ("See ", "other.py:3", "the model was not shown this file"),
        ("See ", "Makefile:3", "the model was not shown this file"),
        ("参见", "模块.py:3", "the model was not shown this file"),
    ],
)
def test_a_doubtful_citation_is_given_as_written_with_its_reason(check, before, citation, reason):
    assert check(f"{before}{citation}.") == check(f"{before}`{citation}`") == {citation: reason}


PIECES = ["a.py", "src/app.py", ":", "3", "99", "-", "`", "```", "\n", "中", "/", "#L", " ", "\0"]


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_whatever_is_marked_stands_in_the_answer(check, answer):
    assert all(citation in answer for citation in check(answer))


@pytest.mark.parametrize(
    ("told", "cited", "is_doubtful"),
    [
        ('  File "/home/me/shop/other.py", line 12, in run', "other.py:12", False),
        ('  File "C:\\My Shop\\other.py", line 12, in run', "other.py:11-13", False),
        ('  File "/venv/lib/flask/app.py", line 880, in run', "flask/app.py:880", False),
        ("    at run (./other.py:12:7)", "other.py:12", False),
        ("\tat com.shop.Cart.total(Cart.java:12)", "src/Cart.java:12", False),
        ("web/a.ts(12,5): error TS2322", "web/a.ts:12", False),
        ('  File "other.py", line 12, in run', "other.py:13", True),
        ('  File "other.py", line 12, in run', "other.py:12-40", True),
        ('  File "another.py", line 12, in run', "other.py:12", True),
        ('  File "/venv/lib/flask/app.py", line 45, in run', "src/app.py:45", True),
    ],
)
def test_a_line_that_a_traceback_named_may_be_cited(check, tmp_path, told, cited, is_doubtful):
    assert bool(doubtful_citations(tmp_path, f"See {cited}.", SHOWN, [told])) == is_doubtful
