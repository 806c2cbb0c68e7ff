"""Loops that go through tasks. The demo agent plays the script that a task prints or sends."""

import json
import signal

import pytest

from tests.support.hub import eventually


def start_line(command, **options):
    return f"demo:mcp bg_start {json.dumps({'command': command, **options})}"


def begin(hub, *script):
    (hub.work / "script").write_text("\n".join([*script, ""]))
    hub.new("a", policy="approve-all")
    hub.wire.post("a", "\n".join(script))


def until_held(hub):
    """Returns the kinds of the pending rows, once the chat's loop has been stopped."""
    hub.until_summary("a", lambda chat: chat["blockedBy"] == "loop" and not chat["runningTasks"])
    return [row["kind"] for row in hub.call("_acpmux/pending")["pending"]]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_task_on_every_notice_is_stopped(hub, is_killed):
    if is_killed:
        hub.arm("crashes.die_at", point="remove job", spared=9)
    begin(hub, start_line("cat script"))
    if is_killed:
        assert hub.reap() == -signal.SIGKILL
        hub.start()
    assert until_held(hub) == ["loop"]
    assert len(hub.heard("a")) == len(hub.call("_acpmux/bg/list")["tasks"]) == 21


def test_a_task_that_a_task_starts_carries_the_counters_on(hub):
    hub.configure(max_idle_hops=2)
    begin(hub, start_line("acpmuxctl bg start 'cat script'", notify=False))
    assert (until_held(hub), len(hub.heard("a"))) == (["loop"], 3)


def test_a_tasks_message_has_the_tasks_counters_and_not_its_chats(hub):
    hub.configure(max_idle_hops=2)
    hub.new("b")
    send = "until [ -e go ]; do sleep 0.01; done; acpmuxctl send --no-wait b hello"
    watcher = hub.start_task(send, hub.new("a", policy="approve-all"), notify=False)
    (hub.work / "script").write_text(start_line("cat script"))
    hub.wire.post("a", start_line("cat script"))
    hub.until_summary("a", lambda chat: chat["blockedBy"] == "loop")
    (hub.work / "go").touch()
    assert hub.call("_acpmux/bg/wait", id=watcher["id"])["status"] == "ok"
    assert hub.idle("b")["blockedBy"] is None
    assert "hello" in hub.heard("b")[0]


@pytest.mark.parametrize("pause", [[], ["demo:sleep 0.2"]], ids=["while it runs", "after its end"])
def test_work_after_the_start_of_a_task_counts(hub, pause):
    hub.configure(max_idle_hops=2)
    command = "cat script" if pause else "sleep 0.1; cat script"
    begin(hub, start_line(command), *pause, "demo:tool edit")
    eventually(lambda: len(hub.heard("a")) > 4 or hub.info("a")["blockedBy"])
    assert hub.info("a")["blockedBy"] is None
    hub.call("_acpmux/kill", sessionId="a", purge=True)
