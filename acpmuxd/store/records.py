"""Each chat's log."""

import sqlite3
from contextlib import closing

SEQ_BITS = 36
LAST_SEQ = 2**SEQ_BITS - 1
PAGE_BYTES = 4 * 2**20

Record = tuple[int, int, str, str, str | None, bytes]
"""seq, at, dir, kind, turn id, and msg as JSON."""


class RecordTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def append(self, chat_key: int, records: list[Record]) -> None:
        # The key is in the statement so that the rows need no copy; each chat's is cached.
        self._sql.executemany(
            f"INSERT INTO records VALUES ({chat_key << SEQ_BITS} + ?, ?, ?, ?, ?, ?)", records
        )

    def page(
        self,
        chat_key: int,
        after: int,
        through: int,
        limit: int,
        kinds: list[str] | None = None,
        from_end: bool = False,
    ) -> tuple[list[Record], bool]:
        """Oldest first, and whether more lie beyond. A page of large records ends early."""
        base = chat_key << SEQ_BITS
        of_kinds = "" if kinds is None else f"AND kind IN ({','.join('?' * len(kinds))})"
        query = (
            "SELECT id - ?, at, dir, kind, turn_id, msg FROM records WHERE id > ? AND id <= ?"
            f" {of_kinds} ORDER BY id {'DESC' if from_end else 'ASC'}"
        )
        records: list[Record] = []
        room, more = PAGE_BYTES, False
        values = (base, base + after, base + through, *(kinds or ()))
        with closing(self._sql.execute(query, values)) as rows:
            for row in rows:
                room -= len(row[5])
                if more := len(records) == limit or (room < 0 and bool(records)):
                    break
                records.append(row)
        return (records[::-1] if from_end else records), more

    def remove_all(self, chat_key: int) -> None:
        base = chat_key << SEQ_BITS
        self._sql.execute("DELETE FROM records WHERE id BETWEEN ? AND ?", (base, base + LAST_SEQ))
