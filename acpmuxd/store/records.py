"""Each chat's log.

A run of an agent's updates that differ only in seq and msg shares a row: it has the id of the last
one, and their msgs one a line. A row for each chunk would double the cost of streaming.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

SEQ_BITS = 36
LAST_SEQ = 2**SEQ_BITS - 1
PAGE_BYTES = 4 * 2**20
LONGEST_RUN = 256

Record = tuple[int, int, str, str, str | None, bytes]
"""seq, at, dir, kind, turn id, and msg as JSON."""

_shared_fields = itemgetter(1, 2, 3, 4)
_msg = itemgetter(5)


def _packed(base: int, records: list[Record]) -> Iterator[Record]:
    for (at, direction, kind, turn_id), group in groupby(records, _shared_fields):
        alike = list(group)
        # The hub's own records have a row each, since the prompts table points at them.
        length = LONGEST_RUN if direction == "in" else 1
        for start in range(0, len(alike), length):
            run = alike[start : start + length]
            yield base + run[-1][0], at, direction, kind, turn_id, b"\n".join(map(_msg, run))


def _unpacked(row: Record, after: int, through: int) -> list[Record]:
    last, at, direction, kind, turn_id, lines = row
    msgs = lines.split(b"\n")
    return [
        (seq, at, direction, kind, turn_id, msg)
        for seq, msg in enumerate(msgs, last - len(msgs) + 1)
        if after < seq <= through
    ]


class RecordTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def append(self, chat_key: int, records: list[Record]) -> None:
        rows = _packed(chat_key << SEQ_BITS, records)
        self._sql.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)", rows)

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
        last_row = min(through + LONGEST_RUN, LAST_SEQ)
        order = -1 if from_end else 1
        records: list[Record] = []
        room = PAGE_BYTES
        values = (base, base + after, base + last_row, *(kinds or ()))
        with closing(self._sql.execute(query, values)) as rows:
            for row in rows:
                for record in _unpacked(row, after, through)[::order]:
                    room -= len(record[5])
                    if len(records) == limit or (room < 0 and records):
                        return records[::order], True
                    records.append(record)
        return records[::order], False

    def remove_all(self, chat_key: int) -> None:
        base = chat_key << SEQ_BITS
        self._sql.execute("DELETE FROM records WHERE id BETWEEN ? AND ?", (base, base + LAST_SEQ))
