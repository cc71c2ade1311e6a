import pytest

from codemate.retrieval.cited import split_cited
from codemate.retrieval.passage import Passage
from codemate.settings.keybindings import default_keys
from codemate.tui.transcript.sources import SourcesEntry

SENT = [
    Passage("src/app.py", 1, 9, ""),
    Passage("src/shop/cart.py", 10, 20, ""),
    Passage("src/shop/cart.py", 40, 50, ""),
]


@pytest.mark.parametrize(
    ("answer", "cited"),
    [
        ("See `src/shop/cart.py:45`, then src/app.py:2-3.", [2, 0]),
        ("cart.py:15-41 and cart.py:12", [1, 2]),
        ("合計はshop/cart.py:12で計算されます", [1]),
        ("/home/me/src/app.py#L4 and .\\src\\shop\\cart.py:40", [0, 2]),
        ("cart.py:30, tests/app.py:2, myapp.py:2 and app.py", []),
    ],
)
def test_the_cited_passages_come_in_the_answers_order(answer, cited):
    first, rest = split_cited(answer, SENT)
    assert first == [SENT[number] for number in cited]
    assert rest == [passage for passage in SENT if passage not in first]


def drawn(entry):
    return "\n".join("".join(span.text for span in line) for line in entry.draw(100))


def test_under_an_answer_the_cited_sources_are_listed_and_the_rest_folded():
    entry = SourcesEntry(default_keys())
    entry.passages = list(SENT)
    entry.put_cited_first("It is in cart.py:45.")
    assert "src/shop/cart.py:40-50   2 more" in drawn(entry) and "app.py" not in drawn(entry)
    entry.expanded = True
    assert drawn(entry).index(":40-50") < drawn(entry).index("app.py")


def test_a_citation_belongs_to_the_longest_path_that_it_ends_in():
    root, inner = Passage("utils.py", 1, 9, ""), Passage("pkg/utils.py", 1, 9, "")
    assert split_cited("See pkg/utils.py:3.", [root, inner]) == ([inner], [root])
