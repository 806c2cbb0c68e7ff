"""A chat's records: their form on the wire, their abridged form, and the reply in them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import orjson

from acpmuxd.common.json_access import object_at
from acpmuxd.common.types import Json

Record = tuple[int, int, str, str, str | None, bytes]
"""seq, at, dir, kind, turn id, and msg as JSON."""

KEPT_CHARACTERS = 1000
KEPT_ITEMS = 3
KEPT_FIELDS = 30


def describe(chat_id: str, record: Record) -> Json:
    seq, at, direction, kind, turn_id, msg = record
    return {
        "sessionId": chat_id,
        "seq": seq,
        "at": at,
        "dir": direction,
        "kind": kind,
        "turnId": turn_id,
        "msg": orjson.Fragment(msg),
    }


def reply_chunks(chunk_records: list[Record], turn_id: str) -> Iterator[tuple[str, bool]]:
    """Yields the text of each of the turn's own chunks, and whether it begins a later message."""
    for *_, turn, msg in chunk_records:
        update = orjson.loads(msg)
        marks = object_at(update, "_meta", "acpmux")
        if turn == turn_id and not isinstance(marks.get("parentToolCallId"), str):
            yield update["content"].get("text", ""), bool(marks.get("newMessage"))


def may_abridge(direction: str, kind: str) -> bool:
    """True for tool calls, thoughts, plans and `queued`. Replies and the rest stay whole."""
    return kind != "agent_message_chunk" if direction == "in" else kind == "queued"


def abridge(msg: bytes) -> bytes:
    """Returns a msg with the same fields, and only the start of each text, list and object."""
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
