"""The tables of work that follows a commit and must survive a crash: pings and deletions."""

import sqlite3
from typing import NamedTuple


class PingRow(NamedTuple):
    id: str
    chat_name: str
    event: str
    text: str
    made_at: int


class PingTable:
    """Pings that `notify_command` has not yet delivered."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, ping: PingRow) -> None:
        self._sql.execute("INSERT INTO pings VALUES (?, ?, ?, ?, ?)", ping)

    def all(self) -> list[PingRow]:
        return list(map(PingRow._make, self._sql.execute("SELECT * FROM pings ORDER BY rowid")))

    def remove(self, ping_id: str) -> None:
        self._sql.execute("DELETE FROM pings WHERE id = ?", (ping_id,))


class TrashTable:
    """Paths within the state folder that are still to be deleted."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, path: str) -> None:
        self._sql.execute("INSERT OR IGNORE INTO trash VALUES (?)", (path,))

    def page(self, after: str, limit: int) -> list[str]:
        query = "SELECT path FROM trash WHERE path > ? ORDER BY path LIMIT ?"
        return [path for (path,) in self._sql.execute(query, (after, limit))]

    def remove(self, paths: list[str]) -> None:
        self._sql.executemany("DELETE FROM trash WHERE path = ?", zip(paths))
