"""Idle agents sleep, and wake with their context, model and mode."""

import pytest

from tests.support.chat_checks import background_turns, put_to_sleep, reply_to, seen_by_person
from tests.support.hub import wait_until_gone


def test_an_idle_agent_sleeps_unseen_and_a_notice_wakes_it(hub):
    hub.configure(idle_agent_secs=0.05)
    hub.new("a")
    hub.until("a", "agent_state", state="asleep")
    wait_until_gone(hub.agent_log("a", "start")[0]["pid"])
    assert (hub.info("a")["status"], hub.info("a")["unread"], hub.pings()) == ("idle", False, [])
    hub.start_task("true", "a")
    hub.until("a", "turn_result", status="completed")
    assert len(hub.heard("a")) == 1


def test_no_agent_sleeps_in_a_turn_or_with_sleep_turned_off(hub):
    hub.new("a")
    assert hub.timers("a") == {"idle": 600_000}
    release = hub.busy("a")
    assert "idle" not in hub.timers("a")
    hub.configure(idle_agent_secs=0)
    hub.call("_acpmux/reload")
    release()
    hub.idle("a")
    assert "idle" not in hub.timers("a")


def test_it_wakes_with_its_context_model_and_mode(hub):
    hub.new("a")
    hub.call("session/set_config_option", sessionId="a", configId="model", value="large")
    hub.call("session/set_mode", sessionId="a", modeId="plan")
    reply_to(hub, "a", "one")
    put_to_sleep(hub, "a")
    slept = len(hub.agent_log("a"))
    assert reply_to(hub.restart(), "a", "two") == "echo: two"
    log = hub.agent_log("a")
    assert [(entry["event"], entry["text"]) for entry in log[slept:]] == [
        ("start", ""),
        ("resume", ""),
        ("set_model", "large"),
        ("set_mode", "plan"),
        ("prompt", "two"),
    ]
    assert log[-1]["session"] == log[slept - 1]["session"]


def test_a_prompt_that_meets_an_agent_falling_asleep_runs_once(hub):
    hub.new("a")
    hub.wire.request("_test/fire", sessionId="a", timer="idle")
    hub.wire.prompt("a", "one")
    assert (hub.heard("a"), len(hub.agent_log("a", "start"))) == (["one"], 2)


def test_replayed_history_is_not_logged_again_nor_a_background_turn(hub):
    hub.fault("no-resume")
    hub.new("a", harness="faulty")
    reply_to(hub, "a", "one")
    put_to_sleep(hub, "a")
    before = seen_by_person(hub, "a")
    hub.call("_acpmux/start", sessionId="a")
    hub.until("a", "agent_state", 2, state="ready")
    assert hub.agent_log("a", "load")
    assert (len(hub.records("a", "agent_message_chunk")), background_turns(hub, "a")) == (1, [])
    assert seen_by_person(hub, "a") == before


def test_the_chat_says_when_its_context_is_lost(hub):
    hub.new("a", harness="faulty")
    reply_to(hub, "a", "one")
    put_to_sleep(hub, "a")
    hub.fault("forget")
    assert reply_to(hub, "a", "two") == "echo: two"
    hub.until("a", "agent_state", state="context_lost")


@pytest.mark.parametrize("setting", ["model", "mode"])
def test_a_setting_that_the_agent_refuses_is_not_kept(hub, setting):
    hub.new("a", ready=False)
    params = {"sessionId": "a", "configId": setting, "value": "huge"}
    refused = hub.wire.refusal("session/set_config_option", **params)
    assert refused.reason == "agent.setting_refused"
    assert f"the {setting}s are" in refused.message
    assert hub.info("a")[setting] is None


def test_a_wrong_model_can_be_mended_and_the_prompt_then_runs(hub):
    hub.new("a", ready=False, model="huge")
    hub.wire.post("a", "one")
    assert "small, large" in hub.until("a", "agent_state", state="start_failed")["msg"]["text"]
    hub.call("session/set_config_option", sessionId="a", configId="model", value="large")
    hub.until("a", "turn_result", status="completed")
    assert hub.heard("a") == ["one"]
