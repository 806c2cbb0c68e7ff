"""Turning stored JSON back into the rules' own types."""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def revive(kind: type[T], stored: Any) -> T:
    value: T = _adapter(kind).validate_python(stored)  # type: ignore[arg-type]
    return value
