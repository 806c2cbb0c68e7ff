"""The table of the host's pause, its outages and its budgets."""

import sqlite3

import orjson

from acpmuxd.core.limits.host import Budget, Host, Outage
from acpmuxd.store.chats import deserialize


class BrakeTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def load(self, host: Host) -> None:
        for kind, key, state in self._sql.execute("SELECT * FROM brakes").fetchall():
            if kind == "pause":
                host.set_paused(True)
            elif kind == "outage":
                host.set_outage(key, deserialize(Outage, orjson.loads(state)))
            else:
                host.set_budget(key, deserialize(Budget, orjson.loads(state)))
        host.changed.clear()

    def save_changes(self, host: Host) -> None:
        while host.changed:
            kind, key = host.changed.pop()
            of_kind = host.outages if kind == "outage" else host.budgets
            if state := host.paused if kind == "pause" else of_kind.get(key):
                row = kind, key, orjson.dumps(state)
                self._sql.execute("REPLACE INTO brakes VALUES (?, ?, ?)", row)
            else:
                self._sql.execute("DELETE FROM brakes WHERE kind = ? AND key = ?", (kind, key))
