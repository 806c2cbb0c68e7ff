"""A failed turn loses nothing."""

import os
import signal
from collections import Counter

from tests.support.inbox import ids_in


def test_a_failed_turns_messages_go_back_in_order_and_block_nobody(hub, chat):
    release = chat.busy()
    waiters = [chat.ask("m1"), chat.ask("m2")]
    hub.fault("fail")
    release()
    chat.idle()
    assert chat.holds() == [("m1", "failed"), ("m2", "failed")]
    assert [r["msg"]["promptId"] for r in chat.records("queued") if "requeued" in r["msg"]] == [
        "m1",
        "m2",
    ]
    assert all(waiter.still_waits() for waiter in waiters)
    hub.fault("fail", on=False)
    chat.tell("m3")
    answers = [waiter.answer() for waiter in waiters]
    assert chat.heard_ids() == [["m1", "m2"], ["m3"], ["m1", "m2"]]
    assert chat.heard()[2].count("attempt: 2") == 2
    turn_ids = [record["msg"]["turnId"] for record in chat.records("turn_started")]
    assert len(set(turn_ids)) == 4
    assert [answer["turnId"] for answer in answers] == [turn_ids[-1]] * 2


def test_the_persons_prompt_fails_to_its_sender_and_is_not_run_again(chat):
    assert chat.ask("p", "demo:exit 9", sender=None).refusal().reason == "agent.died"
    chat.ask("m").answer()
    assert chat.heard_ids() == ["demo:exit 9", ["m"]]


def test_a_message_survives_the_death_of_the_agent_that_had_it(hub, chat):
    hub.fault("hold")
    waiter = chat.ask("m")
    chat.hears(1)
    os.kill(hub.info("a")["pid"], signal.SIGKILL)
    chat.until("agent_state", state="exited")
    hub.fault("hold", on=False)
    chat.fire("retry")
    assert waiter.answer()["stopReason"] == "end_turn"
    assert chat.heard_ids() == [["m"], ["m"]]


def test_held_messages_retry_by_timer_which_is_armed_again_after_a_restart(hub, chat):
    hub.fault("fail")
    chat.tell("m")
    chat.idle()
    hub.restart()
    hub.fault("fail", on=False)
    assert chat.holds() == [("m", "failed")]
    assert chat.fire("retry") == 10_000
    assert chat.idle()["queued"] == 0
    assert chat.heard_ids() == [["m"], ["m"]]


def test_an_agent_that_will_not_start_is_retried_with_the_prompts_that_nobody_waits_for(hub, chat):
    chat.respawn("exit-at-start")
    chat.until("agent_state", state="start_failed")
    chat.tell("m")
    chat.tell("p", sender=None)
    chat.until("agent_state", 2, state="start_failed")
    assert chat.holds() == [("p", "failed"), ("m", None)]
    for failures, delay in enumerate((60_000, 300_000, 1_200_000), start=3):
        assert chat.fire("restart") == delay
        chat.until("agent_state", failures, state="start_failed")
    message = chat.ask("m")
    assert message.still_waits()
    hub.fault("exit-at-start", on=False)
    assert chat.fire("restart") == 1_200_000
    message.answer()
    assert chat.heard() == ["text of p", "[message from w: result, promptId m]\ntext of m"]


def test_a_batch_that_fails_twice_is_retried_in_halves(hub, chat):
    release = chat.busy()
    chat.tell_all(["m1", "m2", "m3", "m4"])
    hub.fault("fail")
    release()
    chat.idle()
    chat.fire("retry")
    chat.idle()
    hub.fault("fail", on=False)
    hub.restart()
    chat.fire("retry")
    chat.idle()
    assert chat.heard_ids() == [*[["m1", "m2", "m3", "m4"]] * 2, ["m1", "m2"], ["m3", "m4"]]


def test_one_poisonous_message_among_285_is_parked_and_the_rest_run_once(hub, chat):
    release = chat.busy()
    ids = [f"m{number}" for number in range(285)]
    for number, prompt_id in enumerate(ids):
        chat.tell(prompt_id, "hemlock" if number == 100 else None, sender=f"w{number % 30}")
    hub.fault("poison", text="hemlock")
    release()
    while chat.idle() and "retry" in hub.timers("a"):
        chat.fire("retry")
    assert chat.holds() == [("m100", "parked")]
    ran = Counter(id for text in chat.heard() if "hemlock" not in text for id in ids_in(text))
    assert ran == Counter(ids) - Counter(["m100"])
    assert chat.heard_ids().count(["m100"]) == 3
    assert len(chat.heard()) < 25
    assert "parked" in [need["kind"] for need in hub.call("_acpmux/pending")["pending"]]
    assert sum(ping.startswith("parked|") for ping in hub.pings()) == 1

    chat.ask("p", sender=None).answer()
    assert chat.drain()["digested"] == 0
    assert chat.holds() == [("m100", "parked")]
    hub.fault("poison", on=False)
    chat.edit("resume")
    assert chat.idle()["queued"] == 0
    assert chat.heard_ids()[-1] == ["m100"]
