"""Opening the database, its transactions, and the causes of their failures."""

import os
import shlex
import sqlite3

import orjson

from acpmuxd.common.errors import Refusal
from acpmuxd.store.brakes import BrakeTable
from acpmuxd.store.briefs import BriefTable
from acpmuxd.store.chats import ChatTable
from acpmuxd.store.deferred_work import PingTable, TrashTable
from acpmuxd.store.jobs import JobTable
from acpmuxd.store.ledger import Ledger
from acpmuxd.store.migrations import APPLICATION_ID, MIGRATIONS
from acpmuxd.store.prompts import PromptTable
from acpmuxd.store.purges import PurgeTable
from acpmuxd.store.records import RecordTable
from acpmuxd.store.space import MIB, Pages, Reserve, file_size, free_on_disk
from acpmuxd.store.tasks import TaskTable
from acpmuxd.store.wal import WriteAheadLog, uses_rollback_journal

FILE_NAME = "acpmux.db"
LOCK_WAIT_AT_START_SECS = 2
LOCK_WAIT_MS = 200
ROOM_TO_START = MIB // 4
LARGE_CHANGE_BYTES = MIB
REBUILT_AT_START_BYTES = 256 * MIB
"""The largest database that start-up rebuilds so that it can shrink.

On a slow disk, more could outlast systemd's limit on a start.
"""

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NOT_WRITTEN = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_PLENTY_OF_ROOM = 256 * MIB


class _NoRoom(sqlite3.OperationalError):
    sqlite_errorcode = sqlite3.SQLITE_FULL


def _damaged(path: str, why: object) -> Refusal:
    return Refusal(
        "storage.damaged",
        f"the database {path} is damaged: {why}",
        "Restore it from a backup, or try sqlite3's .recover on a copy. "
        "To start afresh, move the state folder away.",
    )


def _unwritable_files(path: str) -> list[str]:
    files = filter(os.path.exists, (path, f"{path}-wal", f"{path}-shm"))
    return [file for file in files if not os.access(file, os.R_OK | os.W_OK)]


def _read_only(path: str) -> Refusal:
    if os.path.exists(path) and os.statvfs(path).f_flag & os.ST_RDONLY:
        remedy = "Its file system is mounted read-only. See why with: sudo dmesg"
    else:
        files = shlex.join(_unwritable_files(path) or [path])
        remedy = f"Make sure that it is yours, then: chmod u+rw {files}"
    return Refusal("storage.read_only", f"nothing was stored, since {path} is read-only", remedy)


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def refusal_for(path: str, error: Exception) -> Refusal | None:
    """Returns the refusal that explains an SQLite error, or None if the error is a bug of ours."""
    code = _code(error)
    if code in _DAMAGE:
        return _damaged(path, error)
    if code == sqlite3.SQLITE_BUSY:
        return Refusal(
            "storage.locked",
            f"another program has locked the database {path}",
            f"End its transaction and try again. To find it: lslocks -u | grep {FILE_NAME}",
        )
    if code == sqlite3.SQLITE_READONLY or (code in _NOT_WRITTEN and _unwritable_files(path)):
        return _read_only(path)
    if code not in _NOT_WRITTEN:
        return None
    remedy = "Free some space on that disk and try again."
    if code != sqlite3.SQLITE_FULL and free_on_disk(os.path.dirname(path)) > _PLENTY_OF_ROOM:
        remedy = "The disk has room, so check your quota and limits, and `sudo dmesg` for faults."
    return Refusal(
        "storage.full",
        f"nothing was stored, since {path} cannot be written: {error}",
        f"{remedy} What was accepted before is safe.",
    )


def _check_files(path: str) -> None:
    """Refuses files that SQLite would damage by opening them, or would open read-only."""
    if _unwritable_files(path):
        raise _read_only(path)
    if not file_size(f"{path}-wal"):
        return
    if not file_size(path):
        # SQLite would delete the log, and with it all that could still be rescued.
        raise _damaged(path, "it is empty or missing, but its write-ahead log is not")
    if uses_rollback_journal(path):
        raise Refusal(
            "storage.damaged",
            f"{path} is a backup, but the write-ahead log beside it is another database's",
            f"Move the log away: mv {shlex.quote(f'{path}-wal')} {shlex.quote(f'{path}-wal.old')}",
        )


class Database:
    """The hub's one connection to its database, with an attribute for each table."""

    def __init__(self, state_dir: str) -> None:
        self.path = os.path.join(state_dir, FILE_NAME)
        self._folder = state_dir
        self._is_locked_out = False
        _check_files(self.path)
        self.reserve = Reserve(self.path)
        if free_on_disk(state_dir) < ROOM_TO_START:
            self.reserve.release(ROOM_TO_START)
        try:
            self._sql = sqlite3.connect(
                self.path, timeout=LOCK_WAIT_AT_START_SECS, isolation_level=None
            )
            self.chats = ChatTable(self._sql)
            self.briefs = BriefTable(self._sql)
            self.prompts = PromptTable(self._sql)
            self.records = RecordTable(self._sql)
            self.jobs = JobTable(self._sql)
            self.tasks = TaskTable(self._sql)
            self.brakes = BrakeTable(self._sql)
            self.ledger = Ledger(self._sql)
            self.pings = PingTable(self._sql)
            self.trash = TrashTable(self._sql)
            self.purges = PurgeTable(self._sql)
            self._prepare()
            self.pages = Pages(self._sql)
            self.wal = WriteAheadLog(self._sql, self.path)
            self._recover()
        except (sqlite3.Error, orjson.JSONDecodeError) as error:
            raise refusal_for(self.path, error) or _damaged(self.path, error) from None
        self._log_bytes_before = self.wal.size()

    def _prepare(self) -> None:
        """Checks the file's identity and format, sets the pragmas, and runs new migrations."""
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
        if not tables:
            sql.execute("PRAGMA auto_vacuum = INCREMENTAL")
        sql.execute("PRAGMA journal_mode = WAL")
        sql.execute("PRAGMA secure_delete = ON")
        sql.execute("PRAGMA synchronous = NORMAL")
        # A temporary file would need a descriptor, and room on a disk that may be another.
        sql.execute("PRAGMA temp_store = MEMORY")
        # In one transaction, so that the last release can still open what did not fit.
        if scripts := ";".join(MIGRATIONS[version:]):
            sql.executescript(
                f"BEGIN IMMEDIATE; {scripts}; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {len(MIGRATIONS)}; COMMIT"
            )
        # Damage to what start-up needs is refused here, before anything is written.
        for read in (self.jobs.all, self.tasks.unfinished, self.chats.active):
            read()

    def _recover(self) -> None:
        """Syncs and trims the log that the last hub left, and restores the space reserve."""
        self._wait_for_locks(True)
        # A killed hub may have committed without syncing, and this one will acknowledge repeats.
        self.wal.sync()
        self.wal.drop_uncommitted(keep_bytes=0)
        self.wal.checkpoint()
        self.rebuild(REBUILT_AT_START_BYTES)
        self.reserve.adjust()

    def rebuild(self, max_bytes: int) -> None:
        self.pages.rebuild(self.wal, self._folder, max_bytes)

    def room(self) -> int:
        """Returns how many bytes the log could take after a checkpoint."""
        return free_on_disk(self._folder) + self.wal.size()

    def _wait_for_locks(self, wait: bool) -> None:
        self._is_locked_out = not wait
        self._sql.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_MS if wait else 0}")

    def begin(self) -> None:
        """Begins a write transaction.

        It waits briefly for another program's lock, but only the first time: a wait stops the whole
        hub.
        """
        try:
            self._sql.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if _code(error) == sqlite3.SQLITE_BUSY:
                self._wait_for_locks(False)
            raise
        if self._is_locked_out:
            self._wait_for_locks(True)
        self._log_bytes_before = self.wal.size()

    def commit(self) -> None:
        """Commits. The change survives a crash of the hub at once, and a power cut after `sync`."""
        if self.wal.size() - self._log_bytes_before > LARGE_CHANGE_BYTES:
            # What fits in the log but not in the database as well would stay in the log for good.
            growth = self.pages.total_bytes() - file_size(self.path)
            if growth > 0 and growth + 2 * MIB > free_on_disk(self._folder):
                raise _NoRoom("database or disk is full")
        self._sql.execute("COMMIT")
        self.reserve.adjust()

    def set_savepoint(self) -> None:
        self._sql.execute("SAVEPOINT change")

    def release_savepoint(self) -> None:
        self._sql.execute("RELEASE change")

    def roll_back_to_savepoint(self) -> None:
        self._sql.execute("ROLLBACK TO change")
        self.release_savepoint()

    def sync(self) -> None:
        self.wal.sync()

    def rollback(self) -> None:
        self._sql.rollback()
        self.wal.drop_uncommitted(self._log_bytes_before)

    def close(self) -> None:
        self._sql.close()
        self.wal.close()
