"""Task pools and queued tasks. What ran, and when, is read from what the tasks themselves wrote."""

import json
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.faults.watching import refusal_of
from tests.support.hub import eventually, wait_until_gone

UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"
ALONE = "mkdir busy || echo overlap >> ran; echo {} >> ran; sleep 0.05; rmdir busy"


def limit(hub, **pools):
    hub.configure("\n".join(["[pools]", *(f"{name} = {size}" for name, size in pools.items())]))
    hub.cli("daemon", "reload")


@pytest.fixture
def holder(hub):
    """A task that fills the pool `build` until the file `go` exists."""
    hub.configure("[pools]\nbuild = 1\nother = 1")
    return hub.start_task(UNTIL_GO, pool="build")


def queue(hub, name, chat=None, **params):
    task = hub.start_task(f"echo {name} >> ran", chat, **{"pool": "build", **params})
    assert task["state"] == "queued"
    return task


def go(hub):
    (hub.work / "go").touch()


def wait(hub, task):
    return hub.call("_acpmux/bg/wait", id=task["id"])


def ran(hub):
    return (hub.work / "ran").read_text().split()


def listed(hub, state):
    return [task["id"] for task in hub.call("_acpmux/bg/list", state=state)["tasks"]]


def stored_specs(hub):
    with closing(sqlite3.connect(hub.home / "acpmux.db")) as sql:
        return sql.execute("SELECT count(*) FROM queued_specs").fetchone()[0]


def test_queued_tasks_run_in_order_and_hold_up_no_other_pool(hub, holder):
    hub.new("a")
    one, two = queue(hub, "one", "a", idempotencyKey="k"), queue(hub, "two")
    assert queue(hub, "one", "a", idempotencyKey="k") == one
    assert (one["blockedBy"], one["pid"], hub.info("a")["runningTasks"]) == ("slot", None, 1)
    assert (listed(hub, "queued"), listed(hub, "running")) == (
        [two["id"], one["id"]],
        [holder["id"]],
    )
    assert hub.call("_acpmux/bg/list")["summary"] == "3 background tasks: 1 running, 2 queued"
    for pool in ("other", "default"):
        assert wait(hub, hub.start_task("true", pool=pool))["queuedAt"] is None
    go(hub)
    assert wait(hub, two)["startedAt"] >= wait(hub, one)["endedAt"] > one["queuedAt"]
    assert (ran(hub), stored_specs(hub), hub.info("a")["runningTasks"]) == (["one", "two"], 0, 0)
    states = [record["msg"]["state"] for record in hub.records("a", "task_update")]
    assert states == ["queued", "running", "exited"]


def test_the_time_limit_counts_from_the_start(hub, holder):
    task = queue(hub, "one", timeoutSecs=1)
    assert wait(hub, hub.start_task("sleep 600", timeoutSecs=1))["reason"] == "timeout"
    go(hub)
    assert wait(hub, task)["status"] == "ok"


def test_a_task_that_is_stopped_in_the_queue_never_runs_and_tells_its_chat(hub, holder):
    hub.new("a")
    stopped, last = queue(hub, "stopped", "a"), queue(hub, "last")
    assert hub.call("_acpmux/bg/stop", id=stopped["id"])["state"] == "stopped"
    hub.until("a", "turn_result")
    assert "never ran" in hub.heard("a")[0]
    go(hub)
    wait(hub.restart(), last)
    assert (ran(hub), stored_specs(hub)) == (["last"], 0)


def test_a_purge_takes_the_chats_queued_tasks_and_frees_its_slot(hub):
    hub.configure("[pools]\nbuild = 1")
    hub.new("a")
    hub.start_task("sleep 600", "a", pool="build")
    purged, last = queue(hub, "purged", "a"), queue(hub, "last")
    hub.call("_acpmux/kill", sessionId="a", purge=True)
    wait(hub, last)
    assert refusal_of(wait, hub, purged).reason == "task.not_found"
    assert (ran(hub), stored_specs(hub)) == (["last"], 0)


def test_raising_lowering_and_removing_a_limit_take_effect(hub, holder):
    second = hub.start_task("sleep 600", pool="build")
    third = hub.start_task("sleep 600", pool="build")
    rest = [queue(hub, str(number)) for number in range(20)]
    limit(hub, build=2)
    assert listed(hub, "running") == [second["id"], holder["id"]]
    limit(hub, build=1)
    hub.call("_acpmux/bg/stop", id=second["id"])
    assert listed(hub, "running") == [holder["id"]]
    limit(hub)
    assert {wait(hub, task)["status"] for task in rest} == {"ok"}
    assert listed(hub, "running") == [third["id"], holder["id"]]


def test_the_default_pool_can_be_limited(hub):
    limit(hub, default=1)
    hub.start_task("sleep 600")
    assert hub.start_task("true")["state"] == "queued"


def test_a_hub_with_no_good_config_starts_no_queued_task(hub, holder):
    task = queue(hub, "one")
    hub.new("a")
    agent_claim = {"sessionId": hub.info("a")["sessionId"], "token": hub.token("a")}
    hub.configure("[pools]\nbuild = one")
    agent = hub.restart().connect()
    agent.call("initialize", _meta={"acpmux": {"callerSession": agent_claim}})
    assert len(agent.call("_acpmux/bg/list", state="queued")["tasks"]) == 1
    refused = refusal_of(agent.call, "_acpmux/bg/start", command="true", pool="build")
    assert refused.reason == "config.invalid"
    limit(hub, build=2)
    assert wait(hub, task)["status"] == "ok"


def test_the_limits_on_tasks_count_queued_ones(hub, holder):
    hub.new("a")
    hub.arm("limits.make_small")
    queue(hub, "one", "a"), queue(hub, "two", "a")
    for chat in ("a", None):
        assert refusal_of(hub.start_task, "true", chat).reason == "limit.too_many_tasks"


def test_a_folder_that_went_away_fails_that_task_alone(hub, holder):
    (folder := hub.work / "gone").mkdir()
    task, last = queue(hub, "one", cwd=str(folder)), queue(hub, "last")
    folder.rmdir()
    go(hub)
    failed = wait(hub, task)
    assert (failed["reason"], failed["exitCode"]) == ("start_failed", 127)
    assert failed["detail"] == f"its folder went away while it was queued: {folder}"
    assert wait(hub, last)["status"] == "ok"


def test_a_queued_task_runs_after_a_reboot_with_its_environment(hub, holder):
    task = hub.start_task("echo $ODD >> ran", pool="build", env=hub.env | {"ODD": "kept"})
    runner = psutil.Process(holder["pid"]).parent()
    hub.kill()
    runner.terminate()
    wait_until_gone(runner.pid)
    hub.start("jobs.another_boot")
    assert (wait(hub, holder)["reason"], wait(hub, task)["status"]) == ("reboot", "ok")
    assert ran(hub) == ["kept"]


def test_nothing_starts_while_the_host_may_be_shutting_down(hub, holder):
    task, other = queue(hub, "queued"), hub.start_task("sleep 600")
    hub.arm("limits.long_shutdown_grace")
    psutil.Process(other["pid"]).parent().terminate()
    eventually(lambda: hub.probe("jobs.is_shutdown_suspected"))
    hub.connect().request("_acpmux/bg/start", command="echo new >> ran", cwd=str(hub.work))
    go(hub)
    wait(hub, holder)
    assert (listed(hub, "queued"), listed(hub, "running")) == ([task["id"]], [other["id"]])
    wait(hub.restart(), task)
    assert ran(hub) == ["queued"]


def test_a_start_during_a_false_alarm_of_shutdown_is_answered_as_running(hub):
    other = hub.start_task("sleep 600")
    runner = psutil.Process(other["pid"]).parent()
    hub.kill()
    runner.terminate()
    wait_until_gone(runner.pid)
    task = hub.start().start_task("sleep 600")
    assert (task["state"], task["queuedAt"], bool(task["pid"])) == ("running", None, True)


@pytest.mark.parametrize(
    ("point", "side"),
    [
        ("remove job", "after"),
        ("commit", "after"),
        ("write spec", "before"),
        ("write spec", "after"),
        ("direct launch", "after"),
    ],
)
def test_a_kill_as_a_slot_changes_hands_runs_each_task_once_and_alone(hub, holder, point, side):
    queued = [hub.start_task(ALONE.format(name), pool="build") for name in "abc"]
    hub.arm("crashes.die_at", point=point, side=side)
    go(hub)
    assert hub.reap() == -signal.SIGKILL
    hub.start()
    assert {wait(hub, task)["status"] for task in queued} == {"ok"}
    assert ran(hub) == ["a", "b", "c"]


def test_commits_that_fail_neither_lose_a_slot_nor_give_one_twice(hub, holder):
    hub.new("a")
    names = [str(number) for number in range(10)]
    queued = [hub.start_task(ALONE.format(name), "a", pool="build", notify=False) for name in names]
    hub.arm("storage.fail_writes_at_random", seed=1, failures=4)
    go(hub)
    assert {wait(hub, task)["status"] for task in queued} == {"ok"}
    assert (ran(hub), hub.info("a")["runningTasks"]) == (names, 0)
    assert hub.probe("storage.failed_writes")


def test_a_paused_chats_tasks_keep_their_places_and_hold_up_no_other(hub, holder):
    hub.new("a")
    first, passing = queue(hub, "first", "a"), queue(hub, "passing")
    hub.cli("pause", "a")
    free = queue(hub, "free", "a", pool="default")
    assert free["summary"] == "Background command queued: echo free >> ran (paused)"
    go(hub)
    wait(hub, passing)
    hub.restart().call("_acpmux/bg/stop", id=free["id"])
    assert [task["blockedBy"] for task in hub.call("_acpmux/bg/list")["tasks"][:1]] == ["paused"]
    second_holder, last = hub.start_task("sleep 600", pool="build"), queue(hub, "last")
    hub.cli("resume", "a")
    assert hub.call("_acpmux/bg/output", id=first["id"])["blockedBy"] == "slot"
    hub.call("_acpmux/bg/stop", id=second_holder["id"])
    wait(hub, last)
    assert ran(hub) == ["passing", "first", "last"]


def test_the_hosts_pause_holds_the_tasks_of_no_chat_and_of_a_closed_chat(hub):
    hub.new("closed")
    hub.call("session/close", sessionId="closed")
    hub.cli("pause")
    held = [queue(hub, "one", chat, pool="default") for chat in (None, "closed")]
    assert len(listed(hub.restart(), "queued")) == 2
    hub.cli("resume")
    assert [wait(hub, task)["status"] for task in held] == ["ok", "ok"]


def test_the_command_line_says_why_a_task_waits_and_follows_it(hub, holder):
    started = hub.cli("bg", "start", "--pool", "build", "echo built")
    assert started.stderr == "Background command queued: echo built (the pool build is full)\n"
    _, row = hub.cli("bg", "list", "--state", "queued").stdout.splitlines()
    assert row.split()[:5] == [started.stdout.strip(), "-", "queued:", "pool", "build"]
    unknown = hub.cli("bg", "start", "--pool", "biuld", "true", check=False)
    assert (unknown.returncode, "Did you mean build?" in unknown.stderr) == (1, True)

    follower = hub.connect()
    page = follower.request("_acpmux/bg/output", id=started.stdout.strip(), wait=True)
    assert follower.call("_acpmux/bg/output", id=started.stdout.strip())["state"] == "queued"
    go(hub)
    assert follower.result(page)["text"] == "built\n"


def test_an_agent_names_a_pool_over_mcp(hub, holder):
    hub.new("a", policy="approve-all")
    hub.wire.prompt("a", f"demo:mcp bg_start {json.dumps({'command': 'true', 'pool': 'build'})}")
    assert "queued: true (the pool build is full)" in hub.wire.reply()
