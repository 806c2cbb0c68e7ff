"""Who goes first, fan-in, once per promptId, supersede and editing."""

import pytest

from tests.support.inbox import IMAGE
from tests.support.wire import Refused, text_prompt


def test_the_person_goes_ahead_of_every_agent_message_one_turn_at_a_time(chat):
    release = chat.busy()
    assert chat.tell("m", kind="block")["position"] == 1
    assert chat.tell("p1", sender=None)["position"] == 1
    assert chat.tell("p2", sender=None)["position"] == 2
    assert chat.queue() == ["p1", "p2", "m"]
    assert chat.heard() == []
    release()
    chat.idle()
    assert chat.heard_ids() == ["text of p1", "text of p2", ["m"]]
    kinds = [record["kind"] for record in chat.records("turn_started", "turn_result")]
    assert kinds == ["turn_started", "turn_result"] * 4


def test_an_agents_prompt_is_a_message_from_its_chats_id_whatever_name_it_gives(hub, chat):
    worker_id = hub.new("worker", ready=False)
    worker = hub.connect(as_chat="worker")
    chat.busy()
    chat.tell("m1", wire=worker, sender=None)
    chat.tell("m2", wire=worker, sender="boss", kind="fyi")
    chat.tell("m3", sender="cron")
    provenances = [record["msg"]["_meta"]["provenance"] for record in chat.records("queued")[1:]]
    assert [(p["from"], p["fromName"], p["class"]) for p in provenances] == [
        (worker_id, "worker", "result"),
        (worker_id, "worker (as boss)", "fyi"),
        ("cron", "cron", "result"),
    ]


def test_messages_join_the_first_ones_turn_and_share_its_answer(chat):
    release = chat.busy()
    first, second = chat.ask("m1"), chat.ask("m2", sender="v")
    release()
    lead, joined = first.answer(), second.answer()
    assert chat.heard_ids() == [["m1", "m2"]]
    assert "joinedPromptId" not in lead
    assert joined == lead | {"promptId": "m2", "joinedPromptId": "m1"}
    assert lead["turnId"] == chat.idle()["lastTurn"]["turnId"]
    assert first.wire.reply() == second.wire.reply() != ""


def test_fan_in_takes_whole_messages_up_to_128_kib_and_stops_at_one_that_cannot_join(chat):
    release = chat.busy()
    for prompt_id in ("m1", "m2", "m3"):
        chat.tell(prompt_id, "x" * 60_000)
    chat.tell("image", IMAGE)
    chat.tell("slash", "/compact")
    chat.tell("huge", "x" * 200_000)
    chat.tell("m4")
    release()
    chat.idle()
    assert chat.heard_ids() == [["m1", "m2"], ["m3"], ["image"], "/compact", ["huge"], ["m4"]]
    assert chat.heard()[0].count("x") == 120_000


def test_a_repeat_gets_the_first_answer_and_never_runs_even_after_a_restart(hub, chat):
    release = chat.busy()
    first, while_waiting = chat.ask("m"), chat.ask("m", resend=True)
    release()
    answer = first.answer()
    assert while_waiting.answer() == answer | {"duplicate": True}
    hub.restart()
    assert chat.ask("m").answer() == answer | {"duplicate": True}
    assert chat.heard_ids() == [["m"]]


@pytest.mark.parametrize("other", [{"sender": "v"}, {"sender": None}, {"text": "other words"}])
def test_a_promptid_used_by_another_sender_or_text_is_refused_not_swallowed(chat, other):
    release = chat.busy()
    chat.tell("m")
    with pytest.raises(Refused, match=r"prompt\.id_conflict"):
        chat.tell("m", **other)
    release()
    chat.idle()
    with pytest.raises(Refused, match=r"prompt\.id_conflict"):
        chat.tell("m", **other)
    assert chat.heard() == ["[message from w: result, promptId m]\ntext of m"]


def test_a_promptid_is_used_up_only_within_its_chat(hub, chat):
    hub.new("b")
    chat.ask("m").answer()
    assert "duplicate" not in hub.wire.prompt("b", "other", promptId="m")["_meta"]["acpmux"]
    assert hub.heard("b") == ["other"]


def test_nobody_else_can_speak_as_the_hub(hub, chat):
    with pytest.raises(Refused, match=r"prompt\.reserved"):
        chat.tell("bg-done-1")
    for name in ("acpmux", " ACPMUX ", "acpmux: result]", "acpmux (promptId x)"):
        with pytest.raises(Refused, match=r"prompt\.reserved"):
            chat.tell("m", sender=name)
    hub.new("acpmux", ready=False)
    chat.ask("m", wire=hub.connect(as_chat="acpmux"), sender=None).answer()
    assert chat.heard() == ["[message from the chat named acpmux: result, promptId m]\ntext of m"]


def test_supersede_replaces_only_the_same_senders_waiting_prompt_with_that_key(chat):
    release = chat.busy()
    old = chat.ask("old", supersede="status")
    chat.tell("other-key", supersede="progress")
    chat.tell("other-sender", sender="v", supersede="status")
    chat.tell("new", supersede="status")
    assert old.answer().items() >= {"stopReason": "cancelled", "supersededBy": "new"}.items()
    release()
    chat.idle()
    assert chat.heard_ids() == [["new", "other-key", "other-sender"]]


def test_supersede_also_replaces_a_version_that_came_back_from_a_failed_turn(hub, chat):
    hub.fault("hold")
    chat.tell("v1", supersede="status")
    chat.tell("v2", supersede="status")
    hub.fault("fail")
    hub.fault("hold", on=False)
    chat.idle()
    assert chat.holds() == [("v1", "failed"), ("v2", "failed")]
    hub.fault("fail", on=False)
    chat.ask("v3", supersede="status").answer()
    assert chat.idle()["queued"] == 0
    assert chat.heard_ids() == [["v1"], ["v2"], ["v3"]]


def test_waiting_prompts_can_be_rewritten_moved_and_withdrawn_and_stay_so(hub, chat):
    release = chat.busy()
    chat.tell_all(["m1", "m2", "m3"])
    chat.tell("p", sender=None)
    withdrawn = chat.ask("m4")
    chat.edit("update", "m1", prompt=text_prompt("new words"))
    chat.edit("move", "m3", position=1)
    chat.edit("move", "p", position=9)
    chat.call("_acpmux/queue_remove", promptId="m4")
    assert withdrawn.answer().items() >= {"stopReason": "cancelled", "withdrawn": True}.items()
    assert hub.restart().queue("a") == ["p", "m3", "m1", "m2"]
    release()
    chat.idle()
    assert chat.heard_ids() == ["text of p", ["m3", "m1", "m2"]]
    assert "promptId m1]\nnew words" in chat.heard()[1]
    with pytest.raises(Refused, match=r"prompt\.not_waiting"):
        chat.edit("move", "m1", position=1)


def test_a_prompt_lives_on_when_its_sender_disconnects(chat):
    release = chat.busy()
    chat.ask("m").wire.close()
    release()
    chat.idle()
    assert chat.heard_ids() == [["m"]]


@pytest.mark.parametrize("method", ["session/close", "_acpmux/kill"])
def test_closing_keeps_running_and_digested_messages_and_tasks_until_a_load(hub, chat, method):
    chat.respawn("no-steering", "hold")
    task = hub.start_task("sleep 300", "a")
    running = chat.ask("m1")
    chat.hears(1)
    digested = chat.ask("m2")
    chat.drain()
    chat.call(method)
    for refusal in (running.refusal(), digested.refusal()):
        assert (refusal.reason, refusal.data["kept"]) == ("session.closed", True)
    with pytest.raises(Refused, match=r"session\.closed"):
        chat.drain()
    assert chat.holds() == [("m1", None), ("m2", None)]
    assert hub.call("_acpmux/bg/output", id=task["id"])["state"] == "running"
    hub.fault("hold", on=False)
    chat.call("session/load")
    chat.idle()
    assert chat.heard_ids() == [["m1"], ["m1", "m2"]]


def test_purge_answers_the_senders_of_digested_messages_cancelled(chat):
    chat.busy_and_deaf()
    waiter = chat.ask("m")
    chat.drain()
    chat.call("session/delete")
    assert waiter.answer()["stopReason"] == "cancelled"
