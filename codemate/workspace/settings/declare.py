"""Declares a setting: a dataclass field with a default and one sentence of help."""

from copy import copy
from dataclasses import field
from typing import TypeVar

Value = TypeVar("Value")


def setting(default: Value, description: str, *, minimum: float = 0) -> Value:
    """`minimum` applies to numbers."""
    return field(
        default_factory=lambda: copy(default),
        metadata={"description": description, "minimum": minimum},
    )
