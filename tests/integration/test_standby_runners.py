"""The runner that waits for a pool's next task, on both launchers."""

import os
import signal
from contextlib import suppress

import psutil
import pytest

from tests.integration.test_pools import ALONE, UNTIL_GO, go, limit, listed, queue, ran, wait
from tests.support.hub import eventually, wait_until_gone


@pytest.fixture
def hub(either_hub):
    """A hub whose pool `build` is full until the file `go` exists."""
    either_hub.configure("[pools]\nbuild = 1")
    either_hub.start_task(UNTIL_GO, pool="build")
    return either_hub


def find_standby(task):
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            fifo = os.readlink(f"/proc/{process.pid}/fd/3")
            if fifo.endswith(f"/{task['id']}/standby"):
                return process
    return None


def standby(task):
    return eventually(lambda: find_standby(task), "a standby runner")


def test_the_next_task_runs_under_its_standby_runner_and_is_timed_from_its_start(hub):
    first = hub.start_task("echo $PPID >> ran", pool="build", timeoutSecs=1)
    second = queue(hub, "second")
    runner = standby(first)
    timed_out = wait(hub, hub.start_task("sleep 600", timeoutSecs=1))
    assert (len(listed(hub, "queued")), find_standby(second)) == (2, None)
    assert not (hub.work / "ran").exists()
    go(hub)
    wait(hub, second)
    assert ran(hub) == [str(runner.pid), "second"]
    assert wait(hub, first)["status"] == "ok"
    assert wait(hub, first)["startedAt"] >= timed_out["endedAt"]


def test_a_standby_runner_ends_with_a_stop_a_pause_a_purge_and_the_hub(hub):
    hub.new("a")
    stopped, purged, last = queue(hub, "stopped"), queue(hub, "purged", "a"), queue(hub, "last")
    for task, change in [
        (stopped, lambda: hub.call("_acpmux/bg/stop", id=stopped["id"])),
        (purged, lambda: hub.cli("pause", "a")),
        (last, lambda: hub.cli("resume", "a")),
        (purged, lambda: hub.call("_acpmux/kill", sessionId="a", purge=True)),
        (last, hub.kill),
    ]:
        runner = standby(task)
        change()
        wait_until_gone(runner.pid)
    assert not (hub.work / "ran").exists()
    hub.start()
    standby(last)
    limit(hub)
    assert (wait(hub, last)["status"], ran(hub)) == ("ok", ["last"])
    eventually(lambda: not list(hub.home.glob(f"bg/*/{purged['id']}")))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_standby_runner_that_dies_leaves_its_task_queued(hub, how):
    task = queue(hub, "one")
    runner = standby(task)
    runner.send_signal(how)
    wait_until_gone(runner.pid)
    assert listed(hub, "queued") == [task["id"]]
    go(hub)
    assert (wait(hub, task)["status"], ran(hub)) == ("ok", ["one"])


@pytest.mark.parametrize("of_an_earlier_hub", [False, True])
def test_a_standby_runner_that_dies_as_its_task_starts_is_replaced(hub, of_an_earlier_hub):
    task = queue(hub, "one")
    runner = standby(task)
    runner.suspend()
    if of_an_earlier_hub:
        hub.restart()
    go(hub)
    eventually(lambda: not listed(hub, "queued"))
    runner.kill()
    assert (wait(hub, task)["status"], ran(hub)) == ("ok", ["one"])


def test_a_runner_that_can_never_start_fails_its_task_only_once_that_is_due(hub):
    hub.arm("python.use_executable", path="/bin/false")
    task = queue(hub, "one")
    eventually(lambda: list(hub.home.glob(f"bg/*/{task['id']}/standby")))
    assert listed(hub, "queued") == [task["id"]]
    go(hub)
    assert wait(hub, task)["reason"] == "start_failed"


@pytest.mark.parametrize(
    ("point", "side"),
    [
        ("remove job", "after"),
        ("write spec", "before"),
        ("release standby", "before"),
        ("release standby", "after"),
        ("open standby fifo", "after"),
    ],
)
def test_a_kill_around_the_release_runs_each_task_once_and_alone(hub, point, side):
    queued = [hub.start_task(ALONE.format(name), pool="build") for name in "abc"]
    runner = standby(queued[0])
    hub.arm("crashes.die_at", point=point, side=side)
    go(hub)
    assert hub.reap() == -signal.SIGKILL
    wait_until_gone(runner.pid)
    assert (hub.work / "ran").exists() == ("standby" in point)
    hub.start()
    assert {wait(hub, task)["status"] for task in queued} == {"ok"}
    assert ran(hub) == ["a", "b", "c"]
