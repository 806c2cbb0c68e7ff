"""The ledger of a real hub, against what the mock model served to the real agents."""

import os
import signal

import pytest

from tests.agents.driver import tool
from tests.agents.hub_rig import script, start_hub
from tests.support.chat_checks import put_to_sleep, reply_to
from tests.support.hub import eventually, wait_until_gone
from tests.support.mock_model import TOKENS, is_side_call

CALL = sum(TOKENS.values())
COMMAND = {"claude": tool("Bash", command="true"), "codex": tool("exec_command", cmd="true")}


def total(hub):
    return hub.call("_acpmux/usage")["total"]


def tokens(usage):
    return {name: usage[name] for name in TOKENS}


def sleep_and_outlive_the_hub(hub, model, harness):
    """A turn in a new process, whose last model call ends while no hub runs."""
    pid, gate = hub.info("a")["pid"], hub.root / "second-gate"
    eventually(lambda: "idle" in hub.timers("a"), "the idle timer")
    put_to_sleep(hub, "a")
    wait_until_gone(pid)
    before = len(model.answered)
    hub.wire.post("a", script(COMMAND[harness], f"mock:until {gate}", "mock:say outlived"))
    eventually(lambda: len(model.answered) > before, "the first call")
    hub.until_summary("a", lambda summary: summary["status"] == "running")
    hub.kill()
    gate.touch()
    hub.start().until_summary("a", lambda summary: summary["preview"] == "outlived")
    hub.idle("a")


def test_claude_codes_ledger_equals_what_the_model_served(make_hub, model):
    hub = start_hub(make_hub(), "claude", model, policy="approve-all")
    reply_to(hub, "a", "hello")
    cost_of_a_call, gate = total(hub)["costUsd"], hub.root / "gate"
    task = {"description": "Look", "prompt": script(f"mock:until {gate}", COMMAND["claude"])}
    reply_to(hub, "a", tool("Agent", **task, run_in_background=True))
    gate.touch()
    background = hub.until("a", "background_turn", state="ended")
    assert background["msg"]["usage"]["outputTokens"] >= TOKENS["outputTokens"]
    reply_to(hub, "a", tool("Agent", **task, run_in_background=False))
    reply_to(hub, "a", "/compact")
    sleep_and_outlive_the_hub(hub, model, "claude")
    ledger = total(hub)
    assert tokens(ledger) == model.served()
    assert ledger["costUsd"] == pytest.approx(cost_of_a_call * len(model.answered))
    assert (ledger["turns"], ledger["incomplete"]) == (6, False)
    assert (hub.info("a")["contextUsed"], hub.info("a")["contextSize"]) == (CALL, 1_000_000)


def test_codexs_ledger_equals_what_the_model_served(make_hub, model):
    hub = start_hub(make_hub(), "codex", model, policy="approve-all")

    def served_calls():  # Codex never reports the call that titles a new chat.
        return sum(not is_side_call(body) for body in model.answered)

    reply_to(hub, "a", COMMAND["codex"])
    sleep_and_outlive_the_hub(hub, model, "codex")
    assert tokens(total(hub)) == {name: TOKENS[name] * served_calls() for name in TOKENS}
    expected, gate = served_calls() + 4, hub.root / "gate"
    task = script(f"mock:until {gate}", COMMAND["codex"])
    spawn = tool("collaboration.spawn_agent", task_name="kid", fork_turns="none", message=task)
    reply_to(hub, "a", spawn)
    eventually(lambda: "idle" not in hub.timers("a"), "the subagent to count as work")
    gate.touch()
    eventually(lambda: "idle" in hub.timers("a"), "the subagent's end")
    ledger = total(hub)
    assert sum(tokens(ledger).values()) == CALL * served_calls() == CALL * expected
    assert (ledger["costUsd"], ledger["incomplete"]) == (None, False)


@pytest.mark.parametrize(("harness", "output"), [("claude", 5), ("codex", None)])
def test_a_turn_whose_agent_died_is_incomplete(make_hub, model, harness, output):
    hub = start_hub(make_hub(), harness, model, policy="approve-all")
    hub.wire.post("a", script(COMMAND[harness], f"mock:until {hub.root}/never"))
    hub.until("a", "tool_call_update", status="completed")
    eventually(lambda: hub.info("a")["contextUsed"], "the first call's end")
    os.kill(hub.info("a")["pid"], signal.SIGKILL)
    usage = hub.until("a", "turn_result")["msg"]["usage"]
    assert (usage["incomplete"], usage["outputTokens"], usage["costUsd"]) == (True, output, None)
    assert total(hub)["incomplete"]
