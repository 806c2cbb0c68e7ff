"""The tables of chats: their names, their state and their secrets."""

import json
import sqlite3
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

import orjson
from pydantic import TypeAdapter, ValidationError

from acpmuxd.common.types import Json
from acpmuxd.core.chat import Chat, ChatRef
from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.team.briefing_text import Child

_LAST_KEY = 2**62

T = TypeVar("T")


class UnreadableRow(sqlite3.DataError):
    """A row whose JSON does not fit its type. It is reported as damage to the database."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def deserialize(kind: type[T], stored: Any) -> T:
    """Returns stored JSON as one of `core`'s dataclasses, or raises UnreadableRow."""
    try:
        value: T = _adapter(kind).validate_python(stored)  # type: ignore[arg-type]
    except ValidationError:
        raise UnreadableRow(f"a stored {kind.__name__.lower()} cannot be read") from None
    return value


def _field(name: str) -> str:
    return f"json_extract(CAST(state AS TEXT), '$.{name}')"


class ChatRow(NamedTuple):
    key: int
    is_active: bool
    chat: Chat


@dataclass(slots=True, frozen=True)
class Secrets:
    """What a chat's agent is started with, and no client may read."""

    token: str
    env: dict[str, str]
    mcp_servers: list[Json]
    umask: int | None = None


class ChatTable:
    """Chats. A `key` is a chat's row number, and the column `live` is `is_active`."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, chat: Chat, secrets: Secrets, key: RequestKey) -> None:
        added = self._sql.execute(
            "INSERT INTO chats (id, name, parent, idempotency_key, fingerprint, state, summary)"
            " VALUES (?, ?, ?, ?, ?, ?, '')",
            (chat.id, chat.name, chat.parent, *key, orjson.dumps(chat)),
        )
        assert added.lastrowid is not None
        self.save_secrets(added.lastrowid, secrets)

    def save_secrets(self, key: int, secrets: Secrets) -> None:
        # Unlike orjson, json keeps the surrogates that stand for an environment's raw bytes.
        self._sql.execute("REPLACE INTO secrets VALUES (?, ?)", (key, json.dumps(asdict(secrets))))

    def save(self, key: int, chat: Chat, summary: bytes) -> None:
        self._sql.execute(
            "UPDATE chats SET state = ?, summary = ? WHERE key = ?",
            (orjson.dumps(chat), summary, key),
        )

    def save_index(self, key: int, name: str, is_active: bool) -> None:
        """Updates the columns by which a chat is looked up."""
        self._sql.execute(
            "UPDATE chats SET name = ?, live = ? WHERE key = ?", (name, is_active, key)
        )

    def set_parent(self, key: int, parent: str | None) -> None:
        self._sql.execute("UPDATE chats SET parent = ? WHERE key = ?", (parent, key))

    def remove(self, key: int) -> None:
        self._sql.execute("DELETE FROM chats WHERE key = ?", (key,))
        self._sql.execute("DELETE FROM secrets WHERE chat = ?", (key,))

    def load(self, chat_id: str) -> ChatRow | None:
        query = "SELECT key, live, state FROM chats WHERE id = ?"
        row = self._sql.execute(query, (chat_id,)).fetchone()
        return row and ChatRow(row[0], bool(row[1]), deserialize(Chat, orjson.loads(row[2])))

    def secrets(self, chat_id: str) -> Secrets:
        query = "SELECT secrets FROM secrets JOIN chats ON key = chat WHERE id = ?"
        (stored,) = self._sql.execute(query, (chat_id,)).fetchone()
        return Secrets(**json.loads(stored))

    def _refs(self, where: str, *values: object) -> list[ChatRef]:
        rows = self._sql.execute(f"SELECT key, id, name, parent FROM chats WHERE {where}", values)
        return [ChatRef(*row) for row in rows]

    def with_id(self, chat_id: str) -> ChatRef | None:
        return next(iter(self._refs("id = ?", chat_id)), None)

    def named(self, name: str) -> ChatRef | None:
        return next(iter(self._refs("name = ?", name)), None)

    def with_request_key(self, key: RequestKey) -> ChatRef | None:
        """Returns the chat that this idempotency key made, if any.

        Raises a Refusal if the key came with another request.
        """
        query = "SELECT id, fingerprint FROM chats WHERE idempotency_key = ?"
        for chat_id, fingerprint in self._sql.execute(query, (key.key,)).fetchall():
            key.check_repeat(fingerprint)
            return self.with_id(chat_id)
        return None

    def with_id_prefix(self, prefix: str) -> list[ChatRef]:
        return self._refs("id >= ? AND id < ? LIMIT 5", prefix, prefix + "~")

    def children(self, chat_id: str) -> list[ChatRef]:
        return self._refs("parent = ?", chat_id)

    def open_children(self, chat_id: str) -> list[Child]:
        fields = ", ".join(
            f"json_extract(CAST(summary AS TEXT), '$.{name}')"
            for name in ("status", "blockedBy", "problem")
        )
        rows = self._sql.execute(
            f"SELECT name, {fields} FROM chats WHERE parent = ?"
            " AND json_valid(CAST(summary AS TEXT)) ORDER BY key",
            (chat_id,),
        )
        return [child for child in map(Child._make, rows) if child.status != "closed"]

    def descendants(self, chat_id: str) -> list[ChatRef]:
        found = self.children(chat_id)
        for member in found:
            found += self.children(member.id)
        return found

    def active(self) -> list[ChatRef]:
        return self._refs("live")

    def not_closed(self) -> list[ChatRef]:
        return self._refs(f"NOT {_field('closed')}")

    def open_or_paused(self) -> list[ChatRef]:
        return self._refs(f"NOT {_field('closed')} OR {_field('paused')}")

    def count_open_in_family(self, chat: Chat) -> int:
        ancestors = self.ancestors(chat)
        (found,) = self._sql.execute(
            "WITH RECURSIVE tree (id) AS (SELECT ? UNION ALL"
            " SELECT chats.id FROM chats JOIN tree ON parent = tree.id)"
            f" SELECT count(*) FROM tree JOIN chats USING (id) WHERE NOT {_field('closed')}",
            (ancestors[-1].id if ancestors else chat.id,),
        ).fetchone()
        return int(found)

    def ancestors(self, chat: Chat) -> list[ChatRef]:
        """Returns the chat's parent, that chat's parent, and so on."""
        found, parent = [], chat.parent
        while parent and (ref := self.with_id(parent)):
            found.append(ref)
            parent = ref.parent
        return found

    def names(self, limit: int) -> list[str]:
        rows = self._sql.execute("SELECT name FROM chats ORDER BY key DESC LIMIT ?", (limit,))
        return [name for (name,) in rows]

    def count(self) -> int:
        return int(self._sql.execute("SELECT count(*) FROM chats").fetchone()[0])

    def summary(self, chat_id: str) -> bytes | None:
        row = self._sql.execute("SELECT summary FROM chats WHERE id = ?", (chat_id,)).fetchone()
        return row and row[0]  # type: ignore[no-any-return]

    def summaries(self, before_key: int | None, limit: int) -> sqlite3.Cursor:
        """Returns rows of key, id and summary, newest first."""
        return self._sql.execute(
            "SELECT key, id, summary FROM chats WHERE key < ? ORDER BY key DESC LIMIT ?",
            (before_key or _LAST_KEY, limit),
        )
