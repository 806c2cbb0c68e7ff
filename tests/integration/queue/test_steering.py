"""Steering, the turn cap and cancelling."""

from tests.support.inbox import ids_in


def test_a_steer_goes_into_the_running_turn_and_is_answered_when_that_ends_well(chat):
    release = chat.busy(promptId="p")
    turn_id = chat.call("_acpmux/info")["turnId"]
    waiter = chat.ask("m", steer=True)
    assert (waiter.wire.accepted["state"], waiter.wire.accepted["turnId"]) == ("steered", turn_id)
    chat.hears(1)
    assert waiter.still_waits()
    release()
    assert waiter.answer().items() >= {"turnId": turn_id, "joinedPromptId": "p"}.items()
    chat.idle()
    assert chat.heard() == chat.steers() == ["[message from w: result, promptId m]\ntext of m"]


def test_a_sender_that_does_not_wait_is_told_the_turn_that_it_steered(hub, chat):
    chat.busy()
    answer = hub.wire.prompt("a", "go left", steer=True, wait=False)
    assert answer["_meta"]["acpmux"]["turnId"] == hub.info("a")["turnId"]


def test_on_the_wire_a_block_does_not_steer_by_itself(chat):
    chat.busy()
    assert chat.tell("m", kind="block")["state"] == "queued"


def test_a_steer_queues_when_the_agent_cannot_take_it(chat):
    release = chat.busy_and_deaf()
    assert chat.tell("m", steer=True)["state"] == "queued"
    release()
    chat.idle()
    assert (chat.steers(), chat.heard_ids()) == ([], [["m"]])


def test_a_refused_steer_returns_to_its_place_as_a_first_attempt(hub, chat):
    hub.fault("refuse-steers")
    release = chat.busy()
    chat.tell_all(["m1", "m2", "m3"])
    chat.edit("send_now", "m2")
    chat.until("queued", promptId="m2", requeued=True)
    release()
    chat.idle()
    assert chat.heard_ids() == [["m1", "m2", "m3"]]
    assert "attempt" not in chat.heard()[0]


def test_a_steer_into_a_turn_that_fails_is_delivered_again_and_says_so(hub, chat):
    hub.fault("hold")
    chat.tell("p", "demo:fail", sender=None)
    waiter = chat.ask("m", steer=True)
    chat.hears(2)
    hub.fault("hold", on=False)
    assert waiter.answer()["stopReason"] == "end_turn"
    assert chat.heard()[2:] == ["[message from w: result, promptId m, attempt: 2]\ntext of m"]


def test_only_the_person_steers_while_a_prompt_of_theirs_waits(chat):
    release = chat.busy()
    chat.tell("p1", sender=None)
    assert chat.tell("m", steer=True)["state"] == "queued"
    assert chat.tell("p2", sender=None, steer=True)["state"] == "steered"
    chat.hears(1)
    release()
    chat.idle()
    assert chat.heard_ids() == ["text of p2", "text of p1", ["m"]]


def test_past_its_cap_a_turn_takes_no_message_and_is_asked_once_to_wrap_up(hub, chat):
    assert chat.call("_acpmux/info")["turnCapMs"] is None
    release = chat.busy_and_capped()
    assert len(chat.records("user_message")) == 1, "nothing waits yet"
    assert [chat.tell(id, steer=True)["state"] for id in ("m1", "m2")] == ["queued", "queued"]
    hub.restart()
    chat.tell("m3")
    chat.hears(1)
    release()
    chat.idle()
    (request,) = chat.steers()
    assert "Wrap up" in request
    assert chat.heard_ids()[1:] == [["m1", "m2", "m3"]]
    assert hub.agent_log("a", "cancel") == []


def test_turning_the_cap_off_lets_messages_steer_again(chat):
    chat.busy_and_capped()
    chat.tell("m1")
    chat.call("_acpmux/set_turn_cap", turnCapMs=None)
    assert chat.tell("m2", steer=True)["state"] == "steered"


def test_cancel_answers_the_person_and_holds_messages_until_their_next_prompt(hub, chat):
    hub.fault("hold")
    person, steered = chat.ask("p1", sender=None), chat.ask("m1", steer=True)
    chat.tell("m2")
    chat.hears(2)
    assert chat.cancel()
    assert person.answer()["stopReason"] == "cancelled"
    hub.fault("hold", on=False)
    assert steered.still_waits()
    hub.restart()
    chat.ask("m3").answer()
    assert chat.holds() == [("m1", "cancelled"), ("m2", "cancelled")]
    assert "retry" not in hub.timers("a")
    chat.tell("p2", sender=None)
    chat.idle()
    assert chat.heard_ids() == ["text of p1", ["m1"], ["m3"], "text of p2", ["m1", "m2"]]


def test_resume_frees_what_a_cancel_held(hub, chat):
    hub.fault("hold")
    waiter = chat.ask("m")
    chat.hears(1)
    chat.cancel()
    chat.idle()
    hub.fault("hold", on=False)
    chat.edit("resume")
    assert waiter.answer()["stopReason"] == "end_turn"
    assert chat.heard()[1:] == ["[message from w: result, promptId m, attempt: 2]\ntext of m"]


def test_a_steer_that_races_a_cancel_starts_no_turn(hub, chat):
    hub.fault("ignore-cancel")
    hub.fault("refuse-steers")
    release = chat.busy()
    chat.tell("before", steer=True)
    chat.cancel()
    assert chat.tell("after", steer=True)["state"] == "queued"
    release()
    chat.idle()
    assert chat.holds() == [("before", "cancelled"), ("after", "cancelled")]
    assert chat.heard() == []


def test_a_late_cancel_does_not_hit_the_next_prompt(hub, chat):
    chat.ask("p1", sender=None).answer()
    assert not chat.cancel()
    hub.fault("hold")
    second = chat.ask("p2", sender=None)
    assert not chat.cancel("p1")
    hub.fault("hold", on=False)
    assert second.answer()["stopReason"] == "end_turn"
    assert hub.agent_log("a", "cancel") == []


def test_an_agent_that_ignores_a_cancel_is_restarted_with_the_queue_kept(hub, chat):
    hub.fault("ignore-cancel")
    chat.busy(promptId="p1")
    chat.tell("m")
    chat.tell("p2", sender=None)
    chat.cancel()
    assert chat.fire("cancel") == 10_000
    chat.idle()
    assert chat.message("p1")["stopReason"] == "cancelled"
    first, second, third = hub.agent_log("a", "prompt")
    assert first["pid"] != second["pid"]
    assert (second["text"], ids_in(third["text"])) == ("text of p2", ["m"])
