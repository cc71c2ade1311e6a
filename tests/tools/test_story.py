import json
import shlex
import sys

from tests.support.openai_server import OpenAIServer
from tests.support.program import run_codemate
from tests.support.repos import git, write_files

CHECK = "from shop.cart import cart_total\n\nassert cart_total([1, 2]) == 3\nprint('passed')\n"


def test_a_planted_bug_is_found_mended_checked_and_undone(repo):
    broken = (repo / "shop/cart.py").read_text().replace("sum(", "max(")
    write_files(repo, {"shop/cart.py": broken, "check.py": CHECK, ".gitignore": "__pycache__\n"})
    status = git(repo, "status", "--short")
    check = ("run_shell", {"command": f"{shlex.quote(sys.executable)} check.py 2>&1 | tee log"})
    with OpenAIServer(
        check,
        [("grep", {"pattern": "def cart_total"}), ("read_file", {"path": "shop/cart.py"})],
        ("edit_file", {"path": "shop/cart.py", "old_text": "max(", "new_text": "sum("}),
        check,
        "The total is a sum again.",
    ) as server:
        options = ("--mode", "yolo", "--output-format", "json")
        fixed = run_codemate(repo, "-p", "Fix check.py", *options, env=server.env)
    assert json.loads(fixed.stdout)["answer"] == "The total is a sum again."
    results = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
    expected = ["AssertionError", "shop/cart.py:1", "max(prices)", "Edited", "passed"]
    assert all(part in result for part, result in zip(expected, results, strict=True))

    assert run_codemate(repo, "-p", "/undo", "--continue").returncode == 0
    assert git(repo, "status", "--short") == status
    assert (repo / "shop/cart.py").read_text() == broken
