"""Background tasks through the socket, on both launchers."""

import base64
import os
import signal
import subprocess

import psutil
import pytest

from tests.support.hub import eventually, wait_until_gone


def wait(hub, task):
    return hub.call("_acpmux/bg/wait", id=task["id"])


def output(hub, task, **params):
    return hub.call("_acpmux/bg/output", id=task["id"], **params)


def outcome(task):
    return task["state"], task["exitCode"], task["signal"], task["reason"], task["status"]


def test_each_way_to_end_is_told_apart_and_only_exit_0_is_ok(either_hub):
    hub = either_hub
    tasks = {
        "zero": hub.start_task("true", description="zero"),
        "three": hub.start_task("exit 3"),
        "term": hub.start_task("kill -TERM $$", description="term"),
        "late": hub.start_task("sleep 300", description="late", timeoutSecs=0.05),
        "missing": hub.start_task(["no-such-program"]),
        "stop": hub.start_task("sleep 300", description="stop"),
        "lost": hub.start_task("sleep 300", description="lost"),
    }
    assert tasks["stop"]["summary"] == "Background command running: stop"
    hub.call("_acpmux/bg/stop", id=tasks["stop"]["id"])
    psutil.Process(tasks["lost"]["pid"]).parent().kill()
    ended = {name: wait(hub, task) for name, task in tasks.items()}
    assert {name: task["summary"] for name, task in ended.items()} == {
        "zero": "Background command finished: zero (exit 0)",
        "three": "Background command finished: exit 3 (exit 3)",
        "term": "Background command killed: term (signal 15)",
        "late": "Background command killed: late (timed out)",
        "missing": "Background command finished: no-such-program (exit 127)",
        "stop": "Background command stopped: stop",
        "lost": "Background command lost: lost",
    }
    assert outcome(ended["zero"]) == ("exited", 0, None, None, "ok")
    assert outcome(ended["term"]) == ("killed", None, 15, "signal", "failed")
    assert outcome(ended["missing"]) == ("exited", 127, None, "start_failed", "failed")
    assert outcome(ended["lost"]) == ("lost", None, None, "runner_died", "failed")
    assert (ended["late"]["state"], ended["late"]["reason"]) == ("killed", "timeout")
    assert "no-such-program" in ended["missing"]["detail"]
    wait_until_gone(tasks["lost"]["pid"])
    listed = hub.call("_acpmux/bg/list")
    assert (listed["summary"], listed["status"]) == ("7 background tasks: 1 ok, 6 failed", "failed")


def test_after_a_reboot_a_task_is_lost_told_once_and_not_run_again(either_hub):
    hub = either_hub
    hub.new("a")
    task = hub.start_task("echo ran >> runs; echo up; sleep 300", "a")
    output(hub, task, wait=True)
    processes = [psutil.Process(pid) for pid in (task["pid"], hub.info("a")["pid"])]
    hub.kill()
    for process in [*(process.parent() for process in processes), *processes]:
        subprocess.run(["kill", "-KILL", str(process.pid)], check=False)
        wait_until_gone(process.pid)
    hub.start("jobs.another_boot")
    assert outcome(wait(hub, task)) == ("lost", None, None, "reboot", "failed")
    hub.until("a", "turn_result")
    (notice,) = hub.heard("a")
    assert "the host rebooted" in notice
    assert "attempt" not in notice
    assert (hub.work / "runs").read_text() == "ran\n"


def test_stop_leaves_no_descendant(either_hub):
    hub = either_hub
    script = "setsid sh -c 'echo $$ > pid.new; mv pid.new pid; exec sleep 300' & echo started"
    task = hub.start_task(script)
    eventually((hub.work / "pid").exists)
    assert output(hub, task, wait=True)["state"] == "running"
    assert hub.call("_acpmux/bg/stop", id=task["id"])["state"] == "stopped"
    wait_until_gone(int((hub.work / "pid").read_text()))


KILL_POINTS = {
    "before the commit": "commit",
    "before the launch": "supervise job",
    "after the launch": "log task change",
    "once it runs": "job started",
}


@pytest.mark.parametrize("point", KILL_POINTS)
def test_a_start_repeated_after_a_kill_runs_once_and_is_not_lost(either_hub, point):
    hub = either_hub
    command = "exec >>log 2>&1; echo ran; until [ -e go ]; do sleep 0.01; done; echo done"
    hub.arm("crashes.die_at", point=KILL_POINTS[point])
    with pytest.raises(ConnectionError):
        hub.start_task(command, idempotencyKey="once")
    assert hub.reap() == -signal.SIGKILL
    task = hub.start().start_task(command, idempotencyKey="once")
    (hub.work / "go").touch()
    assert wait(hub, task)["status"] == "ok"
    assert hub.start_task(command, idempotencyKey="once")["id"] == task["id"]
    assert (hub.work / "log").read_text() == "ran\ndone\n"
    assert len(hub.call("_acpmux/bg/list")["tasks"]) == 1


def test_a_task_whose_folder_was_deleted_with_the_hub_down_is_not_run_again(hub):
    task = hub.start_task("echo ran >> runs; sleep 300")
    eventually((hub.work / "runs").exists)
    hub.call("_acpmux/status")
    hub.kill()
    subprocess.run(["rm", "-r", hub.home / "bg"], check=True)
    assert wait(hub.start(), task)["status"] == "failed"
    assert (hub.work / "runs").read_text() == "ran\n"


def test_a_task_has_its_chats_folder_and_environment_also_after_a_restart(either_hub):
    hub = either_hub
    odd = hub.root / "a b%h"
    odd.mkdir()
    (odd / "mine").write_text('#!/bin/sh\necho "$ODD|$PWD|$ACPMUX_SESSION_NAME"\n')
    (odd / "mine").chmod(0o755)
    hub.new("a", env=hub.env | {"PATH": f"{odd}:{hub.env['PATH']}", "ODD": "x %i ${y} $$"})
    task = hub.restart().start_task(["mine"], "a", cwd=str(odd))
    wait(hub, task)
    assert output(hub, task)["text"] == f"x %i ${{y}} $$|{odd}|a\n"


def test_an_argv_arrives_byte_for_byte(hub):
    raw = {"base64": base64.b64encode(b"\xff$(x) 'y").decode()}
    task = hub.start_task(["printf", "%s", raw])
    wait(hub, task)
    assert base64.b64decode(output(hub, task)["data"]) == b"\xff$(x) 'y"


def test_output_pages_never_cut_a_character_and_say_what_was_skipped(hub):
    task = hub.start_task("printf 'aé€😀z'")
    wait(hub, task)
    pages, position = [], 0
    while (page := output(hub, task, fromByte=position, maxBytes=4))["data"]:
        pages.append(page["text"])
        position = page["nextByte"]
    assert "".join(pages) == "aé€😀z"

    flood = wait(hub, hub.start_task("head -c 40000000 /dev/zero; echo last"))
    page = output(hub, flood, maxBytes=10)
    assert flood["totalBytes"] == 40_000_005
    assert page["skippedBytes"] == page["fromByte"] == flood["keptFromByte"] > 20_000_000
    assert output(hub, flood, fromByte=40_000_000)["text"] == "last\n"


def test_the_list_has_all_that_run_then_the_newest_ended_and_pages(hub):
    hub.new("a")
    slow = hub.start_task("until [ -e go ]; do sleep 0.01; done", "a", notify=False)
    quick = [wait(hub, hub.start_task(f"exit {code}"))["id"] for code in range(5)]

    def ids(listed):
        return [task["id"] for task in listed["tasks"]]

    first = hub.call("_acpmux/bg/list", limit=3)
    assert ids(first) == [slow["id"], quick[4], quick[3]]
    assert first["summary"] == "3 background tasks: 1 running, 2 failed"
    assert first["status"] == "running"
    rest = hub.call("_acpmux/bg/list", cursor=first["nextCursor"])
    assert (ids(rest), "nextCursor" in rest) == (quick[2::-1], False)
    assert ids(hub.call("_acpmux/bg/list", sessionId="a")) == [slow["id"]]
    assert ids(hub.call("_acpmux/bg/list", state="exited")) == quick[::-1]
    (hub.work / "go").touch()
    wait(hub, slow)
    assert ids(hub.call("_acpmux/bg/list", limit=1)) == [slow["id"]]


def test_a_limit_bounds_every_page_and_paging_misses_no_task(hub):
    ended = wait(hub, hub.start_task("true"))["id"]
    running = [hub.start_task("sleep 300")["id"] for _ in range(3)]
    pages, page = [], {"nextCursor": None}
    while "nextCursor" in page:
        page = hub.restart().call("_acpmux/bg/list", limit=2, cursor=page["nextCursor"])
        pages.append([task["id"] for task in page["tasks"]])
    assert pages == [[running[2], running[1]], [running[0], ended]]
    assert hub.call("_acpmux/bg/stop", id=running[0], fromByte=0, maxBytes=9)["state"] == "stopped"


def test_a_bad_start_is_refused_with_its_cause_and_leaves_no_task(hub):
    def reason(**params):
        return hub.wire.refusal("_acpmux/bg/start", **{"command": "true", **params}).reason

    assert reason(cwd=str(hub.root / "nowhere")) == "task.folder_missing"
    assert reason(sessionId="nobody") == "session.not_found"
    assert reason(command="a\0b") == "request.invalid_params"
    assert reason(memoryMax=2**30) == "launcher.limit_unenforceable"
    assert hub.wire.refusal("_acpmux/bg/wait", id="../x").reason == "task.not_found"
    assert hub.call("_acpmux/bg/list")["summary"] == "0 background tasks"


def test_a_wait_can_time_out_without_touching_the_task(hub):
    task = hub.start_task("sleep 300")
    assert hub.wire.refusal("_acpmux/bg/wait", id=task["id"], timeoutMs=1).reason == "wait.timeout"
    os.kill(task["pid"], signal.SIGINT)
    assert wait(hub, task)["signal"] == signal.SIGINT
