from pathlib import Path
from typing import Annotated, Literal, Optional

import pytest
from pydantic import BaseModel, Field

from codemate.errors import CodemateError
from codemate.tools.parameters import Parameters, _trimmed


class Box(BaseModel):
    side: int


def scalars(
    name: str,
    count: Annotated[int, "How many."] = 1,
    share: float | None = None,
    flag: Annotated[Optional[bool], "On or off."] = None,  # noqa: UP045
    scope: Literal["a", "b"] = "a",
    json: str = "",
): ...


def others(path: Path, box: Box | None = None, limit: Annotated[int, Field(ge=1)] = 1): ...


def test_scalars_are_described_as_pydantic_would():
    parameters = Parameters(scalars, is_method=False)
    assert parameters.schema == _trimmed(parameters._model.model_json_schema())


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"name": "x", "count": None, "other": 1}, {"name": "x", "count": 1}),
        ({"name": "x", "count": "2", "flag": "true"}, {"count": 2, "flag": True}),
        ({"name": "x", "share": 2, "scope": "b"}, {"share": 2.0, "scope": "b"}),
    ],
)
def test_arguments_are_converted_and_null_means_left_out(given, expected):
    checked = {"count": 1} | Parameters(scalars, is_method=False).checked(given)
    assert {name: repr(checked[name]) for name in expected} == {
        name: repr(value) for name, value in expected.items()
    }


@pytest.mark.parametrize(
    ("function", "given", "wrong"),
    [
        (scalars, {}, "name"),
        (scalars, {"name": None}, "name"),
        (scalars, {"name": "x", "scope": "c"}, "scope"),
        (others, {"path": "a", "limit": 0}, "limit"),
    ],
)
def test_wrong_arguments_are_named(function, given, wrong):
    with pytest.raises(CodemateError, match=f"Wrong arguments: {wrong}"):
        Parameters(function, is_method=False).checked(given)


def test_any_type_that_pydantic_knows_will_do():
    parameters = Parameters(others, is_method=False)
    assert parameters.schema["properties"]["limit"]["minimum"] == 1
    checked = parameters.checked({"path": "a", "box": {"side": "2"}})
    assert checked == {"path": Path("a"), "box": Box(side=2), "limit": 1}
