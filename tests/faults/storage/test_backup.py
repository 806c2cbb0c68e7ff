"""`acpmuxctl backup`: a whole, private copy under any load, which destroys nothing."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from tests.cli.hosts import Hosts
from tests.faults.storage.disks import (
    add_records,
    begin_with_first_format,
    is_sound,
    own_disk,
    query,
    with_chats,
)
from tests.faults.watching import MIB, refusal_of
from tests.support.hub import CLIENT, eventually
from tests.support.wire import PATIENCE


def names_in(path):
    return [name for (name,) in query(path, "SELECT name FROM chats ORDER BY key")]


def refusal(hub, path):
    failed = hub.cli("--json", "backup", path, check=False)
    assert failed.returncode == 1
    return json.loads(failed.stderr)["data"]["reason"]


def test_a_backup_ends_while_an_agent_streams_and_is_whole_and_private(down):
    hub = with_chats(down, big=40).start()
    hub.new("a")
    hub.wire.post("a", "demo:chunks 1000000 500")
    hub.until("a", "agent_message_chunk")
    result = json.loads(hub.cli("backup", "it's a ?copy.db", "--json", umask=0).stdout)
    copy = hub.work / "it's a ?copy.db"
    assert hub.info("a")["status"] == "running"
    assert result == {"path": str(copy), "bytes": copy.stat().st_size}
    assert (copy.stat().st_mode & 0o777, os.listdir(hub.work)) == (0o600, [copy.name])
    assert (is_sound(copy), names_in(copy)) == (True, ["big", "a"])
    seqs = "SELECT CAST(state AS TEXT) ->> 'last_seq', (SELECT max(id) FROM records) & 0xffffffff"
    [(in_state, in_log)] = query(copy, f"{seqs} FROM chats WHERE name = 'a'")
    assert in_state == in_log


def test_other_requests_go_on_meanwhile(down):
    hub = down.start("storage.hold_backups")
    hub.new("a")
    waiting = hub.connect()
    request = waiting.request("_acpmux/backup", path=str(hub.work / "copy"))
    eventually((hub.root / "held").exists)
    assert hub.wire.prompt("a", "hello")["stopReason"] == "end_turn"
    (hub.root / "go").touch()
    assert waiting.result(request)["bytes"] > 0


def test_only_the_person_may_make_one(hub):
    hub.new("a")
    path = hub.work / "copy"
    for wire in [hub.connect("a"), *(hub.connect(origin=o) for o in ("web", "localApp", "peer"))]:
        assert refusal_of(wire.call, "_acpmux/backup", path=str(path)).reason.startswith("caller.")
    assert not path.exists()


def test_an_earlier_backup_or_an_empty_file_is_replaced(hub):
    copy = hub.work / "copy"
    copy.touch(0o644)
    (hub.work / "link").symlink_to(copy)
    for name, path in (("a", copy), ("b", copy), ("c", hub.work / "link")):
        hub.new(name, ready=False)
        assert str(copy) in hub.cli("backup", path).stdout
    assert (names_in(copy), copy.stat().st_mode & 0o777) == (["a", "b", "c"], 0o600)


def test_no_other_file_is_replaced(hub, make_hub):
    hub.new("a")
    work, other = hub.work, make_hub().start()
    other.cli("backup", work / "another hub's")
    hub.cli("backup", work / "opened")
    (work / "opened-wal").write_text("a log")
    (work / "notes").write_text("mine")
    (work / "symlink").symlink_to(hub.home / "acpmux.db")
    (work / "hard link").hardlink_to(hub.home / "acpmux.db")
    os.mkfifo(work / "pipe")
    own = [hub.home / f"acpmux.db{ending}" for ending in ("", "-wal", "-shm", "-journal")]
    own += [hub.home / "hub.lock", other.home / "acpmux.db"]
    before = {path: path.lstat().st_ino for path in work.iterdir()}
    for path in [*before, work, *own]:
        assert refusal_of(hub.call, "_acpmux/backup", path=str(path)).reason == (
            "backup.file_in_the_way"
        )
    assert {path: path.lstat().st_ino for path in work.iterdir()} == before
    assert refusal(hub, work / "no" / "folder") == "backup.failed"
    assert hub.cli("backup", "-", check=False).returncode == 2
    assert hub.restart().info("a")["name"] == "a"


@pytest.mark.parametrize("foreseen", [True, False])
def test_on_a_full_disk_the_earlier_backup_stays(down, foreseen):
    hub = with_chats(down, big=10).start(
        None if foreseen else "storage.hide_a_full_disk_from_backups"
    )
    with own_disk(hub.work) as disk:
        copy = hub.work / "copy"
        hub.cli("backup", copy)
        before = copy.read_bytes()
        disk.leave_free(5 * MIB)
        assert refusal(hub, copy) == "backup.failed"
        assert (os.listdir(hub.work), copy.read_bytes() == before) == (["copy"], True)


def test_a_kill_leaves_no_half_file_and_the_client_gets_it_from_the_next_hub(down):
    hub = down.start("storage.hold_backups")
    hub.new("a")
    copy = hub.work / "copy"
    with subprocess.Popen([*CLIENT, "backup", copy], env=hub.env) as client:
        eventually((hub.root / "held").exists)
        client.send_signal(signal.SIGSTOP)
        hub.kill()
        is_there = copy.exists()
        client.send_signal(signal.SIGCONT)
        assert (client.wait(PATIENCE), is_there) == (0, False)
    assert (os.listdir(hub.work), names_in(copy)) == (["copy"], ["a"])


def test_a_backup_holds_nothing_of_a_purge_that_is_under_way(down):
    hub = with_chats(down, big=5).start("storage.skip_purge_steps")
    hub.call("session/delete", sessionId="big")
    hub.cli("backup", "copy")
    assert b"purge me" not in (hub.work / "copy").read_bytes()


def test_the_backup_of_a_database_that_cannot_shrink_is_one_that_can(down, disk):
    begin_with_first_format(down)
    add_records(down, "closed", 5 * MIB)
    disk.leave_free(2 * MIB)
    down.start().cli("backup", "copy")
    files = (down.home / "acpmux.db", down.work / "copy")
    assert [query(file, "PRAGMA auto_vacuum") for file in files] == [[(0,)], [(2,)]]


def test_with_another_host_the_file_is_there(hub, make_hub):
    here = make_hub()
    hosts = Hosts(here)
    try:
        hosts.add("far", hub)
        hub.new("a")
        said = here.cli("-H", "far", "backup", hub.work / "copy").stdout
    finally:
        hosts.close()
    assert f"far:{hub.work}/copy" in said
    assert (names_in(hub.work / "copy"), here.socket.exists()) == (["a"], False)


def test_a_backup_beside_another_databases_log_is_refused_unharmed(hub):
    hub.cli("backup", "copy")
    hub.new("a")
    hub.kill()
    shutil.copy(hub.work / "copy", hub.home / "acpmux.db")
    error = json.loads(hub.cli("--json", "ls", check=False).stderr)["data"]
    assert error["reason"] == "storage.damaged"
    subprocess.run(error["hint"].partition(": ")[2], shell=True, check=True)
    assert hub.start().call("_acpmux/sessions")["sessions"] == []
