"""A consistent copy of the database, made beside the running hub on a connection of its own."""

import hashlib
import os
import shlex
import shutil
import sqlite3
import stat
import threading
from contextlib import closing, suppress
from urllib.parse import quote

from acpmuxd.common.errors import Refusal
from acpmuxd.store.database import refusal_for
from acpmuxd.store.purges import PurgeTable
from acpmuxd.store.space import MIB, Pages, file_size, free_on_disk
from acpmuxd.store.wal import uses_rollback_journal

_CHOOSE_ANOTHER_FILE = "Name another file, or move that one away. Nothing was changed."


def _open_to_read(path: str, option: str) -> sqlite3.Connection:
    return sqlite3.connect(f"file:{quote(os.fsencode(path))}?{option}", uri=True)


def _identity(sql: sqlite3.Connection) -> object:
    return sql.execute("SELECT id FROM identity").fetchone()


def _sync(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def _prepare_for_restore(path: str) -> None:
    """Changes the copy so that a restore repeats no job or ping, and revives no purged chat."""
    with closing(sqlite3.connect(path, isolation_level=None)) as sql:
        sql.execute("PRAGMA journal_mode = OFF")  # A copy that fails is thrown away.
        sql.execute("BEGIN")
        marked = "CAST(json_set(CAST(state AS TEXT), '$.from_backup', json('true')) AS BLOB)"
        owed = "SELECT chat_id FROM tasks WHERE owes_notice"
        sql.execute(f"UPDATE chats SET state = {marked} WHERE live OR id IN ({owed})")
        # As after a reboot: no process is looked for, and none is launched.
        sql.execute("UPDATE jobs SET boot_id = '', spec = x''")
        sql.execute("DELETE FROM queued_specs")
        sql.execute("DELETE FROM pings")
        purges, pages = PurgeTable(sql), Pages(sql)
        while purges.unfinished():
            purges.delete_rows(16 * MIB)
            pages.shrink(pages.free_bytes())
        sql.execute("COMMIT")


class Backup:
    """One backup. `write` blocks, so it needs a thread; `cancel` may be called from any other."""

    def __init__(self, database_path: str, path: str) -> None:
        self.path = os.path.realpath(path)
        self._database_path = os.path.realpath(database_path)
        self._folder = os.path.dirname(self.path)
        # The same for every backup of this hub, so that each removes what a crash left.
        hub = hashlib.sha256(os.fsencode(os.uname().nodename + self._database_path)).hexdigest()
        self._scratch = os.path.join(self._folder, f".acpmux-backup-{hub[:12]}")
        self._source: sqlite3.Connection | None = None
        self._source_lock = threading.Lock()
        self._cancelled = False

    def cancel(self) -> None:
        with self._source_lock:
            self._cancelled = True
            if self._source:
                self._source.interrupt()

    def write(self) -> int:
        """Writes the backup and returns its size. The file appears whole, or stays as it was."""
        try:
            with closing(_open_to_read(self._database_path, "mode=ro")) as source:
                self._source = source
                try:
                    return self._write(source)
                finally:
                    with self._source_lock:
                        self._source = None
                    shutil.rmtree(self._scratch, ignore_errors=True)
        except sqlite3.Error as error:
            cause = refusal_for(self._database_path, error)
            if cause and cause.reason in ("storage.damaged", "storage.locked"):
                raise cause from None
            raise self._failed(str(error)) from None
        except OSError as error:
            raise self._failed(error.strerror or str(error)) from None

    def _write(self, source: sqlite3.Connection) -> int:
        self._check_replaceable(source)
        shutil.rmtree(self._scratch, ignore_errors=True)
        os.mkdir(self._scratch, 0o700)
        pages = Pages(source)
        # Checked first, since a failed attempt would fill a disk that the hub may be using too.
        if (needed := pages.used_bytes()) > (free := free_on_disk(self._folder)):
            raise self._failed(f"it needs {needed / MIB:.1f} MiB, and {free / MIB:.1f} are free")
        copy = os.path.join(self._scratch, "partial")
        os.close(os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        if os.stat(copy).st_mode & 0o077:
            raise self._failed("that file system cannot keep a file from other users")
        if not pages.can_shrink():
            source.execute("PRAGMA auto_vacuum = INCREMENTAL")  # Only the copy gets it.
        source.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(copy),))
        _prepare_for_restore(copy)
        _sync(copy)
        if self._cancelled:
            raise self._failed("it was cancelled")
        self._check_replaceable(source)
        size = file_size(copy)
        os.replace(copy, self.path)
        _sync(self._folder)
        return size

    def _failed(self, why: str) -> Refusal:
        return Refusal(
            "backup.failed",
            f"no backup was written to {self.path}: {why}",
            f"Name a file in a folder that you can write to, and that has room: "
            f"df -h {shlex.quote(self._folder)}",
        )

    def _check_replaceable(self, source: sqlite3.Connection) -> None:
        if problem := self._why_not_replaceable(source):
            raise Refusal("backup.file_in_the_way", f"{self.path} {problem}", _CHOOSE_ANOTHER_FILE)

    def _why_not_replaceable(self, source: sqlite3.Connection) -> str | None:
        """Returns why the target may not be overwritten, or None if it may.

        Only an empty file or an earlier backup of this very database may be.
        """
        if self._is_hub_file():
            return "is one of the hub's own files"
        if any(file_size(self.path + ending) for ending in ("-wal", "-journal")):
            return "has the log of an open database beside it"
        if not os.path.lexists(self.path):
            return None
        found = os.lstat(self.path)
        if not stat.S_ISREG(found.st_mode):
            return "is a folder" if stat.S_ISDIR(found.st_mode) else "is not a regular file"
        if not found.st_size:
            return None
        if uses_rollback_journal(self.path):
            with suppress(sqlite3.Error), closing(_open_to_read(self.path, "immutable=1")) as old:
                is_ours = _identity(old) == _identity(source)
                return None if is_ours else "is a backup of another hub's database"
        return "exists, and was not made by `acpmuxctl backup`"

    def _is_hub_file(self) -> bool:
        database = self._database_path
        if self.path == database or self.path.startswith(f"{database}-"):
            return True
        if not os.path.exists(self.path):
            return False
        if self.path.startswith(os.path.dirname(database) + "/") and not file_size(self.path):
            return True  # A lock, a mark or a spool.
        open_files = (database, f"{database}-wal", f"{database}-shm")
        return any(os.path.samefile(self.path, file) for file in open_files)
