import threading

import numpy as np
import pytest
from click.testing import CliRunner

from codemate.cli.main import program
from codemate.errors import CodemateError
from codemate.models.embeddings import minilm
from codemate.retrieval.vectors import meaning, vectors
from tests.support.searching import filler, paths, wait_until

TWINS = {f"{name}.py": f"def resize():\n    return {name}\n" for name in ("array", "photo")}


class Toy:
    """Takes a picture and a photo for the same thing."""

    def __init__(self):
        self.texts, self.may_answer = [], threading.Event()
        self.may_answer.set()

    def embed(self, texts):
        self.may_answer.wait()
        self.texts += texts
        return np.eye(2, dtype="f4")[[int("photo" in one or "picture" in one) for one in texts]]

    def close(self):
        pass


@pytest.fixture
def toy(monkeypatch):
    model = Toy()
    monkeypatch.setattr(minilm, "is_downloaded", lambda: True)
    monkeypatch.setattr(vectors, "open_embedder", lambda name, settings: model)
    yield model
    model.may_answer.set()


def test_the_first_search_makes_the_vectors_that_it_needs_and_later_ones_reuse_them(
    index_of, open_index, toy
):
    index = index_of(TWINS | filler(1), "minilm")
    assert paths(open_index(index.project.root), "resize picture") == ["array.py", "photo.py"]
    first = index.search("resize picture")
    assert [one.path for one in first] == ["photo.py", "array.py"]
    toy.texts.clear()
    assert open_index(index.project.root, "minilm").search("resize picture") == first
    assert toy.texts == ["resize picture"]


def test_a_clear_hit_does_not_load_the_model(index_of, toy):
    assert paths(index_of(TWINS | filler(2), "minilm"), "step_1_7")[0] == "bulk/part_1.py"
    assert toy.texts == []


def test_a_slow_model_gives_the_answer_of_a_quick_one(index_of, toy):
    toy.may_answer.clear()
    threading.Timer(0.3, toy.may_answer.set).start()
    assert paths(index_of(TWINS, "minilm"), "resize picture") == ["photo.py", "array.py"]


def test_in_a_large_project_an_answer_does_not_depend_on_earlier_searches(
    index_of, toy, monkeypatch
):
    monkeypatch.setattr(meaning, "_MOST_CARDS", 2 * 3)
    monkeypatch.setattr(meaning, "_MOST_FILES", 3)
    index = index_of(TWINS | filler(3) | {"other.py": "def photo_album():\n    pass\n"}, "minilm")
    first = index.search("resize picture")
    assert len(toy.texts) <= 7
    index.search("sort the album by nothing")
    assert index.search("resize picture") == first


def test_a_model_that_loads_too_slowly_is_used_once_it_has_answered(index_of, toy, monkeypatch):
    index = index_of(TWINS, "minilm")
    monkeypatch.setattr(vectors, "TIMEOUT", 0)
    toy.may_answer.clear()
    assert paths(index, "pictureless") == []
    assert "did not answer within 0 s" in index.status.notice
    monkeypatch.setattr(vectors, "TIMEOUT", 60)
    toy.may_answer.set()
    wait_until(lambda: paths(index, "pictureless")[:1] == ["photo.py"])


def test_a_failing_model_is_reported_and_search_goes_on(index_of, toy):
    def embed(texts):
        raise CodemateError("The model is damaged.")

    toy.embed = embed
    index = index_of(TWINS, "minilm")
    assert paths(index, "resize picture") == ["array.py", "photo.py"]
    assert "damaged" in index.status.notice


def test_a_missing_model_is_fetched_once_behind_the_results(index_of, toy, monkeypatch):
    downloads = []
    monkeypatch.setattr(minilm, "is_downloaded", lambda: False)
    monkeypatch.setattr(
        vectors.Vectors, "download", lambda *_: downloads.append(1) or toy.may_answer.wait()
    )
    toy.may_answer.clear()
    index = index_of(TWINS, "minilm")
    assert paths(index, "resize") == paths(index, "resize picture") == ["array.py", "photo.py"]
    wait_until(lambda: downloads)
    assert (downloads, toy.texts) == ([1], [])


@pytest.mark.parametrize(("query", "is_guess"), [("zzqqxx", True), ("resize picture", False)])
def test_search_says_when_it_goes_by_meaning_alone(index_of, toy, monkeypatch, query, is_guess):
    monkeypatch.setenv("CODEMATE_RETRIEVAL_EMBEDDING_MODEL", "minilm")
    root = index_of(TWINS, "minilm").project.root
    result = CliRunner().invoke(program, ["-C", str(root), "search", query])
    assert ".py" in result.stdout
    assert ("No file has these words" in result.stderr) == is_guess
