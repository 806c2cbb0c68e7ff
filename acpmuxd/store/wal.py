"""SQLite's write-ahead log: syncing it, and keeping it small."""

import os
import sqlite3
import sys
from contextlib import suppress

KEPT_BYTES = 8 * 2**20

# From SQLite's documents "Database File Format" and "WAL-mode File Format".
_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_FRAME_COUNT_OFFSET = 16
_MAGIC, _JOURNAL_MODE_OFFSET = b"SQLite format 3\0", 18


def uses_rollback_journal(database_path: str) -> bool:
    """True if the file is not in WAL mode: true of a backup, and of no database that a hub opened.

    Not for a database that this process has open: closing the file would drop SQLite's locks.
    """
    with open(database_path, "rb") as file:
        header = file.read(_JOURNAL_MODE_OFFSET + 1)
    return header.startswith(_MAGIC) and header[_JOURNAL_MODE_OFFSET:] == b"\1"


class WriteAheadLog:
    def __init__(self, sql: sqlite3.Connection, database_path: str) -> None:
        self._sql = sql
        self._frame_bytes = _FRAME_HEADER_BYTES + sql.execute("PRAGMA page_size").fetchone()[0]
        self._log = os.open(f"{database_path}-wal", os.O_RDWR)
        # Open for as long as the connection is: closing it would drop SQLite's locks on the file.
        self._index = os.open(f"{database_path}-shm", os.O_RDONLY)
        sql.execute(f"PRAGMA journal_size_limit = {KEPT_BYTES}")

    def size(self) -> int:
        return os.fstat(self._log).st_size

    def sync(self) -> None:
        # What synchronous=FULL does, but that cannot be chosen once a transaction has begun.
        os.fdatasync(self._log)

    def checkpoint(self) -> int:
        """Moves the log into the database. Returns how many bytes a reader still holds back."""
        with suppress(sqlite3.DatabaseError):  # With no room for it, the log stays valid.
            _, frames, moved = self._sql.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            return int((frames - moved) * self._frame_bytes)
        return 0

    def empty(self) -> None:
        """Checkpoints the log and truncates it, unless a reader holds part of it."""
        if not self.checkpoint():
            with suppress(sqlite3.DatabaseError):
                self._sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()

    def drop_uncommitted(self, keep_bytes: int) -> None:
        """Frees the space that a failed transaction took.

        SQLite would free it only after a whole checkpoint, which may itself need that space.
        """
        if self.size() <= keep_bytes:
            return
        with suppress(sqlite3.DatabaseError, OSError):
            self._sql.execute("BEGIN IMMEDIATE")  # No other program may append meanwhile.
            try:
                count = os.pread(self._index, 4, _FRAME_COUNT_OFFSET)
                committed = _HEADER_BYTES + int.from_bytes(count, sys.byteorder) * self._frame_bytes
                os.ftruncate(self._log, min(self.size(), max(committed, keep_bytes)))
            finally:
                self._sql.rollback()

    def close(self) -> None:
        os.close(self._log)
        os.close(self._index)
