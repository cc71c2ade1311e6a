import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from codemate.errors import CodemateError
from codemate.retrieval.chunking.terms import split_words
from codemate.retrieval.ranking.model import shipped_model
from codemate.retrieval.ranking.query import read_query
from codemate.retrieval.ranking.ranker import describe_signal
from codemate.retrieval.ranking.signals import SIGNALS, VECTOR_SIGNALS
from codemate.retrieval.ranking.signals.passages import PASSAGE_SIGNALS
from codemate.retrieval.search import PassageReader
from tests.support.repos import commit_all, write_files
from tests.support.searching import paths
from tests.support.secrets import bare

PROJECT = {
    "app/retry.py": (
        "class RetryPolicy:\n"
        '    """Decides how long to wait before another attempt."""\n\n'
        "    def __init__(self, attempts, ceiling, jitter, clock, on_give_up, logger):\n"
        "        self.attempts = attempts\n\n"
        "    def backoff(self, attempt):\n"
        "        return 2**attempt\n"
    ),
    "app/client.py": (
        "from app.retry import RetryPolicy\n\n\n"
        "def fetch(url):\n"
        "    policy = RetryPolicy(3) or RetryPolicy(4) or RetryPolicy(5)\n"
        '    raise TimeoutError("gave up waiting for the gateway")\n'
    ),
    "app/threadpool.py": "def spawn():\n    return 1\n",
    "web/retry.ts": "export function retryLater() {}\n",
    "tests/test_retry.py": "def test_retry_backoff():\n    assert RetryPolicy(1).backoff(1)\n",
    "docs/guide.md": "# Retry backoff\n\nRetry backoff doubles. Retry backoff is capped.\n",
    "pyproject.toml": "[tool.ruff]\nline-length = 100\n",
}


@pytest.fixture
def app(index_of):
    return index_of(PROJECT)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("RetryPolicy", "app/retry.py"),
        ("retry_policy", "app/retry.py"),
        ("how does retry backoff work", "app/retry.py"),
        ("thread pool", "app/threadpool.py"),
        ("gave up waiting for the gateway", "app/client.py"),
        ("where is retry backoff tested?", "tests/test_retry.py"),
        ("tests for RetryPolicy", "tests/test_retry.py"),
        ("backoff 的测试", "tests/test_retry.py"),
        ("documentation of retry backoff", "docs/guide.md"),
        ("ruff settings", "pyproject.toml"),
        ("docs/guide.md", "docs/guide.md"),
        ('It fails\n  File "/venv/lib/app/client.py", line 6, in fetch', "app/client.py"),
        ("It fails\n    at C:\\src\\web\\retry.ts:1:8", "web/retry.ts"),
    ],
)
def test_the_file_that_was_meant_comes_first(app, query, first):
    assert paths(app, query)[0] == first


@pytest.mark.parametrize(
    ("query", "symbol"),
    [("ledger levy rebate", "refund"), ("imports of ledger levy rebate", ""), ("CURRENCY", "")],
)
def test_a_files_opening_comes_first_only_when_it_is_asked_about(index_of, query, symbol):
    imports = "".join(f"from shop import {name}\n" for name in ["ledger", "levy", "rebate"] * 2)
    text = f"{imports}\nCURRENCY = 1\n\n\ndef refund():\n    return ledger(levy)\n"
    assert index_of({"till.py": text}).search(query)[0].symbol == symbol


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("ruff configuration", "pyproject.toml"),
        ("where does CI run ruff?", ".github/workflows/lint.yml"),
        ("tests for configuration", "tests/test_configuration.py"),
    ],
)
def test_only_the_kind_of_file_that_is_asked_for_leaves_the_subject(index_of, query, first):
    files = {
        ".github/workflows/lint.yml": "name: ruff\nsteps:\n  - run: ruff check\n",
        "tests/test_configuration.py": "def check_it():\n    load(configuration)\n",
    }
    assert paths(index_of(PROJECT | files), query)[0] == first


def test_a_dotted_name_finds_the_method_not_its_class(app):
    assert app.search("RetryPolicy.backoff")[0].symbol == "RetryPolicy.backoff"


def test_commit_subjects_decide_between_equal_files(open_index, repo):
    for name, subject in (("b", "Fix rounding of refunds"), ("a", "Tidy"), ("c", "Speed up")):
        write_files(repo, {f"shop/{name}.py": "amount = 1\n"})
        commit_all(repo, subject)
    assert paths(open_index(repo), "refund amount")[0] == "shop/b.py"


def test_a_search_can_be_narrowed_to_a_folder_or_a_file(app):
    assert (
        paths(app, "retry", under="web") == paths(app, "retry", under="./web/") == ["web/retry.ts"]
    )
    assert paths(app, "retry", under="app/client.py") == ["app/client.py"]
    assert paths(app, "retry", under="ap") == []
    with pytest.raises(CodemateError, match="outside"):
        app.search("retry", under="../elsewhere")


def test_passages_are_the_files_lines_best_first_and_reasons_add_up(app):
    results = app.search_scored("retry backoff", 4)
    assert len(results) == 4
    assert [one.passage.score for one in results] == sorted(
        (one.passage.score for one in results), reverse=True
    )
    for one in results:
        lines = PROJECT[one.passage.path].split("\n")
        assert one.passage.text == "\n".join(
            lines[one.passage.start_line - 1 : one.passage.end_line]
        )
        assert sum(one.reasons.values()) == pytest.approx(one.passage.score)


def test_every_signal_has_fitted_weights_and_an_explanation():
    model = shipped_model()
    assert (model.files.signals, model.passages.signals) == ([*SIGNALS], [*PASSAGE_SIGNALS])
    weights = ["sure_keywords", "keywords", *VECTOR_SIGNALS]
    assert list(model.whole) == list(model.partial) == weights
    assert all(map(describe_signal, [*SIGNALS, *VECTOR_SIGNALS]))


def test_a_stack_trace_picks_the_passage_within_its_file(index_of):
    steps = "".join(f"def step{n}(order):\n    return order.total\n\n\n" for n in range(9))
    report = 'It crashes on an order\nTraceback:\n  File "shop/steps.py", line 22\nKeyError'
    assert index_of({"shop/steps.py": steps}).search(report)[0].symbol == "step5"


@pytest.mark.parametrize(
    ("token", "words"),
    [
        ("parseHTTPHeader", "parse http header"),
        ("MAX_URLs_v2", "max urls v 2"),
        ("调用getUser方法", "调用 get user 方法"),
        ("Größe", "grösse"),
    ],
)
def test_identifiers_are_split_into_words(token, words):
    assert split_words(token) == words.split()


PIECES = ["retry", "a.py:3", '"', "\n", "(", "::", "/", "\\", "\0", "\ud800", "中", ".", " ", "`"]


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join))
def test_any_query_gives_finite_scores(app, query):
    assert all(math.isfinite(passage.score) for passage in app.search(query))


def test_a_huge_query_is_cut_to_its_ends():
    query = read_query("first " + "a/" * 2_000_000 + " last")
    assert {"first", "last"} <= set(query.words)
    assert len(query.text) < 30_000


def test_a_password_is_hidden_in_a_passage_that_starts_below_its_name(index_of):
    index = index_of({"k.yaml": "env:\n- name: DB_PASSWORD\n  value: Zx8kQ2mN7pL4vB9cR1tY\n"})
    reader = PassageReader(index.project.root, index.snapshot())
    assert bare(reader.span("k.yaml", 3, 3).text) == "  value: [redacted]"
