"""The ledger: what each chat has used, by day, model and time."""

import sqlite3
from dataclasses import fields
from datetime import datetime, time, timedelta
from operator import attrgetter
from typing import Literal, NamedTuple

from acpmuxd.core.chat import ChatRef
from acpmuxd.core.limits.counters import Usage

Grouping = Literal["chat", "day", "model"]

_COLUMNS = ("input", "output", "cache_read", "cache_write", "cost", "turns", "incomplete")
_figures = attrgetter(*(field.name for field in fields(Usage)))
_SLOTS = ", ".join("?" * len(_COLUMNS))
# A figure stays null until an agent gives one.
_ADD = ", ".join(f"{c} = coalesce({c} + excluded.{c}, {c}, excluded.{c})" for c in _COLUMNS)
_KEYS = {"chat": "chat_id", "day": "day", "model": "model"}


class LedgerRow(NamedTuple):
    key: str
    """A chat's id, a day or a model."""
    name: str
    """By chat: its name now, or else the last that it had."""
    usage: Usage


def local_day(at: int) -> tuple[str, tuple[int, int]]:
    """Returns the host's date at a time, and when that day begins and ends."""
    day = datetime.fromtimestamp(at / 1000).date()
    start, end = (datetime.combine(each, time()).timestamp() for each in (day, day + timedelta(1)))
    return day.isoformat(), (round(start * 1000), round(end * 1000))


class Ledger:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, at: int, lineage: list[ChatRef], by_model: dict[str, Usage]) -> None:
        """Enters the usage of the first chat of `lineage`. The others are its ancestors."""
        day, chat = datetime.fromtimestamp(at / 1000).date().isoformat(), lineage[0]
        keys = "".join(f"/{ref.key}" for ref in lineage) + "/"
        for model, usage in by_model.items():
            ((day_id,),) = self._sql.execute(
                f"INSERT INTO usage_days VALUES (NULL, ?, ?, ?, ?, ?, {_SLOTS})"
                f" ON CONFLICT DO UPDATE SET name = excluded.name, {_ADD} RETURNING id",
                (day, keys, model, chat.id, chat.name, *_figures(usage)),
            )
            self._sql.execute(
                f"INSERT INTO usage_times VALUES (?, ?, {_SLOTS}) ON CONFLICT DO UPDATE SET {_ADD}",
                (at, day_id, *_figures(usage)),
            )

    def rows(self, by: Grouping, tree: ChatRef | None = None, since: int = 0) -> list[LedgerRow]:
        """Returns sums in the order of their keys, for a chat's tree or else the host."""
        day, (start, end) = local_day(since)
        about = "d.id, day, lineage, model, chat_id, name"
        whole_days = f"SELECT {about}, {', '.join(_COLUMNS)} FROM usage_days d WHERE day >= :day"
        first_day = (
            f"> :day UNION ALL SELECT {about}, {', '.join(f't.{c}' for c in _COLUMNS)}"
            " FROM usage_times t JOIN usage_days d ON d.id = day_id"
            " WHERE at >= :since AND at < :end AND day <= :day"
        )
        entries = whole_days if since == start else whole_days.replace(">= :day", first_day)
        found = self._sql.execute(
            # With max(), SQLite takes `name` from the newest row.
            f"SELECT max(id), {_KEYS[by]} AS key,"
            " coalesce((SELECT name FROM chats WHERE chats.id = chat_id), name),"
            f" {', '.join(f'sum({column})' for column in _COLUMNS)}"
            f" FROM ({entries}) WHERE instr(lineage, :tree) GROUP BY key ORDER BY key",
            {"day": day, "since": since, "end": end, "tree": f"/{tree.key}/" if tree else "/"},
        )
        return [LedgerRow(key, name, Usage(*figures)) for _, key, name, *figures in found]

    def total(self, tree: ChatRef | None = None, since: int = 0) -> Usage:
        return sum((row.usage for row in self.rows("day", tree, since)), Usage())

    def today(self, now: int) -> tuple[tuple[int, int], Usage]:
        _, bounds = local_day(now)
        return bounds, self.total(since=bounds[0])
