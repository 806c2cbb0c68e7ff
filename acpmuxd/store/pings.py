"""Pings that `notify_command` has not yet delivered."""

import sqlite3
from typing import NamedTuple


class PingRow(NamedTuple):
    id: str
    chat_name: str
    event: str
    text: str
    made_at: int


class PingTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, ping: PingRow) -> None:
        self._sql.execute("INSERT INTO pings VALUES (?, ?, ?, ?, ?)", ping)

    def all(self) -> list[PingRow]:
        return list(map(PingRow._make, self._sql.execute("SELECT * FROM pings ORDER BY rowid")))

    def remove(self, ping_id: str) -> None:
        self._sql.execute("DELETE FROM pings WHERE id = ?", (ping_id,))
