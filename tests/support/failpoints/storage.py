"""Failpoints and probes of the database: commits, backups and purges."""

import os
import random
import sqlite3
import time
from pathlib import Path

from acpmuxd.hub.engine.purger import Purger
from acpmuxd.store import backup
from acpmuxd.store.chats import ChatTable
from acpmuxd.store.database import Database
from acpmuxd.store.jobs import JobTable
from acpmuxd.store.tasks import TaskTable
from tests.support.failpoints import failpoint, probe, replace

_failed_writes, _wal_sizes = [], []


@failpoint
def fail_writes_at_random(seed, failures):
    dice = random.Random(seed)

    def fail_at_times(table, method, chance):
        def write(*args):
            if len(_failed_writes) < failures and dice.random() < chance:
                _failed_writes.append(method)
                error = sqlite3.OperationalError("database or disk is full")
                error.sqlite_errorcode = sqlite3.SQLITE_FULL
                raise error
            return real(*args)

        real = replace(table, method, write)

    fail_at_times(Database, "commit", 0.1)
    fail_at_times(ChatTable, "save", 0.05)
    fail_at_times(JobTable, "remove", 0.2)
    fail_at_times(TaskTable, "add", 0.2)


@probe
def failed_writes(hub):
    """How many writes `fail_writes_at_random` has failed."""
    return len(_failed_writes)


@failpoint
def record_wal_sizes():
    def commit(database):
        real(database)
        _wal_sizes.append(os.path.getsize(f"{database.path}-wal"))

    real = replace(Database, "commit", commit)


@probe
def wal_sizes(hub):
    """The size of SQLite's log after each commit since `record_wal_sizes`."""
    return _wal_sizes


@probe
def is_retrying_a_commit(hub):
    return bool(hub.transactions._retrying)


@probe
def busy_timeout_ms(hub):
    return hub.database._sql.execute("PRAGMA busy_timeout").fetchone()[0]


@failpoint
def hold_backups():
    """Makes `~/held` between a backup's copy and its end, and waits there until `~/go` exists."""

    def held(path):
        (Path.home() / "held").touch()
        while not (Path.home() / "go").exists():
            time.sleep(0.01)
        real(path)

    real = replace(backup, "_sync", held)


@failpoint
def hide_a_full_disk_from_backups():
    replace(backup, "free_on_disk", lambda _: 2**40)


@failpoint
def skip_purge_steps():
    replace(Purger, "_start", lambda purger: purger._done_for_now.set())


@probe
def is_purging(hub):
    return bool(hub.database.purges.unfinished())


@probe
def has_records(hub, key):
    """True if a read finds any record under a chat's key, or says that there are more."""
    records, has_more = hub.database.records.page(key, 0, 99, 99)
    return bool(records) or has_more
