"""The database's disk space: giving free pages back, and a reserve to do that on a full disk."""

import os
import sqlite3
from contextlib import suppress

from acpmuxd.store.wal import WriteAheadLog

MIB = 2**20
LARGEST_RESERVE = 12 * MIB
REBUILT_IN_MEMORY = 64 * MIB


def file_size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return 0


def free_on_disk(folder: str) -> int:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return 0
    return disk.f_bavail * disk.f_frsize


class Reserve:
    """A file that only holds space, since a purge has to write before it frees anything."""

    def __init__(self, database_path: str) -> None:
        self._database_path = database_path
        self._path = f"{database_path}-reserve"
        self._held = file_size(self._path)

    def adjust(self) -> None:
        """Resizes the reserve to an eighth of the database in whole MiB, if the disk has room."""
        with suppress(OSError):
            wanted = min(file_size(self._database_path) // 8 // MIB * MIB, LARGEST_RESERVE)
            if wanted < self._held:
                self.release(self._held - wanted)
            elif wanted > self._held and free_on_disk(os.path.dirname(self._path)) > 4 * wanted:
                with open(self._path, "ab") as file:
                    os.posix_fallocate(file.fileno(), 0, wanted)
                self._held = wanted

    def release(self, max_bytes: int = LARGEST_RESERVE) -> bool:
        """Shrinks the reserve by up to `max_bytes`. Returns whether that freed anything."""
        held, self._held = self._held, max(0, self._held - max_bytes)
        with suppress(OSError):
            os.truncate(self._path, self._held)
        return held > 0


class Pages:
    """The pages of the database's file. Deleted rows leave free ones, which still take space."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql
        self._page_bytes = self._pragma("page_size")

    def _pragma(self, name: str) -> int:
        return int(self._sql.execute(f"PRAGMA {name}").fetchone()[0])

    def total_bytes(self) -> int:
        return self._pragma("page_count") * self._page_bytes

    def free_bytes(self) -> int:
        return self._pragma("freelist_count") * self._page_bytes

    def used_bytes(self) -> int:
        return self.total_bytes() - self.free_bytes()

    def can_shrink(self) -> bool:
        """False for a file that 0.1.0 made, until it is rebuilt."""
        return bool(self._pragma("auto_vacuum"))

    def spare_bytes(self) -> int:
        """Returns how many bytes `shrink` could give back."""
        return self.free_bytes() if self.can_shrink() else 0

    def shrink(self, max_bytes: int) -> None:
        """Moves pages from the file's end into free ones. The next checkpoint cuts that end off."""
        for _ in range(min(max_bytes, self.spare_bytes()) // self._page_bytes):
            # One page a call: sqlite3 takes only the first step of this statement.
            self._sql.execute("PRAGMA incremental_vacuum(1)").close()

    def rebuild(self, wal: WriteAheadLog, folder: str, max_bytes: int) -> None:
        """Makes the file one that can shrink, if it holds at most `max_bytes` and there is room.

        It is one transaction, so a failure or a crash changes nothing.
        """
        if self.can_shrink() or (used := self.used_bytes()) > max_bytes:
            return
        in_memory = used <= REBUILT_IN_MEMORY
        copies = 1 if in_memory else 2  # One in the log, and one in a temporary file.
        if wal.checkpoint() or free_on_disk(folder) + wal.size() < 1.1 * copies * used:
            return
        log_bytes = wal.size()
        try:
            self._sql.execute(f"PRAGMA temp_store = {'MEMORY' if in_memory else 'FILE'}")
            self._sql.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self._sql.execute("VACUUM")
        except sqlite3.DatabaseError:
            wal.drop_uncommitted(log_bytes)
        else:
            wal.empty()
        finally:
            self._sql.execute("PRAGMA temp_store = MEMORY")
