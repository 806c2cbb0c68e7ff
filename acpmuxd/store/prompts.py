"""The table of every prompt that a chat has accepted, answered or not.

A row holds the prompt's state. Its text is stored once, in the `queued` record at `text_seq`.
"""

import sqlite3
from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter

import orjson

from acpmuxd.core.queue.prompts import HUB, Done, Prompt
from acpmuxd.store.chats import deserialize
from acpmuxd.store.records import SEQ_BITS, is_purged

_IN_THE_RECORD = ("content", "provenance")
# Most prompts leave all of these at their defaults, and a drain stores thousands at once.
_RARE = ("is_assignment", "is_question", "answer", "is_rider", "cut", "cut_replies")
_STORED = tuple(f.name for f in fields(Prompt) if f.name not in (*_IN_THE_RECORD, *_RARE))
_stored_values, _rare_values = attrgetter(*_STORED), attrgetter(*_RARE)
_RARE_DEFAULTS = _rare_values(Prompt("", "", HUB, []))
_SELECT = (
    "SELECT state, msg FROM prompts {} JOIN records"
    f" ON records.id = (chat << {SEQ_BITS}) + text_seq WHERE chat = ? AND "
)


def _serialize(prompt: Prompt) -> bytes:
    state = dict(zip(_STORED, _stored_values(prompt), strict=True))
    if (rare := _rare_values(prompt)) != _RARE_DEFAULTS:
        state.update(zip(_RARE, rare, strict=True))
    return orjson.dumps(state)


def _deserialize(state: bytes, msg: bytes) -> Prompt:
    queued = orjson.loads(msg)
    provenance = queued.get("_meta", {}).get("provenance")
    return deserialize(
        Prompt, orjson.loads(state) | {"content": queued["prompt"], "provenance": provenance}
    )


class PromptTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def save(self, chat_key: int, prompts: Iterable[Prompt]) -> None:
        if is_purged(self._sql, chat_key):
            return  # A purge answers the whole queue, and may have no room to store that.
        self._sql.executemany(
            "INSERT INTO prompts VALUES (?, ?, ?, ?, ?) ON CONFLICT (chat, id) DO UPDATE"
            " SET live = excluded.live, text_seq = excluded.text_seq, state = excluded.state",
            (
                (
                    chat_key,
                    prompt.id,
                    not isinstance(prompt.state, Done),
                    prompt.text_seq,
                    _serialize(prompt),
                )
                for prompt in prompts
            ),
        )

    def unanswered(self, chat_key: int) -> list[Prompt]:
        rows = self._sql.execute(_SELECT.format("INDEXED BY live_prompts") + "live", (chat_key,))
        return [_deserialize(*row) for row in rows]

    def find(self, chat_key: int, prompt_id: str) -> Prompt | None:
        query = _SELECT.format("") + "prompts.id = ?"
        row = self._sql.execute(query, (chat_key, prompt_id)).fetchone()
        return _deserialize(*row) if row else None
