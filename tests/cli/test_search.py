import json
import subprocess

import pytest
from click.testing import CliRunner

from codemate.cli.main import program
from codemate.errors import CodemateError
from tests.support.program import COMMAND
from tests.support.repos import write_files


@pytest.fixture
def run(repo):
    def run(*arguments, folder=repo, stdin=None):
        command = ["-C", str(folder), *arguments]
        return CliRunner().invoke(program, command, input=stdin, catch_exceptions=False)

    return run


def test_json_has_the_promised_fields(run):
    (passage,) = json.loads(run("search", "session cookie", "-k", "1", "--json").stdout)
    assert {"path", "start_line", "end_line", "text", "score"} <= set(passage)
    assert (passage["path"], passage["end_line"]) == ("shop/sessions.py", 6)


def test_plain_output_shows_the_place_and_obeys_no_control_code(run, repo):
    write_files(repo, {"evil.py": "voucher = '\x1b]0;title\x07'\n"})
    printed = run("search", "voucher").stdout
    assert printed.startswith("evil.py:1")
    assert "\x1b" not in printed


def test_explain_names_the_signals(run):
    assert "it defines an identifier" in run("search", "cart_total", "--explain").stdout
    (found, *_) = json.loads(run("search", "cart_total", "--explain", "--json").stdout)
    assert sum(found["signals"].values()) == pytest.approx(found["score"], abs=0.01)


def test_no_match_is_an_empty_result_not_a_failure(run):
    result = run("search", "zzzz", "--json")
    assert (result.exit_code, result.stdout) == (0, "[]\n")
    assert "Nothing matches" in run("search", "zzzz").stderr


def test_path_narrows_from_the_root_or_the_current_folder(run, repo):
    for folder, under in ((repo, "shop/cart.py"), (repo / "shop", "cart.py")):
        printed = run("search", "shop", "--path", under, "--json", folder=folder).stdout
        assert [passage["path"] for passage in json.loads(printed)] == ["shop/cart.py"]
    with pytest.raises(CodemateError, match="no nowhere in"):
        run("search", "shop", "--path", "nowhere")


@pytest.mark.parametrize("arguments", [(), (" ",), ("a", "--stdin"), ("a", "-k", "0")])
def test_wrong_usage_exits_with_two(run, arguments):
    assert run("search", *arguments).exit_code == 2


def test_stdin_takes_what_windows_writes_and_names_a_bad_line(run):
    printed = run("search", "--stdin", "--json", stdin=b'\xef\xbb\xbf"cookie"\r\n\r\n""\r\n').stdout
    assert [bool(json.loads(line)) for line in printed.splitlines()] == [True, False]
    with pytest.raises(CodemateError, match=r"Line 2 .* not a JSON string"):
        run("search", "--stdin", "--json", stdin='"cookie"\ncookie\n')


def test_stdin_answers_each_line_at_once_and_sees_edits_between_them(repo):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "search", "--stdin", "--json"], cwd=repo, **pipes) as process:

        def ask():
            print('"voucher"', file=process.stdin, flush=True)
            return [passage["path"] for passage in json.loads(process.stdout.readline())]

        assert ask() == []
        write_files(repo, {"new.py": "voucher = 1\n"})
        assert ask() == ["new.py"]
    assert process.returncode == 0


def test_index_says_what_it_skipped_and_why(run, repo):
    write_files(repo, {"big.js": "x" * 5_000_000, **{f"{n}.png": "" for n in range(7)}})
    printed = run("index").stdout
    assert "3 files indexed" in printed
    assert "too large (1)\n    big.js" in printed
    assert "and 2 more" in printed
    assert "6.png" in run("index", "--rebuild", "--verbose").stdout
