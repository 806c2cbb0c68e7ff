"""Cutting a record down to what a transcript prints of it."""

from itertools import islice
from typing import Any

import orjson

KEPT_CHARACTERS = 1000
KEPT_ITEMS = 3
KEPT_FIELDS = 30


def may_abridge(direction: str, kind: str) -> bool:
    """Replies and the hub's own records stay whole, but for the copy of a prompt in `queued`."""
    return kind != "agent_message_chunk" if direction == "in" else kind == "queued"


def abridge(msg: bytes) -> bytes:
    """The same fields, with only the start of each text, list and object in them."""
    if len(msg) <= KEPT_CHARACTERS:
        return msg
    return orjson.dumps({name: _start_of(value) for name, value in orjson.loads(msg).items()})


def _start_of(value: Any) -> Any:
    if isinstance(value, str):
        return value[:KEPT_CHARACTERS]
    if isinstance(value, list):
        return [_start_of(item) for item in value[:KEPT_ITEMS]]
    if isinstance(value, dict):
        return {name: _start_of(item) for name, item in islice(value.items(), KEPT_FIELDS)}
    return value
