"""Turns that no prompt started: their records, and that they never call the person."""

import json
import subprocess

import pytest

from tests.support.chat_checks import background_turns, decide, needs, reply_to, seen_by_person
from tests.support.hub import eventually
from tests.support.puppet import Puppet
from tests.support.wire import Refused
from tests.unit.agents.claude.frames import (
    ABORTED,
    INIT,
    assistant,
    can_use,
    lifecycle,
    result,
    say,
    system,
    tasks,
    tool_result,
    tool_use,
)

TICK = lifecycle("not-ours", "started")
TASK_ENDS = [tasks("t"), system("task_notification", task_id="t"), tasks()]


@pytest.fixture
def claude(hub):
    puppet = Puppet(hub, "a")
    turn = hub.wire.begin_prompt("a", "hello")
    puppet.run(puppet.message(), "Hello.")
    hub.wire.result(turn)
    yield puppet
    puppet.exit()


def ended(hub, nth=1):
    return hub.until("a", "background_turn", nth, state="ended")


def test_each_trigger_is_named_and_none_calls_the_person(hub, claude):
    before = seen_by_person(hub, "a")
    claude.write(TICK, INIT, say("Nothing new for you yet."), result())
    claude.write(*TASK_ENDS, INIT, say("It failed.\nShall I retry?"), result())
    claude.write(INIT, tool_use("Read"), tool_result(), result())
    ended(hub, 3)
    assert background_turns(hub, "a") == [
        ("scheduled", "result", True),
        ("task_notification", "result", False),
        ("system", "result", True),
    ]
    assert seen_by_person(hub, "a") == before
    assert hub.call("_acpmux/last", sessionId="a")["text"] == "Hello."


def test_the_journal_traces_a_turn_by_chat_trigger_and_quietness(hub, claude):
    # The hub drops a line for which the journal, shared with other tests, has no room in time.
    hub.arm("sinks.wait_for_the_journal")
    claude.write(TICK, INIT, say("Private words?"), result(), INIT, say("Fine."), result())
    end = ended(hub)
    fields = {"EVENT": "background_turn", "SESSION": end["sessionId"], "QUIET": "false"}
    query = ["journalctl", "-q", "-o", "json", *(f"ACPMUX_{k}={v}" for k, v in fields.items())]
    entry = json.loads(eventually(lambda: subprocess.check_output(query), "the journal"))
    assert (entry["ACPMUX_TRIGGER"], entry["ACPMUX_TURN"]) == ("scheduled", end["msg"]["id"])
    assert "Private" not in str(entry)


def test_tail_folds_a_quiet_turn_into_one_line(hub, claude):
    before = hub.cli("session", "tail", "a").stdout
    claude.write(TICK, INIT, tool_use("Read"), tool_result(), say("Nothing new."), result())
    ended(hub)
    (line,) = hub.cli("session", "tail", "a").stdout.removeprefix(before).strip().splitlines()
    assert "Nothing new." in line


def test_quiet_goes_by_the_turns_own_words(hub, claude):
    thought = assistant({"type": "thinking", "thinking": "Well?\nNo."})
    cases = [
        ([say("😀" * 160)], True),
        ([say("😀" * 161)], False),
        ([say("\n  " + "x" * 160 + " \n")], True),
        ([say("x" * 80), tool_use("Read"), say("y" * 80, message_id="n")], True),
        ([say("x" + " " * 3000), say("y")], False),
        ([say("One.\nTwo.")], False),
        ([say("Go on?")], False),
        ([say("See http:/"), say("/host")], False),
        ([thought, say("A subagent asks?", parent="t"), say("Fine.")], True),
    ]
    for frames, _ in cases:
        claude.write(INIT, *frames, result())
    ended(hub, len(cases))
    assert [quiet for *_, quiet in background_turns(hub, "a")] == [quiet for _, quiet in cases]


def test_what_only_looks_like_a_turn_opens_no_bracket(hub, claude):
    claude.write(INIT, result())
    claude.write(system("task_notification", task_id="foreground"), say("sub", parent="t"))
    claude.write(system("informational", content="that was all"))
    hub.until("a", "remark", text="that was all")
    assert background_turns(hub, "a") == []
    assert hub.info("a")["status"] == "idle"


def test_a_prompt_takes_a_background_turn_over_and_gets_only_the_rest(hub, claude):
    claude.write(TICK, INIT, say("Mine."), tool_use("Read"))
    wire = hub.connect()
    turn = wire.begin_prompt("a", "and this")
    taken = lifecycle(claude.message(), "started")
    claude.write(tool_result(), taken, say("Yours, is it?"), result())
    wire.result(turn)
    assert background_turns(hub, "a") == [("scheduled", "prompt", True)]
    assert wire.reply() == hub.info("a")["preview"] == "Yours, is it?"


def test_the_result_of_a_background_turn_does_not_answer_a_prompt(hub, claude):
    claude.write(INIT)
    wire = hub.connect()
    turn = wire.begin_prompt("a", "question")
    message = claude.message()
    claude.write(say("Mine."), result())
    ended(hub)
    assert hub.info("a")["turnId"] == wire.accepted["turnId"]
    claude.run(message, "Yours.")
    wire.result(turn)
    assert (wire.reply(), background_turns(hub, "a")) == ("Yours.", [("system", "result", True)])


def test_an_unread_steer_runs_once_as_the_next_turn_and_in_no_bracket(hub, claude):
    hub.wire.post("a", "work")
    claude.write(lifecycle(claude.message(), "started"), INIT)
    sender = hub.connect()
    turn = sender.begin_prompt("a", "late", steer=True, fromAgent="w", promptId="s")
    steer = claude.message()
    claude.write(result())
    claude.run(steer, "Got it.")
    assert sender.result(turn)["stopReason"] == "end_turn"
    assert sender.reply() == "Got it."
    assert (hub.idle("a")["lastTurn"]["promptId"], background_turns(hub, "a")) == ("s", [])
    hub.wire.post("a", "next")
    assert claude.read()["message"]["content"][0]["text"] == "next"


def test_a_new_message_id_begins_a_paragraph(hub, claude):
    hub.wire.post("a", "work")
    claude.write(lifecycle(claude.message(), "started"), INIT, say("One "), say("two."))
    claude.write(say("Three.", message_id="n"), say("\n", message_id="o"), result())
    summary = hub.idle("a")
    assert (summary["lastMessage"]["text"], summary["preview"]) == ("One two.\n\nThree.", "Three.")


def test_a_success_that_is_an_error_fails_the_turn(hub, claude):
    turn = hub.wire.begin_prompt("a", "work")
    claude.run(claude.message(), "", is_error=True, result="API Error: 400 too long")
    with pytest.raises(Refused, match="too long"):
        hub.wire.result(turn)
    assert hub.info("a")["lastTurn"]["status"] == "failed"


@pytest.mark.parametrize("how", ["exit", "close", "exit with no hub"])
def test_a_bracket_is_closed_when_its_agent_goes(hub, claude, how):
    before = seen_by_person(hub, "a")
    claude.write(TICK, INIT, say("Looking."))
    hub.until("a", "background_turn")
    if how == "close":
        hub.call("session/close", sessionId="a")
    elif how == "exit":
        claude.exit()
    else:
        hub.kill()
        claude.exit()
        hub.start()
    ended(hub)
    assert background_turns(hub, "a") == [("scheduled", "exit", True)]
    assert seen_by_person(hub, "a") == before


def test_a_restart_in_mid_bracket_keeps_its_words_and_hides_no_later_reply(hub, claude):
    claude.write(TICK, INIT, say("x" * 100))
    hub.until("a", "background_turn")
    hub.kill()
    claude.write(say("y" * 100), result())
    hub.start().wire.post("a", "and now")
    claude.run(claude.message(), "Here.")
    summary = hub.idle("a")
    assert background_turns(hub, "a") == [("scheduled", "result", False)]
    assert (summary["preview"], summary["unread"]) == ("Here.", True)


def test_a_request_in_a_background_turn_calls_once_and_the_turn_never(hub, claude):
    before = seen_by_person(hub, "a")
    claude.write(TICK, INIT, tool_use("Bash"), can_use("Bash", {"command": "make"}))
    hub.until("a", "permission_request")
    assert (needs(hub), hub.info("a")["unread"]) == ([("a", "permission")], True)
    decide(hub, "a")
    claude.write(tool_result(), say("Built.\nAll well."), result())
    ended(hub)
    assert seen_by_person(hub, "a") == before | {"pings": ["permission|a|make"]}


def test_a_cancel_ends_a_background_turn_and_spares_the_next_prompt(hub, claude):
    claude.write(TICK, INIT, say("Looping."))
    hub.until("a", "background_turn")
    assert hub.call("session/cancel", sessionId="a")["cancelled"]
    turn = hub.wire.begin_prompt("a", "next")
    claude.answer("interrupt")
    claude.write(ABORTED)
    claude.run(claude.message(), "Here.")
    assert hub.wire.result(turn)["stopReason"] == "end_turn"
    assert "cancel" not in hub.timers("a")


def test_a_notice_waits_for_the_end_of_a_background_turn(hub, claude):
    claude.write(TICK, INIT, say("Looping."))
    hub.until("a", "background_turn")
    notice = f"bg-done-{hub.start_task('true', 'a')['id']}"
    hub.until("a", "queued", promptId=notice)
    assert hub.queue("a") == [notice]
    claude.write(result())
    assert notice in claude.read()["message"]["content"][0]["text"]


def test_a_notice_that_waits_for_a_background_turn_holds_up_no_message(hub, claude):
    claude.write(TICK, INIT, say("Looping."))
    hub.until("a", "background_turn")
    notice = f"bg-done-{hub.start_task('true', 'a')['id']}"
    hub.until("a", "queued", promptId=notice)
    assert hub.wire.post("a", "stuck", fromAgent="w")["state"] == "started"
    assert hub.queue("a") == [notice]


def test_an_idle_time_that_passed_with_no_hub_ends_no_agent_that_has_begun_work(hub, claude):
    hub.kill()
    claude.write(TICK, INIT, say("Looping."))
    hub.start("clock.shift", by_ms=10**9)
    hub.until("a", "background_turn")
    claude.write(result())
    assert ended(hub)["msg"]["reason"] == "result"


def test_an_agent_with_work_of_its_own_stays_awake(hub, claude):
    assert "idle" in hub.timers("a")
    claude.write(tasks("t"), system("informational", content="started"))
    hub.until("a", "remark", text="started")
    assert "idle" not in hub.restart().timers("a")
    claude.write(tasks(), system("informational", content="ended"))
    hub.until("a", "remark", text="ended")
    assert "idle" in hub.timers("a")


def test_plain_acp_work_outside_a_prompt_ends_in_silence(hub):
    hub.new("a")
    reply_to(hub, "a", "demo:say Hello.\ndemo:later 0 Nothing new.")
    before = seen_by_person(hub, "a")
    hub.until("a", "background_turn")
    hub.restart()
    ended(hub)
    assert background_turns(hub, "a") == [("system", "result", True)]
    assert seen_by_person(hub, "a") == before


def test_plain_acp_silence_does_not_count_while_a_tool_call_is_open(hub):
    hub.new("a", harness="faulty")
    (opened,) = hub.agent_log("a", "new")

    def prints(**update):
        params = {"sessionId": opened["session"], "update": update}
        line = json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params})
        with open(f"/proc/{opened['pid']}/fd/1", "w") as stdout:
            print(line, file=stdout)
        hub.until("a", update["sessionUpdate"])

    prints(sessionUpdate="tool_call", toolCallId="t", title="Build", status="in_progress")
    assert (hub.timers("a")["silence"], hub.info("a")["status"]) == (3_600_000, "running")
    prints(sessionUpdate="tool_call_update", toolCallId="t", status="completed")
    ended(hub)
    assert background_turns(hub, "a") == [("system", "result", True)]
