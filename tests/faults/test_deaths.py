"""Something other than the hub dies, or everything does."""

import os
import signal

import pytest

from tests.faults.watching import (
    MIB,
    alter_database,
    numbers,
    peak_memory,
    refusal_of,
    runner_of,
    text_said,
)
from tests.support.hub import end_processes_of, eventually, wait_until_gone


@pytest.mark.parametrize(
    ("victim", "why"),
    [(lambda pid: pid, "killed by signal 9"), (runner_of, "its runner was killed")],
    ids=["agent", "runner"],
)
def test_a_killed_agent_fails_its_turn_and_the_next_prompt_gets_a_new_one(either_hub, victim, why):
    hub = either_hub
    hub.new("a")
    sender = hub.connect()
    running = sender.begin_prompt("a", "demo:say begun\ndemo:sleep 300")
    sender.notification("session/update")
    waiting = sender.begin_prompt("a", "next")
    pid = hub.info("a")["pid"]
    os.kill(victim(pid), signal.SIGKILL)
    refused = refusal_of(sender.result, running)
    assert (refused.reason, why in refused.message) == ("agent.died", True)
    wait_until_gone(pid)
    assert sender.result(waiting)["stopReason"] == "end_turn"
    assert hub.heard("a") == ["demo:say begun\ndemo:sleep 300", "next"]


def test_a_task_whose_runner_is_killed_is_lost_and_its_chat_is_told_once(either_hub):
    hub = either_hub
    hub.new("a")
    task = hub.start_task("sleep 300", "a")
    os.kill(runner_of(task["pid"]), signal.SIGKILL)
    ended = hub.call("_acpmux/bg/wait", id=task["id"])
    assert (ended["state"], ended["reason"]) == ("lost", "runner_died")
    wait_until_gone(task["pid"])
    hub.until("a", "turn_result")
    hub.restart().idle("a")
    (notice,) = hub.heard("a")
    assert "its runner was killed" in notice


def test_an_agent_that_dies_with_no_hub_is_read_to_its_end_and_gets_no_further_prompt(hub):
    hub.new("a")
    gate, pid = hub.root / "gate", hub.info("a")["pid"]
    script = f"demo:say go \ndemo:wait {gate}\ndemo:chunks 100000\ndemo:later 0 gone"
    hub.wire.post("a", script, promptId="first")
    hub.wire.post("a", "next", promptId="second")
    hub.until("a", "agent_message_chunk")
    hub.kill()
    gate.touch()
    (spool,) = hub.home.glob("agents/*/stdout")
    eventually(lambda: b'"gone"' in spool.read_bytes()[-200:], "the agent's last words")
    runner = runner_of(pid)
    os.kill(pid, signal.SIGKILL)
    wait_until_gone(runner)
    hub.start()
    assert hub.wire.prompt("a", "next", promptId="second")["stopReason"] == "end_turn"
    assert peak_memory(hub) < 100 * MIB
    reply = hub.call("_acpmux/message", sessionId="a", promptId="first")
    assert reply["state"] == "done"
    assert [r["msg"]["status"] for r in hub.records("a", "turn_result")] == ["completed"] * 2


def test_after_a_reboot_turns_fail_tasks_are_lost_queues_run_and_nothing_is_rerun(either_hub):
    hub = either_hub
    for chat in ("person", "worker", "ticker"):
        hub.new(chat)
    hub.wire.post("person", "demo:chunks 3\ndemo:sleep 300", promptId="mine")
    hub.wire.post("person", "waiting", fromAgent="w", promptId="waiting")
    hub.wire.post("worker", f"demo:wait {hub.root}/gate", fromAgent="w", promptId="theirs")
    hub.wire.post("ticker", "demo:later 0 tick")
    task = hub.start_task(f"echo ran >> {hub.root}/ran; echo up; sleep 300", "person")
    hub.call("_acpmux/bg/output", id=task["id"], wait=True)
    hub.until("person", "agent_message_chunk", nth=3)
    hub.until("ticker", "background_turn")
    eventually(lambda: hub.heard("worker"))
    hub.kill()
    for lock in hub.home.glob("**/lock"):
        # A power cut leaves no runner the time to record its command's end.
        os.kill(int(lock.read_text().split()[2]), signal.SIGKILL)
    end_processes_of(hub.root)
    alter_database(hub, "UPDATE jobs SET boot_id = 'an earlier boot'")
    hub.held_timers = ("retry",)
    hub.start()

    refused = refusal_of(
        hub.wire.prompt, "person", "demo:chunks 3\ndemo:sleep 300", promptId="mine"
    )
    assert (refused.reason, "the host rebooted" in refused.message) == ("agent.died", True)
    ended = hub.call("_acpmux/bg/wait", id=task["id"])
    assert (ended["state"], ended["reason"]) == ("lost", "reboot")
    hub.idle("person")
    heard = "\n".join(hub.heard("person"))
    once = ("demo:chunks", "promptId waiting", f"bg-done-{task['id']}")
    assert [heard.count(text) for text in once] == [1, 1, 1]
    assert text_said(hub, "person").startswith(numbers(3) + "echo")
    assert (hub.root / "ran").read_text() == "ran\n"
    assert [entry["held"] for entry in hub.info("worker")["queue"]] == ["failed"]
    assert [r["msg"]["state"] for r in hub.records("ticker", "background_turn")] == [
        "started",
        "ended",
    ]
