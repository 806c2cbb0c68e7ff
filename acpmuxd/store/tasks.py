"""The table of tasks, each stored as the JSON that clients get."""

import sqlite3
from typing import NamedTuple

import orjson

from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.queue.prompts import NOTICE_PREFIX
from acpmuxd.core.tasks import Task


class EndedRow(NamedTuple):
    end_order: int
    chat_id: str | None
    status: str
    task: bytes


def _deserialize(stored: bytes) -> Task:
    return Task.from_json(orjson.loads(stored))


class TaskTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, task: Task, key: RequestKey) -> int:
        """Stores a running task, and returns its place in the order of starts."""
        added = self._sql.execute(
            "INSERT INTO tasks (id, chat_id, idempotency_key, fingerprint, state, status, task)"
            " VALUES (?, ?, ?, ?, 'running', 'running', ?)",
            (task.id, task.chat_id, *key, orjson.dumps(task.to_json())),
        )
        assert added.lastrowid is not None
        return added.lastrowid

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
        rows = self._sql.execute(f"SELECT task FROM tasks {where}", values)
        return [_deserialize(task) for (task,) in rows]

    def with_id_prefix(self, prefix: str) -> list[Task]:
        return self._tasks("WHERE id >= ? AND id < ? LIMIT 2", prefix, prefix + "~")

    def with_request_key(self, key: RequestKey) -> Task | None:
        """Returns the task that this idempotency key started, if any.

        Raises a Refusal if the key came with another request.
        """
        query = "SELECT task, fingerprint FROM tasks WHERE idempotency_key = ?"
        for task, fingerprint in self._sql.execute(query, (key.key,)).fetchall():
            key.check_repeat(fingerprint)
            return _deserialize(task)
        return None

    def running(self) -> dict[int, Task]:
        """Returns the running tasks, keyed by their place in the order of starts."""
        rows = self._sql.execute("SELECT rowid, task FROM tasks WHERE state = 'running' ORDER BY 1")
        return {order: _deserialize(task) for order, task in rows}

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
