"""A write that fails names its true cause, harms nothing, and works once the cause is gone."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from acpmuxd.store.migrations import MIGRATIONS
from tests.faults.storage.disks import (
    add_records,
    begin_with_first_format,
    is_sound,
    mount,
    query,
)
from tests.faults.watching import MIB, refusal_of
from tests.support.hub import eventually

# A large change that fails, after a small one that the database has no room for.
FILL_THE_LOG = """
import os, sqlite3, sys
sql = sqlite3.connect(sys.argv[1], isolation_level=None)
sql.execute("UPDATE secrets SET secrets = secrets || printf('%200000c', ' ')")
try:
    sql.execute("PRAGMA secure_delete = ON")
    sql.execute("DELETE FROM records")
finally:
    os._exit(0)
"""


def error_of(hub, *args):
    return json.loads(hub.cli("--json", *args, check=False).stderr)


@pytest.mark.parametrize("free", [12, 30], ids=["not in the log", "in the log alone"])
def test_a_change_that_does_not_fit_leaves_the_space_free(down, disk, free):
    hub = down.start()
    hub.new("a")
    hub.busy("a")
    disk.leave_free(free * MIB)
    assert refusal_of(hub.wire.post, "a", "x" * 20 * MIB).reason == "storage.full"
    assert disk.free() > (free - 1) * MIB
    hub.restart().wire.post("a", "fits", promptId="fits")
    assert hub.queue("a") == ["fits"]


def test_a_hub_starts_on_a_disk_that_a_failed_changes_log_has_filled(down, disk):
    begin_with_first_format(down)
    add_records(down, "closed", 40 * MIB)
    disk.leave_free(20 * MIB)
    subprocess.run([sys.executable, "-c", FILL_THE_LOG, down.home / "acpmux.db"], check=True)
    assert disk.free() == 0
    hub = down.start()
    assert disk.free() > 15 * MIB
    assert len(hub.records("closed", "plan")) == 40 * MIB // 100_000
    assert is_sound(hub.home / "acpmux.db")


def test_a_migration_with_too_little_room_changes_nothing(down, disk):
    begin_with_first_format(down)
    path = down.home / "acpmux.db"
    before = path.read_bytes()
    refusals = 0
    for kibibytes in range(8, 200, 24):
        disk.leave_free(kibibytes * 1024)
        if (listed := down.cli("ls", check=False)).returncode == 0:
            break
        assert "Free some space" in listed.stderr
        assert path.read_bytes() == before
        refusals += 1
    assert refusals > 1
    assert "answered" in listed.stdout
    disk.leave_free(MIB)
    assert (query(path, "PRAGMA user_version"), is_sound(path)) == ([(len(MIGRATIONS),)], True)


@contextmanager
def locked(hub, mode="NORMAL"):
    with closing(sqlite3.connect(hub.home / "acpmux.db", timeout=30)) as sql:
        sql.execute(f"PRAGMA locking_mode = {mode}")
        sql.execute("BEGIN IMMEDIATE")
        yield


def test_a_lock_is_named_and_the_hub_waits_for_it_only_once(hub):
    hub.new("a")
    release = hub.busy("a")
    with locked(hub):
        release()
        refused = refusal_of(hub.wire.post, "a", "during")
        assert (refused.reason, "space" in refused.hint) == ("storage.locked", False)
        eventually(lambda: hub.probe("storage.is_retrying_a_commit"), "a failed commit")
        assert hub.probe("storage.busy_timeout_ms") == 0
    assert hub.idle("a")["lastTurn"]["status"] == "completed"
    hub.wire.prompt("a", "after")
    assert hub.heard("a")[1:] == ["after"]
    assert hub.probe("storage.busy_timeout_ms") > 0


def test_a_hub_that_starts_under_a_lock_runs_its_queue_once_that_is_gone(hub):
    hub.new("a")
    release = hub.busy("a")
    hub.wire.post("a", "kept")
    hub.stop()
    release()
    with locked(hub):
        assert hub.start().info("a")["queued"] == 1
    eventually(lambda: hub.heard("a")[1:] == ["kept"], "the queue")


@pytest.mark.parametrize("mode", ["NORMAL", "EXCLUSIVE"], ids=["migration", "even reading"])
def test_a_lock_that_keeps_the_hub_from_starting_is_named(down, mode):
    begin_with_first_format(down)
    with locked(down, mode):
        assert error_of(down, "ls")["data"]["reason"] == "storage.locked"
    assert "answered" in down.cli("ls").stdout


def test_a_read_only_database_is_named(hub):
    hub.new("a")
    hub.stop()
    path = hub.home / "acpmux.db"
    mount("--bind", "-o", "ro", path, path)  # Unlike a file's mode, this binds root too.
    try:
        error = error_of(hub, "session", "rename", "a", "b")
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
    assert error["data"]["reason"] == "storage.read_only"
    assert "mounted read-only" in error["data"]["hint"]
    hub.cli("session", "rename", "a", "b")
