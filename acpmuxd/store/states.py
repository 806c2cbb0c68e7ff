"""Turning stored JSON back into the rules' own types."""

import sqlite3
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")


class Unreadable(sqlite3.DataError):
    """A sound row that holds nonsense. To its reader, that is damage like any other."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def deserialize(kind: type[T], stored: Any) -> T:
    try:
        value: T = _adapter(kind).validate_python(stored)  # type: ignore[arg-type]
    except ValidationError:
        raise Unreadable(f"a stored {kind.__name__.lower()} cannot be read") from None
    return value
