"""Each chat's log.

A run of an agent's updates that differ only in seq and msg shares a row: it has the id of the last
one, and their msgs one a line. A row for each chunk would double the cost of streaming.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

from acpmuxd.core.view.records import Record, abridge, may_abridge

SEQ_BITS = 36
LAST_SEQ = 2**SEQ_BITS - 1
PAGE_BYTES = 4 * 2**20
LONGEST_RUN = 256
LARGE_ROW_BYTES = 16 * 1024
"""A larger row is read only if a page has room for it, and is stored abridged as well."""

_shared_fields = itemgetter(1, 2, 3, 4)
_msg = itemgetter(5)


def _packed(base: int, records: list[Record]) -> Iterator[Record]:
    """Yields the rows for these records, with each run of an agent's updates in one row."""
    for (at, direction, kind, turn_id), group in groupby(records, _shared_fields):
        alike = list(group)
        # The hub's own records have a row each, since the prompts table points at them.
        length = LONGEST_RUN if direction == "in" else 1
        for start in range(0, len(alike), length):
            run = alike[start : start + length]
            yield base + run[-1][0], at, direction, kind, turn_id, b"\n".join(map(_msg, run))


def _unpacked(row: Record, after: int, through: int) -> list[Record]:
    """Returns the row's records whose seq is above `after` and at most `through`."""
    last, at, direction, kind, turn_id, lines = row
    msgs = lines.split(b"\n")
    return [
        (seq, at, direction, kind, turn_id, msg)
        for seq, msg in enumerate(msgs, last - len(msgs) + 1)
        if after < seq <= through
    ]


def _abridged(lines: bytes) -> bytes:
    return b"\n".join(map(abridge, lines.split(b"\n")))


def is_purged(sql: sqlite3.Connection, chat_key: int) -> bool:
    return sql.execute("SELECT 1 FROM purged WHERE key = ?", (chat_key,)).fetchone() is not None


class RecordTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def append(self, chat_key: int, records: list[Record]) -> None:
        rows = list(_packed(chat_key << SEQ_BITS, records))
        self._sql.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", rows)
        for row_id, _, direction, kind, _, lines in rows:
            if len(lines) > LARGE_ROW_BYTES and may_abridge(direction, kind):
                self._sql.execute("INSERT INTO abridged VALUES (?, ?)", (row_id, _abridged(lines)))

    def page(
        self,
        chat_key: int,
        after: int,
        through: int,
        limit: int,
        kinds: list[str] | None = None,
        from_end: bool = False,
        abridged: bool = False,
    ) -> tuple[list[Record], bool]:
        """Returns a page of records, oldest first, and whether more lie beyond.

        A page of large records ends early.
        """
        if after >= through or is_purged(self._sql, chat_key):
            return [], False
        base = chat_key << SEQ_BITS
        of_kinds = "" if kinds is None else f"AND kind IN ({','.join('?' * len(kinds))})"
        # length() reads no more of a blob than its size.
        query = (
            "SELECT id - ?, at, dir, kind, turn_id, length(msg),"
            f" CASE WHEN length(msg) <= {LARGE_ROW_BYTES} THEN msg END FROM records"
            f" WHERE id > ? AND id <= ? {of_kinds} ORDER BY id {'DESC' if from_end else 'ASC'}"
        )
        order = -1 if from_end else 1
        records: list[Record] = []
        room = PAGE_BYTES
        values = (base, base + after, self._row_holding(base, through), *(kinds or ()))
        with closing(self._sql.execute(query, values)) as rows:
            for last, at, direction, kind, turn_id, size, lines in rows:
                if len(records) == limit:
                    return records[::order], True
                shorten = abridged and may_abridge(direction, kind)
                if shorten and lines is None:
                    lines = self._msg("abridged", base + last)
                if lines is None:
                    if size > room and records:
                        return records[::order], True
                    lines = self._msg("records", base + last)
                room -= len(lines)
                row = (last, at, direction, kind, turn_id, _abridged(lines) if shorten else lines)
                records += _unpacked(row, after, through)[::order]
                if len(records) > limit:
                    return records[:limit][::order], True
                if room < 0:
                    limit = len(records)
        return records[::order], False

    def _row_holding(self, base: int, seq: int) -> int:
        query = "SELECT min(id) FROM records WHERE id BETWEEN ? AND ?"
        (row_id,) = self._sql.execute(query, (base + seq, base + LAST_SEQ)).fetchone()
        return int(row_id or base + seq)

    def _msg(self, table: str, row_id: int) -> bytes | None:
        row = self._sql.execute(f"SELECT msg FROM {table} WHERE id = ?", (row_id,)).fetchone()
        return bytes(row[0]) if row else None
