"""Processes that are not settled yet, how far each agent has been read, and folders to delete."""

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


class LinkRow(NamedTuple):
    dialect: Literal["acp", "claude"]
    translator: bytes
    output_offset: int
    input_offset: int
    input: bytes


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

    def save_link(self, job_id: str, link: LinkRow) -> None:
        self._sql.execute(
            "INSERT INTO links VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (job_id) DO UPDATE SET"
            " translator = excluded.translator, output_offset = excluded.output_offset,"
            " input_offset = excluded.input_offset, input = excluded.input",
            (job_id, *link),
        )

    def link(self, job_id: str) -> LinkRow | None:
        query = f"SELECT {', '.join(LinkRow._fields)} FROM links WHERE job_id = ?"
        row = self._sql.execute(query, (job_id,)).fetchone()
        return LinkRow(*row) if row else None

    def add_trash(self, path: str) -> None:
        self._sql.execute("INSERT OR IGNORE INTO trash VALUES (?)", (path,))

    def trash(self, after: str, limit: int) -> list[str]:
        query = "SELECT path FROM trash WHERE path > ? ORDER BY path LIMIT ?"
        return [path for (path,) in self._sql.execute(query, (after, limit))]

    def remove_trash(self, paths: list[str]) -> None:
        self._sql.executemany("DELETE FROM trash WHERE path = ?", zip(paths))
