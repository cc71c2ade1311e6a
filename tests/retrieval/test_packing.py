import pytest

from codemate.engine.context.retrieve import select_code
from codemate.retrieval.passage import Passage

STEPS = "".join(f"        amount_{n} = order.amount * {n}\n" for n in range(100))
SHOP = {
    "shop/till.py": "# Copyright the shop\n\nimport decimal\nimport ledger\nfrom taxes import (\n"
    "    levy,\n    rebate,\n)\n\n\n"
    'class Till:\n    """Takes money."""\n\n    currency = "EUR"\n\n'
    "    def open_drawer(self):\n" + "        self.motor.turn(360)\n" * 30 + "\n"
    f"    def refund(self, order):\n{STEPS}        return self.voucher(order)\n",
}


def test_a_method_goes_whole_under_the_attributes_of_its_class(index_of):
    (passage,) = select_code(index_of(SHOP), "voucher", 9_000).passages
    sent = passage.numbered()
    assert all(line in sent for line in ("class Till:", '"EUR"', "def refund", "amount_0 ="))
    assert "open_drawer" not in sent
    assert "\n…\n" in sent
    assert not passage.holds("shop/till.py", 20)


def test_without_room_a_part_goes_under_its_signature(index_of):
    (passage,) = select_code(index_of(SHOP), "voucher", 1_100).passages
    assert "def refund" in passage.text
    assert "self.voucher" in passage.text
    assert "amount_9 =" not in passage.text


@pytest.mark.parametrize(
    ("question", "has_imports"), [("ledger rebate", False), ("what imports ledger?", True)]
)
def test_imports_go_only_when_they_are_asked_about(index_of, question, has_imports):
    (passage, *_) = select_code(index_of(SHOP), question, 9_000).passages
    assert ("import ledger" in passage.text) is has_imports
    assert has_imports or "class Till" in passage.text


@pytest.mark.parametrize(
    ("path", "opening", "definition"),
    [
        ("a.ts", "import {\n  ledger,\n} from 'b';\n", "export interface Till {\n  cash: Sum;\n}"),
        ("a.go", 'package a\n\nimport (\n\t"ledger"\n)\n', "func Till() {\n\tcash()\n}"),
        ("a.rs", "use b::{\n    c::{d, e},\n    ledger,\n};\n", "fn till() {\n    cash();\n}"),
        ("a.c", "/* Copyright\n * us */\n#include <ledger.h>\n", "int till() {\n  cash();\n}"),
        ("A.java", "package a;\n\nimport b.Ledger;\n", "class Till {\n  int cash;\n}"),
    ],
)
def test_a_file_found_by_its_imports_shows_its_definition(index_of, path, opening, definition):
    index = index_of({path: f"{opening}\n{definition}\n"})
    assert [one.text for one in select_code(index, "ledger", 9_000).passages] == [definition]


def test_a_class_brings_the_method_that_runs_it(index_of):
    text = SHOP["shop/till.py"] + "\n    def __call__(self):\n        ring()\n"
    passages = select_code(index_of({"till.py": text}), "takes money", 9_000).passages
    assert "ring()" in "".join(one.text for one in passages)


def test_a_passage_with_gaps_keeps_its_line_numbers():
    passage = Passage("a.py", 3, 8, "c\nd\ne\nf\ng\nh").keeping([4, 7, 8])
    assert passage.numbered() == '<passage source="a.py:4-8">\n4| d\n…\n7| g\n8| h\n</passage>'
    assert [(run.location, run.text) for run in passage.runs()] == [
        ("a.py:4", "d"),
        ("a.py:7-8", "g\nh"),
    ]


@pytest.mark.parametrize(("tokens", "has_bodies"), [(9_000, True), (1_500, False)])
def test_a_class_that_is_asked_about_goes_whole_or_with_its_signatures(
    index_of, tokens, has_bodies
):
    sent = select_code(index_of(SHOP), "what takes money?", tokens).passages[0].text
    assert "def open_drawer(self):" in sent and "def refund(self, order):" in sent
    assert ("amount_50 =" in sent) is has_bodies
