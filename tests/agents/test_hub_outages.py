"""Outages of the real agents' accounts, in a real hub. ACPMUX_TEST_CROWD=30 runs a full crowd."""

import json
import os
import time

import pytest

from tests.agents.codex.test_acp_translator_codex import outside_the_sandbox
from tests.agents.driver import tool
from tests.agents.hub_rig import script
from tests.support.chat_checks import needs
from tests.support.hub import eventually
from tests.support.mock_model import history_of, is_side_call
from tests.support.real_agents import SUBSCRIPTION, harness_config
from tests.support.wire import Refused

CHATS = [f"c{number:02}" for number in range(int(os.environ.get("ACPMUX_TEST_CROWD", "3")))]


@pytest.fixture
def start(make_hub, model):
    def start(harness, chats, **env):
        hub = make_hub()
        env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        hub.configure(harness_config(harness, hub.root / "agent-home", model.url, **env))
        hub.held_timers = ("unblock",)
        hub.start()
        for chat in chats:
            hub.new(chat, harness=harness, policy="approve-all")
        return hub

    return start


def until_blocked(hub, chat):
    return hub.until_summary(chat, lambda summary: summary["blockedBy"] == "outage")


def until_done(hub, chat):
    hub.until_summary(chat, lambda summary: summary["status"] == "idle" and not summary["queued"])


def context_with(model, text):
    """The conversation in the newest answered request that holds that text."""
    bodies = (body for body in reversed(model.answered) if not is_side_call(body))
    return next(context for body in bodies if text in (context := json.dumps(history_of(body))))


def calls(model):
    return sum(not is_side_call(request.body) for request in model.requests)


@pytest.mark.parametrize(
    ("harness", "outage"),
    [
        ("claude", "limit"),
        ("claude", "503"),
        ("claude", "unreachable"),
        ("codex", "503"),
        ("codex", "unreachable"),
    ],
)
def test_an_outage_pings_once_and_each_prompt_then_runs_once(start, model, harness, outage):
    hub = start(harness, CHATS, **(SUBSCRIPTION if outage == "limit" else {}))
    resets_at = int(time.time()) + 3600
    if outage == "limit":
        model.reach_limit(resets_at)
    else:
        model.fail_with(503) if outage == "503" else model.unplug()
    first, second, *rest = CHATS
    hub.wire.post(first, f"<person to {first}>")
    blocked = until_blocked(hub, first)
    assert blocked["blockedUntil"] == (resets_at * 1000 if outage == "limit" else None)
    for chat in CHATS:
        hub.wire.post(chat, f"<agent to {chat}>", fromAgent="worker")
        until_blocked(hub, chat)
    assert calls(model) == (outage != "unreachable")

    for chat in (second, *rest):  # Each of the person's prompts probes at once, and fails.
        hub.wire.post(chat, f"<person to {chat}>")
        hub.until(chat, "turn_result")
        until_blocked(hub, chat)
    hub.restart()
    hub.fire(first, "unblock")
    hub.until(first, "turn_result", 2)
    until_blocked(hub, first)
    assert [kind for _, kind in needs(hub)] == ["outage"]
    assert len(hub.pings()) == 1

    model.recover()
    hub.fire(first, "unblock")
    for chat in CHATS:
        until_done(hub, chat)
        context = context_with(model, f"<agent to {chat}>")
        assert [context.count(f"<{who} to {chat}>") for who in ("person", "agent")] == [1, 1]
    assert "outage" not in [kind for _, kind in needs(hub)]
    assert [ping.split("|")[0] for ping in hub.pings()].count("outage") == 1


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_turn_that_an_outage_cuts_goes_on_with_its_steer_and_repeats_nothing(
    start, model, harness
):
    hub = start(harness, ["a"])
    line, gate = "echo ran >> log", hub.root / "gate"
    work = tool("Bash", command=line) if harness == "claude" else outside_the_sandbox(line)
    wire = hub.connect()
    turn = wire.begin_prompt("a", script("<prompt>", work, f"mock:until {gate}"))
    hub.until("a", "tool_call_update", status="completed")
    model.fail_with(503)
    hub.wire.post("a", "<steer>", steer=True, fromAgent="worker")
    gate.touch()
    until_blocked(hub, "a")
    model.recover()
    hub.fire("a", "unblock")
    assert wire.result(turn)["stopReason"] == "end_turn"
    until_done(hub, "a")
    assert [model.last_input().count(text) for text in ("<prompt>", "<steer>")] == [1, 1]
    assert (hub.work / "log").read_text() == "ran\n"


@pytest.mark.parametrize(
    ("harness", "variable", "value"),
    [
        ("claude", "ANTHROPIC_MODEL", "claude-nonesuch"),
        ("codex", "CODEX_CONFIG", '{"model": "nonesuch"}'),
    ],
)
def test_an_unknown_model_is_a_failed_start_that_blames_no_message(
    start, model, harness, variable, value
):
    hub = start(harness, [])
    hub.new("a", harness=harness, env=hub.env | {variable: value})
    with pytest.raises(Refused, match="nonesuch") as refused:
        hub.wire.prompt("a", "hello")
    assert refused.value.reason == "agent.start_failed"
    hub.wire.post("a", "<report>", fromAgent="worker")
    delays = []
    for failures in (2, 3, 4):
        delays.append(hub.fire("a", "restart"))
        hub.until("a", "agent_state", failures, state="start_failed")
    assert delays == [10_000, 60_000, 300_000]
    assert (needs(hub), len(hub.pings())) == ([("a", "held")], 1)

    model.knows_every_model = True
    hub.fire("a", "restart")
    hub.until("a", "turn_result", status="completed")
    assert model.last_input().count("<report>") == 1
    assert ("a", "held") not in needs(hub)


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_prompt_that_a_pause_cuts_before_any_answer_is_in_the_context_once(start, model, harness):
    hub = start(harness, ["a"])
    gate = hub.root / "gate"
    hub.wire.post("a", script("the-only-copy", f"mock:until {gate}", "mock:say Done"))
    eventually(lambda: calls(model), "the model's request")
    hub.call("_acpmux/pause", now=True)
    hub.until("a", "turn_result", cutBy="paused")
    gate.touch()
    hub.call("_acpmux/resume")
    until_done(hub, "a")
    assert context_with(model, "cut short by a pause").count("the-only-copy") == 1
