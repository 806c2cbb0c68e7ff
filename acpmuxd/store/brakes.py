"""The table of the host's pause, limits, outages and budgets."""

import sqlite3

import orjson

from acpmuxd.core.limits.host import Budget, Host, Limits, Outage
from acpmuxd.store.chats import deserialize


class BrakeTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def load(self, host: Host) -> None:
        for kind, key, state in self._sql.execute("SELECT * FROM brakes").fetchall():
            if kind == "pause":
                host.set_paused(True)
            elif kind == "limits":
                host.set_limits(deserialize(Limits, orjson.loads(state)))
            elif kind == "outage":
                host.set_outage(key, deserialize(Outage, orjson.loads(state)))
            else:
                host.set_budget(key, deserialize(Budget, orjson.loads(state)))
        host.changed.clear()

    def save_changes(self, host: Host) -> None:
        while host.changed:
            kind, key = host.changed.pop()
            states = {
                "pause": host.paused,
                "limits": host.limits,
                "outage": host.outages.get(key),
                "budget": host.budgets.get(key),
            }
            if state := states[kind]:
                row = kind, key, orjson.dumps(state)
                self._sql.execute("REPLACE INTO brakes VALUES (?, ?, ?)", row)
            else:
                self._sql.execute("DELETE FROM brakes WHERE kind = ? AND key = ?", (kind, key))
