"""The tables of jobs whose end is not recorded yet, and of each agent's channel."""

import sqlite3
from typing import Literal, NamedTuple


class JobRow(NamedTuple):
    id: str
    kind: Literal["task", "agent"]
    chat_id: str | None
    folder: str
    boot_id: str
    description: str
    stopping: bool = False


class ChannelRow(NamedTuple):
    """The saved state of the hub's channel to one agent: a row of the table `links`."""

    dialect: Literal["acp", "claude"]
    translator: bytes
    output_offset: int
    input_offset: int
    input: bytes
    """The agent's input from `input_offset` on, which may not be in the spool yet."""


class JobTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add(self, job: JobRow, spec: bytes) -> None:
        self._sql.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*job, spec))

    def all(self) -> list[JobRow]:
        rows = self._sql.execute(f"SELECT {', '.join(JobRow._fields)} FROM jobs ORDER BY kind")
        return [JobRow(*row) for row in rows]

    def spec(self, job_id: str) -> bytes:
        return bytes(
            self._sql.execute("SELECT spec FROM jobs WHERE id = ?", (job_id,)).fetchone()[0]
        )

    def clear_spec(self, job_id: str) -> None:
        self._sql.execute("UPDATE jobs SET spec = x'' WHERE id = ? AND spec != x''", (job_id,))

    def mark_stopping(self, job_id: str) -> None:
        self._sql.execute("UPDATE jobs SET stopping = 1 WHERE id = ?", (job_id,))

    def remove(self, job_id: str) -> None:
        self._sql.execute("DELETE FROM jobs WHERE id = ?", (job_id,))
        self._sql.execute("DELETE FROM links WHERE job_id = ?", (job_id,))

    def save_channel(self, job_id: str, channel: ChannelRow) -> None:
        self._sql.execute(
            "INSERT INTO links VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (job_id) DO UPDATE SET"
            " translator = excluded.translator, output_offset = excluded.output_offset,"
            " input_offset = excluded.input_offset, input = excluded.input",
            (job_id, *channel),
        )

    def channel(self, job_id: str) -> ChannelRow | None:
        query = f"SELECT {', '.join(ChannelRow._fields)} FROM links WHERE job_id = ?"
        row = self._sql.execute(query, (job_id,)).fetchone()
        return ChannelRow(*row) if row else None
