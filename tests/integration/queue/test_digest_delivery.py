"""How a digest reaches the agent, and what becomes of its messages when it does not."""

import os
import signal

import pytest

from tests.support.hub import wait_until_gone
from tests.support.wire import Refused, text_prompt


def test_a_digest_steers_a_running_turn_and_leaves_task_notices(hub, chat):
    release = chat.busy()
    turn_id = hub.info("a")["turnId"]
    waiter, notice = chat.ask("m"), chat.notice()
    digest = chat.drain()
    assert (digest["delivery"], digest["turnId"]) == ("steer", turn_id)
    assert chat.queue() == [notice]
    chat.hears(1)
    release()
    answer = waiter.answer()
    assert (answer["joinedPromptId"], answer["turnId"]) == (digest["promptId"], turn_id)
    chat.idle()
    assert chat.steers() == [digest["text"]]
    assert chat.heard_ids() == [["m"], [notice]]


def test_a_digest_that_holds_a_notice_cannot_be_hurried_into_a_running_turn(chat):
    release = chat.busy()
    chat.tell("p", sender=None)
    notice = chat.notice()
    digest = chat.drain()
    chat.call("_acpmux/queue_remove", promptId="p")
    chat.edit("send_now", digest["promptId"])
    assert chat.queue() == [digest["promptId"]]
    release()
    chat.idle()
    assert (chat.steers(), chat.heard_ids()) == ([], [[notice]])


def test_behind_the_person_a_digest_is_a_turn_of_its_own_at_the_head_of_the_messages(chat):
    release = chat.busy()
    chat.tell("slash", "/compact")
    waiter = chat.ask("m1")
    chat.tell("p", sender=None)
    digest = chat.drain()
    assert (digest["delivery"], digest["position"]) == ("queued", 2)
    chat.tell("m2")
    chat.edit("move", "m2", position=3)
    release()
    assert waiter.answer() == {
        "stopReason": "end_turn",
        "promptId": "m1",
        "joinedPromptId": digest["promptId"],
        "turnId": digest["turnId"],
    }
    assert waiter.wire.reply().startswith("echo: Inbox digest")
    chat.idle()
    assert chat.heard_ids() == ["text of p", ["m1"], ["m2"], "/compact"]


def test_a_digest_joins_no_message_that_is_ahead_of_it(chat):
    release = chat.busy_and_deaf()
    chat.tell("m1")
    chat.drain()
    chat.tell("m2")
    chat.edit("move", "m2", position=1)
    release()
    chat.idle()
    assert chat.heard_ids() == [["m2"], ["m1"]]


def test_a_digest_queues_when_the_turn_is_past_its_cap(hub, chat):
    release = chat.busy_and_capped()
    chat.tell("m")
    digest = chat.drain()
    assert digest["delivery"] == "queued"
    release()
    chat.idle()
    assert hub.agent_log("a", "prompt")[1]["text"] == digest["text"]


def test_a_digest_whose_steer_comes_too_late_goes_back_and_stops_no_turn(hub, chat):
    hub.fault("refuse-steers")
    release = chat.busy(promptId="p")
    chat.tell("slash", "/compact")
    waiter = chat.ask("m")
    digest = chat.drain()
    assert digest["delivery"] == "steer"
    chat.until("queued", promptId=digest["promptId"], requeued=True)
    release()
    answer = waiter.answer()
    chat.idle()
    assert chat.heard() == [digest["text"], "/compact"]
    assert chat.message("p")["stopReason"] == "end_turn"
    ran = chat.until("turn_result", promptId=digest["promptId"])
    assert answer["turnId"] == ran["msg"]["turnId"] != digest["turnId"]


def test_a_drain_in_a_folder_that_is_gone_is_refused_and_takes_nothing(hub, chat):
    chat.busy()
    chat.tell_all(["m1", "m2"])
    hub.work.rmdir()
    with pytest.raises(Refused, match=r"session\.folder_missing"):
        chat.drain()
    assert chat.holds() == [("m1", None), ("m2", None)]


def test_a_digest_whose_agent_cannot_start_returns_its_messages_unheld(hub, chat):
    hub.fault("fail")
    chat.tell("m1")
    chat.idle()
    chat.fire("idle")
    hub.fault("exit-at-start")
    hub.fault("fail", on=False)
    first = chat.drain()
    chat.until("agent_state", state="start_failed")
    chat.tell("m2")
    assert chat.holds() == [("m1", None), ("m2", None)]
    assert chat.message(first["promptId"])["error"]
    hub.fault("exit-at-start", on=False)
    waiter = chat.ask("m1")
    second = chat.drain()
    assert waiter.answer()["joinedPromptId"] == second["promptId"]
    assert chat.heard_ids() == [["m1"], ["m1", "m2"]]


def test_a_drain_that_finds_the_agents_program_gone_says_so(hub):
    program = hub.root / "agent"
    program.write_text("#!/bin/sh\nexit 1\n")
    program.chmod(0o700)
    hub.configure(f'[harness.gone]\nargv = ["{program}"]')
    hub.new("a", ready=False, harness="gone")
    hub.until_summary("a", lambda summary: summary["problem"] and summary["agent"] == "asleep")
    hub.wire.post("a", "report", fromAgent="w", promptId="m")
    program.unlink()
    refusal = hub.wire.refusal("_acpmux/inbox_digest", sessionId="a")
    assert (refusal.reason, hub.queue("a")) == ("harness.program_missing", ["m"])


def test_a_drain_stays_behind_the_persons_held_prompt(hub, chat):
    chat.respawn("exit-at-start")
    chat.until("agent_state", state="start_failed")
    chat.tell("p", sender=None)
    chat.until("queue_held", held="failed")
    chat.tell("m")
    hub.fault("exit-at-start", on=False)
    hub.fault("hang-at-start")
    digest = chat.drain()
    assert chat.holds() == [("p", "failed"), (digest["promptId"], None)]
    hub.fault("hang-at-start", on=False)
    chat.idle()
    assert chat.heard_ids() == ["text of p", ["m"]]


def test_a_failed_digest_gives_its_messages_back_in_order_and_they_follow_the_next(hub, chat):
    release = chat.busy_and_deaf()
    waiter = chat.ask("m1", kind="fyi")
    chat.tell_all(["m2", "m3", "m4"], kind="block")
    first = chat.drain()
    hub.fault("fail")
    release()
    chat.idle()
    assert chat.holds() == [(id, "failed") for id in ("m1", "m2", "m3", "m4")]
    assert waiter.still_waits()
    hub.fault("fail", on=False)
    chat.call("_acpmux/queue_remove", promptId="m3")
    second = chat.drain()
    assert waiter.answer()["joinedPromptId"] == second["promptId"] != first["promptId"]
    assert chat.heard_ids() == [["m2", "m3", "m4", "m1"], ["m2", "m4", "m1"]]
    assert chat.heard()[1].count("attempt: 2") == 3


def test_a_restart_drops_a_waiting_digest_and_its_messages_take_its_place(hub, chat):
    release = chat.busy_and_deaf()
    chat.tell("m1")
    chat.tell("slash", "/compact")
    chat.tell("m2", kind="block")
    chat.drain()
    chat.tell("m3")
    for _ in range(2):
        assert hub.restart().queue("a") == ["m1", "m2", "slash", "m3"]
    release()
    chat.idle()
    assert chat.heard_ids() == [["m1", "m2"], "/compact", ["m3"]]
    assert "attempt" not in chat.heard()[0]


def test_messages_that_come_back_from_several_digests_and_a_turn_keep_their_order(hub, chat):
    chat.respawn("no-steering", "hold")
    chat.tell("running")
    chat.hears(1)
    for prompt_id in ("m1", "m2"):
        chat.tell(prompt_id)
        chat.drain()
    chat.tell("m3")
    chat.cancel()
    chat.idle()
    assert hub.restart().queue("a") == ["running", "m1", "m2", "m3"]


def test_the_messages_of_a_digest_that_was_moved_return_to_where_it_was_moved(hub, chat):
    chat.busy_and_deaf()
    chat.tell_all(["m1", "m2"])
    digest = chat.drain()
    chat.tell_all(["m3", "m4", "m5"])
    chat.edit("move", digest["promptId"], position=3)
    assert hub.restart().queue("a") == ["m3", "m4", "m1", "m2", "m5"]


@pytest.mark.parametrize("delivery", ["steer", "queued"])
def test_once_a_digest_has_begun_a_restart_runs_none_of_its_messages_again(hub, chat, delivery):
    release = chat.busy() if delivery == "steer" else chat.busy_and_deaf()
    chat.tell_all(["m1", "m2"])
    hub.fault("hold")
    digest = chat.drain()
    assert digest["delivery"] == delivery
    if delivery == "queued":
        release()
    chat.hears(1)
    hub.restart()
    resent = chat.ask("m1")
    release()
    hub.fault("hold", on=False)
    expected = {"duplicate": True, "joinedPromptId": digest["promptId"], "turnId": digest["turnId"]}
    assert resent.answer().items() >= expected.items()
    chat.idle()
    assert chat.heard_ids() == [["m1", "m2"]]


def test_a_digest_whose_agent_died_with_the_hub_is_a_failed_turn(hub, chat):
    release = chat.busy_and_deaf()
    chat.tell_all(["m1", "m2"])
    chat.drain()
    hub.fault("hold")
    release()
    chat.hears(1)
    pid = hub.info("a")["pid"]
    hub.kill()
    os.kill(pid, signal.SIGKILL)
    wait_until_gone(pid)
    hub.start()
    chat.until("turn_result", status="failed")
    assert chat.holds() == [("m1", "failed"), ("m2", "failed")]


def test_an_edited_digest_is_the_persons_prompt_and_stays_through_a_restart(hub, chat):
    release = chat.busy_and_deaf()
    chat.tell("m")
    digest = chat.drain()["promptId"]
    chat.edit("update", digest, prompt=text_prompt("in short: all is well"))
    (entry,) = hub.restart().info("a")["queue"]
    assert (entry["promptId"], entry["fromAgent"]) == (digest, None)
    waiter = chat.ask("m")
    release()
    assert waiter.answer()["joinedPromptId"] == digest
    chat.idle()
    assert chat.heard() == ["in short: all is well"]


def test_an_edited_digest_that_fails_gives_no_message_back(chat):
    release = chat.busy_and_deaf()
    waiter = chat.ask("m")
    chat.edit("update", chat.drain()["promptId"], prompt=text_prompt("demo:fail"))
    release()
    assert waiter.refusal().reason == "agent.turn_failed"
    assert chat.queue() == []


def test_a_withdrawn_digest_answers_its_messages_and_gives_none_back(hub, chat):
    release = chat.busy_and_deaf()
    waiter = chat.ask("m")
    chat.call("_acpmux/queue_remove", promptId=chat.drain()["promptId"])
    assert waiter.answer().items() >= {"stopReason": "cancelled", "withdrawn": True}.items()
    assert hub.restart().queue("a") == []
    release()
    chat.idle()
    assert chat.heard() == []
