"""The table of tasks, each stored as the JSON that clients get, and the specs of queued ones."""

import sqlite3
from typing import NamedTuple

import orjson

from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.limits.counters import Hops
from acpmuxd.core.queue.prompts import NOTICE_PREFIX
from acpmuxd.core.tasks import Task


class EndedRow(NamedTuple):
    end_order: int
    chat_id: str | None
    status: str
    task: bytes


def _deserialize(stored: bytes, hops: bytes | None) -> Task:
    total, idle, chain = orjson.loads(hops) if hops else (0, 0, ())
    return Task.from_json(orjson.loads(stored), Hops(total, idle, tuple(chain)))


class TaskTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, task: Task, key: RequestKey) -> int:
        """Stores a new task, and returns its place in the order of asking."""
        hops = orjson.dumps((task.hops.total, task.hops.idle, task.hops.chain))
        added = self._sql.execute(
            "INSERT INTO tasks"
            " (id, chat_id, idempotency_key, fingerprint, state, status, task, hops)"
            " VALUES (?, ?, ?, ?, ?, 'running', ?, ?)",
            (task.id, task.chat_id, *key, task.state, orjson.dumps(task.to_json()), hops),
        )
        assert added.lastrowid is not None
        return added.lastrowid

    def save_spec(self, task_id: str, spec: bytes) -> None:
        self._sql.execute("INSERT INTO queued_specs VALUES (?, ?)", (task_id, spec))

    def spec(self, task_id: str) -> bytes | None:
        query = "SELECT spec FROM queued_specs WHERE task_id = ?"
        row = self._sql.execute(query, (task_id,)).fetchone()
        return bytes(row[0]) if row else None

    def remove_spec(self, task_id: str) -> None:
        self._sql.execute("DELETE FROM queued_specs WHERE task_id = ?", (task_id,))

    def queued_without_spec(self) -> list[str]:
        rows = self._sql.execute(
            "SELECT id FROM tasks WHERE state = 'queued'"
            " AND id NOT IN (SELECT task_id FROM queued_specs) ORDER BY rowid"
        )
        return [task_id for (task_id,) in rows]

    def save_start(self, task: Task) -> None:
        """Stores a queued task as running, and drops its spec."""
        query = "UPDATE tasks SET state = 'running', task = ? WHERE id = ?"
        self._sql.execute(query, (orjson.dumps(task.to_json()), task.id))
        self.remove_spec(task.id)

    def save_end(self, task: Task, owes_notice: bool) -> None:
        assert task.end is not None
        self._sql.execute(
            "UPDATE tasks SET state = ?, status = ?, ended_at = ?, owes_notice = ?, task = ?,"
            " end_order = (SELECT coalesce(max(end_order), 0) + 1 FROM tasks) WHERE id = ?",
            (
                *(task.state, task.status, task.end.at),
                *(owes_notice, orjson.dumps(task.to_json()), task.id),
            ),
        )

    def clear_owed_notice(self, task_id: str) -> None:
        self._sql.execute("UPDATE tasks SET owes_notice = 0 WHERE id = ?", (task_id,))

    def remove(self, task_id: str) -> None:
        self._sql.execute("DELETE FROM tasks WHERE id = ?", (task_id,))

    def remove_ended_of(self, chat_id: str) -> None:
        self._sql.execute("DELETE FROM tasks WHERE chat_id = ? AND end_order > 0", (chat_id,))

    def _tasks(self, where: str, *values: object) -> list[Task]:
        rows = self._sql.execute(f"SELECT task, hops FROM tasks {where}", values)
        return [_deserialize(*row) for row in rows]

    def with_id_prefix(self, prefix: str) -> list[Task]:
        return self._tasks("WHERE id >= ? AND id < ? LIMIT 2", prefix, prefix + "~")

    def with_request_key(self, key: RequestKey) -> Task | None:
        """Returns the task that this idempotency key started, if any.

        Raises a Refusal if the key came with another request.
        """
        query = "SELECT task, hops, fingerprint FROM tasks WHERE idempotency_key = ?"
        for task, hops, fingerprint in self._sql.execute(query, (key.key,)).fetchall():
            key.check_repeat(fingerprint)
            return _deserialize(task, hops)
        return None

    def unfinished(self) -> dict[int, Task]:
        """Returns the queued and running tasks, keyed by their place in the order of asking."""
        rows = self._sql.execute(
            "SELECT rowid, task, hops FROM tasks WHERE state IN ('queued', 'running')"
        )
        return {order: _deserialize(task, hops) for order, task, hops in rows}

    def unfinished_of(self, chat_id: str) -> list[Task]:
        return self._tasks("WHERE chat_id = ? AND end_order IS NULL ORDER BY rowid", chat_id)

    def owing_notices(self, chat_id: str | None) -> list[Task]:
        """Returns the tasks whose notice is still owed: one chat's, or with None every chat's."""
        where = "INDEXED BY owed_notices WHERE owes_notice AND coalesce(chat_id = ?, 1)"
        return self._tasks(f"{where} ORDER BY end_order", chat_id)

    def ended(
        self, chat_id: str | None, state: str | None, before: int | None, limit: int
    ) -> list[EndedRow]:
        """Returns a page of ended tasks, newest first."""
        wanted = {"chat_id = ?": chat_id, "state = ?": state, "end_order < ?": before}
        given = {condition: value for condition, value in wanted.items() if value is not None}
        rows = self._sql.execute(
            "SELECT end_order, chat_id, status, task FROM tasks"
            f" WHERE {' AND '.join(['end_order > 0', *given])} ORDER BY end_order DESC LIMIT ?",
            (*given.values(), limit),
        )
        return list(map(EndedRow._make, rows))

    def expired(self, ended_before: int) -> list[tuple[str, str | None]]:
        """Returns the id and chat of each old task whose notice is neither owed nor in a queue."""
        return self._sql.execute(
            "SELECT id, chat_id FROM tasks WHERE ended_at < ? AND NOT owes_notice AND NOT EXISTS ("
            " SELECT 1 FROM chats JOIN prompts ON prompts.chat = chats.key"
            " WHERE chats.id = tasks.chat_id AND prompts.id = ? || tasks.id AND prompts.live)",
            (ended_before, NOTICE_PREFIX),
        ).fetchall()
