"""Opening the database, and its transactions."""

import os
import sqlite3

import orjson

from acpmuxd.core.errors import Refusal
from acpmuxd.store.chats import ChatTable
from acpmuxd.store.jobs import JobTable
from acpmuxd.store.migrations import APPLICATION_ID, MIGRATIONS
from acpmuxd.store.pings import PingTable
from acpmuxd.store.prompts import PromptTable
from acpmuxd.store.records import RecordTable
from acpmuxd.store.tasks import TaskTable

FILE_NAME = "acpmux.db"
WAL_KEPT_BYTES = 8 * 2**20

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)


def _damaged(path: str, why: object) -> Refusal:
    return Refusal(
        "storage.damaged",
        f"the database {path} is damaged: {why}",
        "Restore it from a backup, or try sqlite3's .recover on a copy. "
        "To start afresh, move the state folder away.",
    )


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.exists(path) else 0


def explain(path: str, error: Exception) -> Refusal | None:
    """None if the fault is the hub's own."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in _DAMAGE:
        return _damaged(path, error)
    if code in (*_NO_ROOM, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_BUSY):
        return Refusal(
            "storage.full",
            f"nothing was stored, since {path} cannot be written: {error}",
            "Free some space on that disk and try again. What was accepted before is safe.",
        )
    return None


class Database:
    def __init__(self, state_dir: str) -> None:
        self.path = os.path.join(state_dir, FILE_NAME)
        if _size(f"{self.path}-wal") and not _size(self.path):
            # SQLite would delete the log, and with it all that could still be rescued.
            raise _damaged(self.path, "it is empty or missing, but its write-ahead log is not")
        try:
            self._sql = sqlite3.connect(self.path, isolation_level=None, timeout=1)
            self.chats = ChatTable(self._sql)
            self.prompts = PromptTable(self._sql)
            self.records = RecordTable(self._sql)
            self.jobs = JobTable(self._sql)
            self.tasks = TaskTable(self._sql)
            self.pings = PingTable(self._sql)
            self._prepare()
        except (sqlite3.Error, orjson.JSONDecodeError) as error:
            raise explain(self.path, error) or _damaged(self.path, error) from None
        self._wal = os.open(f"{self.path}-wal", os.O_RDONLY)

    def _prepare(self) -> None:
        sql = self._sql
        (version,) = sql.execute("PRAGMA user_version").fetchone()
        (application,) = sql.execute("PRAGMA application_id").fetchone()
        (tables,) = sql.execute("SELECT count(*) FROM sqlite_schema").fetchone()
        if tables and application != APPLICATION_ID:
            raise _damaged(self.path, "it is not acpmux's")
        if version > len(MIGRATIONS):
            raise Refusal(
                "storage.too_new",
                f"the database {self.path} has format {version}, "
                f"and this version of acpmux reads up to {len(MIGRATIONS)}",
                "Install the newer acpmux that wrote it. Nothing was changed.",
            )
        sql.execute("PRAGMA journal_mode = WAL")
        sql.execute("PRAGMA synchronous = NORMAL")
        # A temporary file would need a descriptor, and room on a disk that may be another.
        sql.execute("PRAGMA temp_store = MEMORY")
        sql.execute(f"PRAGMA journal_size_limit = {WAL_KEPT_BYTES}")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            sql.executescript(
                f"BEGIN; {script}; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {number}; COMMIT"
            )
        # Damage to what start-up needs is refused here, before anything is written.
        for read in (self.jobs.all, self.tasks.running, self.chats.live):
            read()
        # A killed hub may have committed without syncing, and this one will acknowledge repeats.
        sql.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def begin(self) -> None:
        self._sql.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        """Outlasts the hub at once, and the host's power after `sync`."""
        self._sql.execute("COMMIT")

    def set_savepoint(self) -> None:
        self._sql.execute("SAVEPOINT change")

    def release_savepoint(self) -> None:
        self._sql.execute("RELEASE change")

    def roll_back_to_savepoint(self) -> None:
        self._sql.execute("ROLLBACK TO change")
        self.release_savepoint()

    def sync(self) -> None:
        # What synchronous=FULL does, but that cannot be chosen once a transaction has begun.
        os.fdatasync(self._wal)

    def rollback(self) -> None:
        self._sql.rollback()

    def close(self) -> None:
        self._sql.close()
        os.close(self._wal)
