from codemate.retrieval.index import Symbol
from tests.support.repos import write_files

FILES = {
    "tests/test_a.py": "def total():\n    pass\n",
    "a.py": "def subtotal():\n    pass\n\n\ndef total_tax():\n    pass\n",
    "b.py": "class Cart:\n    def Total(self):\n        pass\n",
    "README.md": "# total\n",
}


def test_whole_names_come_first_then_beginnings_then_parts(index_of):
    found = index_of(FILES).symbols("total")
    assert [symbol.name for symbol in found] == ["Total", "total", "total_tax", "subtotal"]
    assert found[0] == Symbol("Total", "b.py", 2, 3)


def test_an_owner_narrows_the_symbols_and_a_limit_holds(index_of):
    index = index_of(FILES)
    assert [symbol.path for symbol in index.symbols("cart.tot")] == ["b.py"]
    assert len(index.symbols("", 2)) == 2
    assert index.symbols("(*") == []


def test_symbols_and_files_follow_the_disk(index, repo):
    assert index.symbols("cart_total")
    write_files(repo, {"shop/cart.py": "x = 1\n", "new.py": "", ".env": "A=1"})
    index.search("cart")
    assert index.symbols("cart_total") == []
    assert index.files() == ["README.md", "new.py", "shop/cart.py", "shop/sessions.py"]
