"""Describes a function's parameters to a model, and checks the arguments that it gives.

pydantic has the last word on both. It is slow to load, so it is not asked about a string, a number
or a flag that is given as just that.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from codemate.errors import CodemateError
from codemate.tools.tool import ToolContext

if TYPE_CHECKING:
    from pydantic import BaseModel

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


@dataclass(frozen=True)
class _Parameter:
    """One that the model fills in. Without a `default`, that is an ellipsis."""

    hint: Any
    default: Any

    @property
    def description(self) -> str:
        notes = getattr(self.hint, "__metadata__", ())
        return " ".join(note for note in notes if isinstance(note, str))

    @property
    def kind(self) -> Any:
        """Its type, less a description, and less None if that is the default."""
        kind, *notes = get_args(self.hint) if get_origin(self.hint) is Annotated else [self.hint]
        if not all(isinstance(note, str) for note in notes):
            return self.hint
        if self.default is None and get_origin(kind) in (Union, UnionType):
            others = [one for one in get_args(kind) if one is not NoneType]
            return others[0] if len(others) == 1 else kind
        return kind

    def scalar_schema(self) -> dict[str, Any] | None:
        choices = get_args(self.kind) if get_origin(self.kind) is Literal else ()
        kind = str if choices[1:] and {*map(type, choices)} == {str} else self.kind
        is_plain = self.default in (..., None) or type(self.default) in _SCALARS
        if not (isinstance(kind, type) and kind in _SCALARS and is_plain):
            return None
        schema = {} if self.default in (..., None) else {"default": self.default}
        schema |= {"description": self.description} if self.description else {}
        schema |= {"enum": list(choices)} if choices else {}
        return schema | {"type": _SCALARS[kind]}


class Parameters:
    """Those of one function. One of type ToolContext is among `contexts`, and hidden."""

    def __init__(self, function: Callable[..., Any], *, is_method: bool) -> None:
        hints = get_type_hints(function, include_extras=True)
        declared = [*inspect.signature(function).parameters.values()][1 if is_method else 0 :]
        self.contexts = [one.name for one in declared if _is_context(hints.get(one.name))]
        self._name = function.__name__
        self._taken = {
            one.name: _Parameter(
                hints.get(one.name, Any), ... if one.default is one.empty else one.default
            )
            for one in declared
            if one.name not in self.contexts
        }

    @property
    def names(self) -> list[str]:
        return list(self._taken)

    @cached_property
    def schema(self) -> dict[str, Any]:
        properties = {name: one.scalar_schema() for name, one in self._taken.items()}
        if not all(properties.values()):
            return _trimmed(self._model.model_json_schema())
        required = [name for name, one in self._taken.items() if one.default is ...]
        schema: dict[str, Any] = {"properties": properties}
        return schema | ({"required": required} if required else {}) | {"type": "object"}

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments to call the function with. Unknown ones are left out."""
        # Models write null for an argument that they mean to leave out.
        given = {
            name: arguments[name]
            for name, one in self._taken.items()
            if name in arguments and (arguments[name] is not None or one.default is ...)
        }
        if all(
            type(given[name]) is one.kind if name in given else one.default is not ...
            for name, one in self._taken.items()
        ) and all(one.scalar_schema() for one in self._taken.values()):
            return given
        return self._converted(given)

    def _converted(self, given: dict[str, Any]) -> dict[str, Any]:
        from pydantic import ValidationError

        try:
            checked = self._model.model_validate(given)
        except ValidationError as error:
            problems = (f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
            told = f"Wrong arguments: {'; '.join(problems)}."
            raise CodemateError(told, "Call again.") from error
        return {name: value for name, (_, value) in zip(self._taken, checked, strict=True)}

    @cached_property
    def _model(self) -> "type[BaseModel]":
        from pydantic import Field, create_model

        # Aliased, because pydantic reserves names such as `schema` and `json`.
        fields: dict[str, Any] = {
            f"field{at}": (
                one.hint,
                Field(one.default, alias=name, description=one.description or None),
            )
            for at, (name, one) in enumerate(self._taken.items())
        }
        return create_model(self._name, **fields)


def _is_context(hint: object) -> bool:
    return isinstance(hint, type) and issubclass(hint, ToolContext)


def _trimmed(schema: dict[str, Any]) -> dict[str, Any]:
    """Titles only repeat the names, and every request would pay for them."""
    for described in (schema, *schema["properties"].values()):
        described.pop("title", None)
        # An argument that may be left out need not be nullable too, which some servers refuse.
        if described.get("default", ...) is None:
            del described["default"]
            kinds = [kind for kind in described.get("anyOf", ()) if kind != {"type": "null"}]
            if len(kinds) == 1:
                del described["anyOf"]
                described.update(kinds[0])
    return schema
