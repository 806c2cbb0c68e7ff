"""The hub's state is on a small file system, which fills."""

import errno
import fcntl
import os
import shutil
from pathlib import Path

import pytest

from tests.faults.watching import MIB, alter_database, numbers, refusal_of, text_said
from tests.support.hub import eventually, wait_until_gone

DISK = Path("/run/small-disk")
BALLAST = DISK / "ballast"


@pytest.fixture
def _own_the_disk():
    """Tests run side by side, and there is one disk."""
    folder = os.open(DISK, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    yield
    BALLAST.unlink(missing_ok=True)
    shutil.rmtree(DISK / "state")
    os.close(folder)


@pytest.fixture
def hub(_own_the_disk, make_hub, request):
    hub = make_hub(getattr(request, "param", "direct"))
    shutil.move(hub.home, DISK / "state")
    hub.home.symlink_to(DISK / "state")
    hub.start()
    # A log that has been longer has room to spare, and would take a few commits more.
    alter_database(hub, "PRAGMA wal_checkpoint(TRUNCATE)")
    return hub


def fill_disk():
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        BALLAST.write_bytes(bytes(9 * MIB))


@pytest.mark.parametrize("restart", [False, True], ids=["the same hub", "the next hub"])
def test_what_is_refused_never_happens_and_can_be_sent_again(hub, restart):
    hub.new("a")
    release = hub.busy("a")
    hub.wire.post("a", "before", promptId="before")
    fill_disk()
    new_chat = {"acpmux": {"name": "b", "env": hub.env}}
    for refused in (
        refusal_of(hub.wire.post, "a", "during", promptId="during"),
        refusal_of(hub.start_task, "touch ran", "a"),
        refusal_of(hub.call, "session/new", cwd=str(hub.work), _meta=new_chat),
        refusal_of(hub.call, "_acpmux/rename", sessionId="a", name="c"),
        refusal_of(hub.call, "session/close", sessionId="a"),
    ):
        assert (refused.reason, "Free some space" in refused.hint) == ("storage.full", True)
    assert len(hub.wire.received("_acpmux/prompt_accepted")) == 2
    assert hub.queue("a") == ["before"]
    assert hub.cli("ls").stdout.count("\n") == 2
    if restart:
        hub.kill()
    BALLAST.unlink()
    if restart:
        hub.start()
    assert "duplicate" not in hub.wire.post("a", "during", promptId="during")
    release()
    hub.idle("a")
    assert hub.heard("a")[1:] == ["before", "during"]
    assert hub.call("_acpmux/bg/list", all=True)["tasks"] == []
    assert not (hub.work / "ran").exists()


@pytest.mark.parametrize("hub", ["direct", "systemd"], indirect=True)
def test_an_agents_output_waits_a_tasks_is_counted_and_all_goes_on_with_space(hub):
    hub.new("a")
    gate, sender = hub.root / "gate", hub.connect()
    turn = sender.begin_prompt("a", f"demo:say go \ndemo:wait {gate}\ndemo:chunks 2000")
    sender.notification("session/update")
    wait = f"until [ -e {gate} ]; do sleep 0.01; done"
    task = hub.start_task(f"{wait}; head -c 300000 /dev/zero; exit 3", "a")
    hub.call("_acpmux/status")
    fill_disk()
    gate.touch()
    wait_until_gone(task["pid"])
    eventually(lambda: hub.probe("storage.is_retrying_a_commit"), "a failed commit")
    assert hub.call("_acpmux/bg/list")["tasks"][0]["state"] == "running"
    BALLAST.unlink()
    assert sender.result(turn)["stopReason"] == "end_turn"
    assert sender.reply().replace("go ", "go") == "go" + numbers(2000)
    assert hub.call("_acpmux/bg/wait", id=task["id"])["exitCode"] == 3
    assert hub.call("_acpmux/bg/output", id=task["id"])["skippedBytes"] == 300000
    hub.idle("a")
    assert sum(f"bg-done-{task['id']}" in text for text in hub.heard("a")) == 1


def test_output_that_is_spooled_but_cannot_be_stored_is_read_once_with_space(hub):
    hub.new("a")
    gate = hub.root / "gate"
    hub.wire.post("a", f"demo:wait {gate}\ndemo:chunks 3000")
    eventually(lambda: hub.heard("a"))
    hub.kill()
    gate.touch()
    (spool,) = hub.home.glob("agents/*/stdout")
    eventually(lambda: b"end_turn" in spool.read_bytes(), "the end of the turn")
    fill_disk()
    hub.start()
    eventually(lambda: hub.probe("storage.is_retrying_a_commit"), "a failed commit")
    assert hub.info("a")["status"] == "running"
    BALLAST.unlink()
    assert hub.idle("a")["lastTurn"]["status"] == "completed"
    assert text_said(hub, "a") == numbers(3000)


def test_a_hub_with_no_room_to_open_its_database_says_so_and_harms_nothing(hub):
    hub.new("a")
    release = hub.busy("a")
    hub.wire.post("a", "kept", promptId="kept")
    hub.stop()
    fill_disk()
    failed = hub.cli("ls", check=False)
    assert (failed.returncode, "Free some space" in failed.stderr) == (1, True)
    BALLAST.unlink()
    release()
    hub.start().idle("a")
    assert hub.heard("a")[1:] == ["kept"]


def test_a_task_can_be_stopped_although_the_stop_cannot_be_stored(hub):
    task = hub.start_task("sleep 300")
    hub.call("_acpmux/bg/list")
    fill_disk()
    assert "told to stop" in refusal_of(hub.call, "_acpmux/bg/stop", id=task["id"]).message
    wait_until_gone(task["pid"])
    BALLAST.unlink()
    assert hub.call("_acpmux/bg/wait", id=task["id"])["state"] == "stopped"
