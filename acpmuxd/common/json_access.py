"""Reads one value out of JSON in which any part may be missing or of the wrong type.

These suit a single look-up, and the path of a streamed chunk. For a frame with several fields, see
the models built on `acpmuxd.agents.frames`.
"""

from typing import Any

from acpmuxd.common.types import Json


def at(value: Any, *path: str) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def text_at(value: Any, *path: str) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def object_at(value: Any, *path: str) -> Json:
    found = at(value, *path)
    return found if isinstance(found, dict) else {}


def list_at(value: Any, *path: str) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def objects_at(value: Any, *path: str) -> list[Json]:
    return [item for item in list_at(value, *path) if isinstance(item, dict)]
