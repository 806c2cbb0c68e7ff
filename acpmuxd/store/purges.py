"""Purged chats whose rows are still being deleted."""

import sqlite3
from contextlib import closing

from acpmuxd.store.records import LAST_SEQ, SEQ_BITS

_ROW_BYTES = 1024
"""The estimated overhead of deleting a row, since the pages of its indexes change too."""

_OF_CHAT = f"rowid BETWEEN :key << {SEQ_BITS} AND (:key << {SEQ_BITS}) + {LAST_SEQ}"
# Each is a table, its large column, and the chat's rows in it. The newest go first: they lie
# nearest the file's end, so fewer pages have to move.
_ROWS = (
    ("records", "msg", f"{_OF_CHAT} ORDER BY rowid DESC"),
    ("abridged", "msg", f"{_OF_CHAT} ORDER BY rowid DESC"),
    ("prompts", "state", "chat = :key"),
    ("tasks", "task", "chat_id = :id AND end_order > 0 ORDER BY end_order DESC"),
)


class PurgeTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, chat_key: int) -> None:
        """Marks a chat as purged. Call it before the chat's own row is removed."""
        self._sql.execute("INSERT INTO purged SELECT key, id FROM chats WHERE key = ?", (chat_key,))

    def unfinished(self) -> bool:
        """True if any purged chat may still have rows."""
        return self._sql.execute("SELECT 1 FROM purged").fetchone() is not None

    def delete_rows(self, max_bytes: int) -> None:
        """Deletes about `max_bytes` of one purged chat's rows, and at least one row.

        A chat with no rows left is taken off the list.
        """
        chats = self._sql.execute("SELECT key, id FROM purged LIMIT 1").fetchall()
        for key, chat_id in chats:
            room = max_bytes
            for table, column, where in _ROWS:
                query = f"SELECT rowid, length({column}) FROM {table} WHERE {where}"
                rowids = []
                with closing(self._sql.execute(query, {"key": key, "id": chat_id})) as rows:
                    for rowid, size in rows:
                        rowids.append(rowid)
                        if (room := room - size - _ROW_BYTES) <= 0:
                            break
                self._delete(table, rowids, overwrite=room > -max_bytes)
                if room <= 0:
                    return
            self._sql.execute("DELETE FROM purged WHERE key = ?", (key,))

    def _delete(self, table: str, rowids: list[int], overwrite: bool) -> None:
        """Deletes rows, and with `overwrite` zeroes their pages.

        Overwriting takes as much room in the log as the rows had, which is too much for a large
        row.
        """
        self._sql.execute(f"PRAGMA secure_delete = {'ON' if overwrite else 'FAST'}")
        try:
            self._sql.executemany(f"DELETE FROM {table} WHERE rowid = ?", zip(rowids))
        finally:
            self._sql.execute("PRAGMA secure_delete = ON")
