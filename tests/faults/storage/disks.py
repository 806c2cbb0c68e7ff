"""A hub whose state is on a file system of its own, and chats that take room on it."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager

from acpmuxd.store.records import SEQ_BITS
from tests.faults.storage.make import VERSIONS
from tests.faults.watching import MIB


def mount(*args):
    assert os.environ.get("ACPMUX_TEST_PRIVATE_SYSTEMD"), "run under with-systemd"
    subprocess.run(["mount", *map(str, args)], check=True)


class Disk:
    """The hub's state folder. Its size can be changed, which is quicker than filling it."""

    def __init__(self, folder):
        self.folder = folder

    def free(self):
        return shutil.disk_usage(self.folder).free

    def leave_free(self, size):
        mount("-o", f"remount,size={shutil.disk_usage(self.folder).used + size}", self.folder)

    def size_of(self, name):
        path = self.folder / name
        return path.stat().st_size if path.exists() else 0


@contextmanager
def own_disk(folder):
    kept = {path.name: path.read_bytes() for path in folder.iterdir()}
    mount("-t", "tmpfs", "-o", "size=1g", "tmpfs", folder)
    try:
        for name, content in kept.items():
            (folder / name).write_bytes(content)
        yield Disk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def begin_with_first_format(hub):
    """A state folder as 0.1.0 wrote it, with the closed chat `closed`."""
    shutil.copytree(VERSIONS / "0.1.0" / "state", hub.home, dirs_exist_ok=True)
    query(hub.home / "acpmux.db", "PRAGMA journal_mode = WAL")


def query(path, statement, *values):
    with closing(sqlite3.connect(path)) as sql:
        return sql.execute(statement, values).fetchall()


def add_records(hub, chat, total, each=100_000):
    """Makes a chat's log that many bytes longer. The hub must be down."""
    msg = b'{"sessionUpdate":"plan","entries":[],"note":"%b"}' % (b"purge me " * (each // 9))
    with closing(sqlite3.connect(hub.home / "acpmux.db")) as sql, sql:
        key, last = sql.execute(
            "SELECT key, CAST(state AS TEXT) ->> 'last_seq' FROM chats WHERE name = ?", [chat]
        ).fetchone()
        seqs = range(last + 1, last + 1 + total // each)
        sql.executemany(
            "INSERT INTO records VALUES (?, 0, 'in', 'plan', NULL, ?)",
            (((key << SEQ_BITS) + seq, msg) for seq in seqs),
        )
        sql.execute(
            "UPDATE chats SET state = CAST(json_set(CAST(state AS TEXT), '$.last_seq', ?) AS BLOB)"
            " WHERE key = ?",
            (seqs[-1], key),
        )


def with_chats(hub, **mebibytes):
    """Leaves the hub down, with closed chats of these sizes."""
    hub.start()
    for name in mebibytes:
        hub.new(name, ready=False)
        hub.call("session/close", sessionId=name)
    hub.stop()
    for name, size in mebibytes.items():
        add_records(hub, name, size * MIB)
    return hub


def is_sound(path):
    return query(path, "PRAGMA integrity_check") == [("ok",)]
