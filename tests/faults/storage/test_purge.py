"""A purge gives its space back, however little is free and wherever the hub is killed."""

import sqlite3
from contextlib import closing

import pytest

from tests.faults.storage.disks import (
    add_records,
    begin_with_first_format,
    is_sound,
    query,
    with_chats,
)
from tests.faults.watching import MIB, refusal_of
from tests.support.hub import eventually

KIB = 1024


def purge(hub, chat):
    hub.cli("session", "stop", chat, "--purge")


def holds_purged_text(disk):
    return any(b"purge me" in path.read_bytes() for path in disk.folder.glob("acpmux.db*"))


@pytest.mark.parametrize("free", [88 * MIB, 128 * KIB, 0])
def test_a_purge_frees_its_space_on_a_nearly_full_disk(down, disk, free):
    hub = with_chats(down, big=110, later=10).start().restart()
    hub.stop()
    disk.leave_free(free)
    hub.start("storage.record_wal_sizes")
    kept = hub.records("later")
    purge(hub, "big")
    assert disk.free() > free + 109 * MIB
    assert sum(path.stat().st_size for path in disk.folder.glob("acpmux.db*")) < 12 * MIB
    assert max(hub.probe("storage.wal_sizes")) < 8 * MIB
    assert hub.restart().records("later") == kept
    assert is_sound(hub.home / "acpmux.db")


def test_a_purge_works_after_the_hubs_own_writes_filled_the_disk(down, disk):
    hub = with_chats(down, big=110).start()
    hub.new("a")
    hub.busy("a")
    disk.leave_free(6 * MIB)
    for size in (500_000, 5000):
        refused = refusal_of(lambda n=size: [hub.wire.post("a", "x" * n) for _ in range(2000)])
        assert refused.reason == "storage.full"
    purge(hub, "big")
    assert disk.free() > 100 * MIB


def test_a_record_larger_than_the_free_space_is_purged(down, disk):
    hub = with_chats(down, big=1)
    add_records(hub, "big", 30 * MIB, each=30 * MIB)
    hub.start()
    disk.leave_free(MIB)
    purge(hub, "big")
    assert disk.free() > 30 * MIB
    assert not holds_purged_text(disk)


@pytest.mark.parametrize("free", [500 * MIB, 88 * MIB, MIB])
def test_a_database_of_the_first_release_shrinks_too(down, disk, free):
    begin_with_first_format(down)
    add_records(down, "closed", 110 * MIB)
    disk.leave_free(free)
    hub = down.start()
    kept = hub.records("answered")
    purge(hub, "closed")
    assert disk.size_of("acpmux.db") < MIB
    assert hub.restart().records("answered") == kept
    assert is_sound(hub.home / "acpmux.db")


def test_an_old_database_with_no_room_to_be_rebuilt_shrinks_once_there_is(down, disk):
    begin_with_first_format(down)
    add_records(down, "closed", 20 * MIB)
    add_records(down, "answered", 10 * MIB)
    disk.leave_free(2 * MIB)
    hub = down.start()
    kept = hub.records("answered")
    purge(hub, "closed")
    assert disk.free() > MIB
    disk.leave_free(20 * MIB)
    assert hub.restart().records("answered") == kept
    assert disk.size_of("acpmux.db") < 12 * MIB


def test_other_chats_go_on_between_the_steps(down):
    hub = with_chats(down, big=60).start()
    hub.new("a")
    purger = hub.connect()
    request = purger.request("session/delete", sessionId="big")
    eventually(lambda: len(hub.call("_acpmux/sessions")["sessions"]) == 1, "the first commit")
    hub.wire.post("a", "meanwhile")
    assert hub.probe("storage.is_purging")
    purger.result(request)
    assert not hub.probe("storage.is_purging")


@pytest.mark.parametrize("commits", [1, 2, 9])
def test_a_purge_that_a_kill_cuts_short_is_finished_by_the_next_hub(down, disk, commits):
    hub = with_chats(down, big=20).start()
    disk.leave_free(2 * MIB)
    hub.arm("crashes.die_at", point="commit", side="after", spared=commits - 1)
    hub.wire.request("session/delete", sessionId="big")
    hub.reap()
    assert query(hub.home / "acpmux.db", "SELECT count(*) > 0 FROM records") == [(1,)]
    hub.start()
    assert refusal_of(hub.records, "big").reason == "session.not_found"
    hub.new("big")
    assert hub.records("big", "plan") == []
    eventually(lambda: disk.free() > 20 * MIB and not holds_purged_text(disk), "the purge")
    assert is_sound(hub.home / "acpmux.db")


def test_a_long_read_delays_the_freeing_but_not_the_purge_and_the_log_stays_small(down, disk):
    hub = with_chats(down, big=30, later=20).start()
    key = hub.probe("chats.key", chat="big")
    with closing(sqlite3.connect(hub.home / "acpmux.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM chats").fetchall()
        purge(hub, "big")
        assert disk.size_of("acpmux.db-wal") < 8 * MIB
        assert not hub.probe("storage.has_records", key=key)
    eventually(lambda: disk.size_of("acpmux.db") < 22 * MIB, "the purge")
