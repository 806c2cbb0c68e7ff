"""Each notify task tells its chat once. Notices are counted where they arrive: at the agent."""

import re
import signal

import psutil
import pytest

from tests.support.hub import eventually, wait_until_gone

UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"


def times_told(hub, task, chat="a"):
    """After a prompt of the person's has gone through, so that nothing is still on its way."""
    hub.idle(chat)
    hub.wire.prompt(chat, "anything else?")
    hub.idle(chat)
    return sum(text.count(f"Task id: {task['id']}") for text in hub.heard(chat))


def end(hub, task):
    runner = psutil.Process(task["pid"]).parent()
    (hub.work / "go").touch()
    wait_until_gone(runner.pid)


def mark(hub, task):
    return hub.home / "bg" / task["sessionId"] / f"{task['id']}.notified"


@pytest.mark.parametrize("hub_is", ["up", "stopped", "killed"])
def test_one_notice_whatever_the_hub_was_doing_and_however_often_it_restarts(either_hub, hub_is):
    hub = either_hub
    hub.new("a")
    task = hub.start_task(UNTIL_GO, "a")
    {"up": lambda: None, "stopped": hub.stop, "killed": hub.kill}[hub_is]()
    end(hub, task)
    if hub_is != "up":
        hub.start()
    hub.until("a", "turn_result")
    for restart in range(5 if hub_is == "up" else 1):
        if restart == 2:
            mark(hub, task).unlink()
        hub.restart()
    assert times_told(hub, task) == 1


def test_a_kill_between_acceptance_and_mark_sends_no_second_notice(either_hub):
    hub = either_hub
    hub.new("a")
    task = hub.start_task(UNTIL_GO, "a")
    hub.arm("crashes.die_at", point="mark notice")
    end(hub, task)
    assert hub.reap() == -signal.SIGKILL
    assert not mark(hub, task).exists()
    assert times_told(hub.start(), task) == 1
    assert mark(hub, task).exists()


@pytest.mark.parametrize(
    ("notify", "command", "notices"),
    [(False, "false", 0), ("failure", "true", 0), ("failure", "false", 1), (True, "true", 1)],
)
def test_notify_chooses_which_ends_are_told(hub, notify, command, notices):
    hub.new("a")
    task = hub.start_task(command, "a", notify=notify)
    hub.call("_acpmux/bg/wait", id=task["id"])
    assert times_told(hub.restart(), task) == notices


def test_the_raw_call_does_not_notify_unless_asked(hub):
    hub.new("a")
    assert hub.call("_acpmux/bg/start", sessionId="a", command="true")["notify"] is False


def test_30_tasks_that_end_during_a_turn_arrive_once_each_though_the_hub_is_killed(either_hub):
    hub = either_hub
    hub.new("a")
    release = hub.busy("a")
    tasks = [hub.start_task("true", "a", waitForPid=False) for _ in range(30)]
    for task in tasks:
        hub.call("_acpmux/bg/wait", id=task["id"])
    assert len(hub.heard("a")) == 1, "a notice entered the running turn"
    hub.arm("crashes.die_at", point="write to agent")
    release()
    assert hub.reap() == -signal.SIGKILL
    hub.start().idle("a")
    turns = hub.heard("a")[1:]
    assert len(turns) <= 2
    assert sorted(re.findall(r"Task id: (\w+)", "".join(turns))) == sorted(t["id"] for t in tasks)


def test_the_notice_of_a_noisy_task_is_small_clean_and_shows_the_error(either_hub):
    hub = either_hub
    hub.new("a")
    script = r"""
        echo compiling
        for n in $(seq 50000); do printf '\r\033[32m%d%%\033[0m' $n; done; echo
        head -c 5000000 /dev/zero | tr '\0' x; echo
        printf '\033[31merror:\033[0m no\0 such \377 file\n'; exit 1
    """
    task = hub.start_task(script, "a", description="the\nbuild \x1b[2J")
    hub.until("a", "turn_result")
    (notice,) = hub.heard("a")
    tail = notice.split("more):\n")[1].split("\n")
    assert len("\n".join(tail).encode()) <= 4096
    assert tail[:2] == ["compiling", "50000%"]
    assert tail[3:] == ["error: no such \ufffd file"]
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", notice)
    (queued,) = hub.records("a", "queued")
    assert queued["msg"]["promptId"] == f"bg-done-{task['id']}"
    assert queued["msg"]["_meta"]["provenance"] == {
        "kind": "notice",
        "from": "acpmux",
        "title": "Background command finished: the build (exit 1)",
        "taskId": task["id"],
        "status": "failed",
    }


def test_the_notice_has_the_last_20_lines(hub):
    hub.new("a")
    hub.start_task("seq 100", "a")
    hub.until("a", "turn_result")
    assert hub.heard("a")[0].split("more):\n")[1].split() == [str(n) for n in range(81, 101)]


def test_a_closed_chat_gets_its_notice_only_when_it_is_started_again(either_hub):
    hub = either_hub
    hub.new("a")
    task = hub.start_task(UNTIL_GO, "a")
    hub.call("session/close", sessionId="a")
    end(hub, task)
    assert hub.call("_acpmux/bg/wait", id=task["id"])["status"] == "ok"
    assert hub.restart().queue("a") == []
    assert not mark(hub, task).exists()
    hub.call("_acpmux/start", sessionId="a")
    assert times_told(hub, task) == 1


def test_a_later_chat_of_the_same_name_gets_no_notice(either_hub):
    hub = either_hub
    hub.new("a")
    task = hub.start_task(f"trap '' TERM; touch trapped; {UNTIL_GO}", "a")
    eventually((hub.work / "trapped").exists)
    # Asked now: five seconds after the purge, SIGKILL takes the task.
    runner = psutil.Process(task["pid"]).parent()
    hub.connect().request("session/delete", sessionId="a")
    eventually(lambda: not hub.call("_acpmux/sessions")["sessions"])
    hub.new("a")
    hub.kill()
    (hub.work / "go").touch()
    wait_until_gone(runner.pid)
    assert times_told(hub.start(), task) == 0
    eventually(lambda: not mark(hub, task).parent.exists(), "the purged chat's folder to go")
