"""The real Codex in a real hub, on the mock model."""

import pytest

from tests.agents.codex.test_acp_translator_codex import outside_the_sandbox
from tests.agents.driver import tool
from tests.agents.hub_rig import script, start_hub, until_printed
from tests.support.chat_checks import (
    asked,
    background_turns,
    decide,
    put_to_sleep,
    reply_to,
    tasks_of,
)
from tests.support.hub import eventually, wait_until_gone
from tests.support.wire import Refused

pytestmark = pytest.mark.usefixtures("either_codex_model")


@pytest.fixture
def hub(make_hub, model):
    return start_hub(make_hub(), "codex", model)


def test_bg_start_is_asked_about_once_and_its_notice_wakes_the_agent(hub, model, tmp_path):
    command = f"until [ -e {tmp_path}/gate ]; do sleep 0.02; done; echo built $((6 * 7))"
    call = tool("mcp__acpmux.bg_start", command=command, description="Build")
    reply_to(hub, "a", script("the word is plum", call), "allow")
    (request,) = hub.records("a", "permission_request")
    assert request["msg"]["title"] == tasks_of(hub)[0]["command"] == command
    assert hub.records("a", "tool_call")[0]["msg"]["title"] == "Build"
    pid = hub.info("a")["pid"]
    put_to_sleep(hub, "a")
    wait_until_gone(pid)
    (tmp_path / "gate").touch()
    assert hub.until("a", "turn_result", 2)["msg"]["quiet"]
    assert "the word is plum" in model.last_input()
    assert model.last_input().count("built 42") == 1
    reply_to(hub, "a", outside_the_sandbox("touch a"), "deny")
    assert (background_turns(hub, "a"), list(hub.work.iterdir())) == ([], [])


def test_approve_edits_leaves_a_move_out_of_the_folder_to_the_person(hub, tmp_path):
    hub.call("_acpmux/set_policy", sessionId="a", policy="approve-edits")

    def patch(*lines):
        body = script("*** Begin Patch", *lines, "*** End Patch")
        return tool("exec_command", cmd=f"apply_patch <<'EOF'\n{body}\nEOF")

    reply_to(hub, "a", patch("*** Add File: a", "+old"))
    many = [f"*** Add File: module_{number}.py\n+new" for number in range(200)]
    move = ["*** Update File: a", f"*** Move to: {tmp_path}/b", "@@", "-old", "+new"]
    reply_to(hub, "a", patch(*many, *move), "deny")
    assert [path.name for path in hub.work.iterdir()] == ["a"]


def test_a_steer_joins_a_turn_that_outlives_the_hub(hub, model):
    hub.wire.post("a", outside_the_sandbox("echo ran >> log"))
    asked(hub, "a")
    steer = hub.wire.post("a", "mock:say steered", steer=True, fromAgent="w")
    assert steer["state"] == "steered"
    until_printed(hub, '"injected"')
    decide(hub.restart(), "a")
    summary = hub.idle("a")
    assert (summary["preview"], summary["lastTurn"]["turnId"]) == ("steered", steer["turnId"])
    assert model.last_input().count("mock:say steered") == 1
    assert (hub.work / "log").read_text() == "ran\n"


def test_an_end_turn_after_a_model_error_is_a_failed_turn(hub):
    with pytest.raises(Refused) as refused:
        hub.wire.prompt("a", "mock:error 400")
    assert refused.value.reason == "agent.turn_failed"
    assert hub.info("a")["lastTurn"]["status"] == "failed"
    hub.wire.post("a", "mock:error 429")
    hub.until_summary("a", lambda summary: summary["blockedBy"] == "outage")


def test_a_command_that_outlives_its_turn_keeps_the_agent_awake(hub):
    wait = f"until [ -e {hub.work}/gate ]; do sleep 0.02; done"
    reply_to(hub, "a", tool("exec_command", cmd=wait, yield_time_ms=250), "allow")
    assert "idle" not in hub.timers("a")
    (hub.work / "gate").touch()
    eventually(lambda: "idle" in hub.timers("a"), "the idle timer")
    assert background_turns(hub, "a") == []


def test_a_command_that_a_cancel_cut_off_does_not_keep_it_awake(hub):
    hub.wire.post("a", tool("exec_command", cmd="sleep 300"))
    decide(hub, "a")
    hub.until("a", "tool_call")
    hub.call("session/cancel", sessionId="a")
    reply_to(hub, "a", "mock:say next")
    assert "idle" in hub.timers("a")
