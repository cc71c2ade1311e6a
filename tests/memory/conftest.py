import pytest

from tests.support.memories import open_book


@pytest.fixture
def book(repo):
    return open_book(repo)
