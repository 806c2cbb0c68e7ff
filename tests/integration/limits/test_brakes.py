"""Slots, budgets, the ledger, stalls and pause, as they are wired and stored in a real hub."""

import json
import time

import pytest

from tests.support.hub import eventually
from tests.support.wire import Refused

DAY_MS = 86_400_000


def needs(hub):
    return [(row["kind"], row["names"]) for row in hub.call("_acpmux/pending")["pending"]]


def new_child(hub, parent, name):
    meta = {"acpmux": {"name": name, "follow": False}}
    hub.connect(as_chat=parent).call("session/new", cwd=str(hub.work), _meta=meta)


def test_a_freed_slot_goes_to_the_next_chat_even_if_the_hub_dies_at_that_commit(hub):
    hub.configure(max_running_turns=1)
    for name in "abc":
        hub.new(name)
    release = hub.busy("a", fromAgent="script")
    for name in "cb":
        hub.wire.post(name, "report", fromAgent="script")
    assert [hub.info(name)["blockedBy"] for name in "abc"] == [None, "slot", "slot"]
    hub.arm("crashes.die_at", point="commit", side="after")
    release()
    hub.reap()
    hub.start().call("_acpmux/wait", sessionIds=list("abc"), all=True)
    assert [entry["chat"] for entry in hub.agent_log(None, "prompt")] == list("acb")


@pytest.mark.parametrize(
    "waits", ["send child hi", "send child hi --no-wait; acpmuxctl wait child"]
)
def test_a_parent_that_waits_on_its_child_gives_it_its_slot(hub, waits):
    hub.configure(max_running_turns=1, policy="approve-all")
    hub.new("parent")
    new_child(hub, "parent", "child")
    hub.wire.prompt("parent", f"demo:run acpmuxctl {waits}")
    assert (hub.wire.reply().endswith("exit 0"), len(hub.heard("child"))) == (True, 1)


def test_a_new_limit_in_the_config_starts_what_waits(hub):
    hub.configure(max_running_turns=1)
    hub.new("a"), hub.new("b")
    hub.busy("a")
    hub.wire.post("b", "report", fromAgent="script")
    hub.configure()
    hub.call("_acpmux/reload")
    hub.until("b", "turn_result", status="completed")


def test_the_ledger_sums_by_tree_day_and_time_and_outlives_a_purge(hub):
    hub.configure(policy="approve-all")
    hub.new("lead"), hub.new("other")
    new_child(hub, "lead", "child")
    hub.wire.prompt("lead", "demo:usage 100 10 0.5")
    hub.wire.prompt("other", "no figures")
    since = hub.records("other", "turn_result")[0]["at"] + 1
    eventually(lambda: time.time() * 1000 > since)
    lead_agent = hub.connect(as_chat="lead")
    lead_agent.prompt("child", "demo:usage 20 2 0.25")
    lead_agent.call("session/delete", sessionId="child")
    hub.restart("clock.shift", by_ms=DAY_MS).wire.prompt("lead", "demo:usage 1 1 1")

    def usage(key, **params):
        rows = hub.call("_acpmux/usage", **params)["rows"]
        return [(row[key], row["inputTokens"], row["costUsd"], row["turns"]) for row in rows]

    lead, child = ("lead", 101, 1.5, 2), ("child", 20, 0.25, 1)
    assert usage("name") == [lead, child, ("other", None, None, 1)]
    assert usage("name", sessionId="lead") == [lead, child]
    assert usage("name", since=since) == [("lead", 1, 1, 1), child]
    assert [row[1:] for row in usage("day", by="day")] == [(120, 0.75, 3), (1, 1, 1)]
    assert hub.call("_acpmux/usage", by="model")["total"]["outputTokens"] == 13
    assert hub.info("lead")["usage"]["costUsd"] == 1.5


def test_a_budget_counts_purged_children_outlasts_a_kill_and_is_raised_by_its_remedy(hub):
    hub.configure(policy="approve-all")
    hub.new("lead", budget="$1")
    new_child(hub, "lead", "child")
    lead_agent = hub.connect(as_chat="lead")
    lead_agent.prompt("child", "demo:usage 1 1 1.25")
    lead_agent.call("session/delete", sessionId="child")
    hub.restart().wire.post("lead", "report", fromAgent="script")
    (waited,) = hub.call("_acpmux/wait", sessionId="lead")["sessions"]
    assert (waited["blockedBy"], needs(hub)) == ("budget", [("budget", ["lead"])])
    assert hub.pings() == ["budget|lead|The budget of lead, 1usd, is spent"]
    assert hub.call("_acpmux/resume")["overBudget"] == ["lead"]
    budget = hub.call("_acpmux/set_budget", sessionId="lead", budget="2 USD")["budget"]
    assert (budget["used"], budget["spent"]) == (1.25, False)
    hub.until("lead", "turn_result", status="completed")


def test_the_daily_budget_counts_what_was_spent_before_it_was_set_and_ends_with_its_day(hub):
    hub.new("a")
    hub.wire.prompt("a", "demo:usage 600 400")
    hub.configure(daily_budget="1k tokens")
    hub.call("_acpmux/reload")
    hub.wire.post("a", "report", fromAgent="script")
    blocked = hub.info("a")
    assert 0 < blocked["blockedUntil"] - blocked["updatedAt"] <= DAY_MS + 3_600_000
    assert needs(hub) == [("budget", ["a"])]
    hub.restart("clock.shift", by_ms=DAY_MS + 3_600_000).until("a", "turn_result", 2)
    assert needs(hub) == []


def test_dollars_that_can_count_nobody_are_refused_and_otherwise_name_whom_they_miss(hub):
    argv = json.dumps(["sh", "-c", "sleep 300"])
    hub.configure(f'[harness.free]\nargv = {argv}\nruns = "codex"', policy="approve-all")
    with pytest.raises(Refused, match="cannot_count"):
        hub.new("a", harness="free", budget="5usd")
    hub.new("lead", budget="5usd")
    meta = {"acpmux": {"name": "child", "harness": "free"}}
    made = hub.connect(as_chat="lead").call("session/new", cwd=str(hub.work), _meta=meta)
    assert "cannot count child" in made["_meta"]["acpmux"]["warning"]
    assert hub.call("_acpmux/usage")["budgets"][0]["uncounted"] == ["child"]


def test_a_stall_is_pending_with_its_tool_call_and_nothing_is_killed(hub):
    hub.configure(stall_secs=0.2)
    hub.new("a")
    hub.wire.post("a", "demo:hang npm install")
    eventually(lambda: "npm install" in str(hub.call("_acpmux/pending")))
    stalled = hub.restart().info("a")
    assert (stalled["stalled"], stalled["status"]) == (True, "running")
    assert stalled["turnStartedAt"] <= stalled["lastActivityAt"]
    assert hub.pings()[-1] == "stalled|a|No output for 0.2 s, in the tool call: npm install"


def test_a_pause_covers_new_chats_and_children_outlasts_a_kill_and_cut_turns_go_on(hub):
    hub.configure(policy="approve-all")
    hub.new("a")
    sender = hub.connect()
    request = sender.begin_prompt("a", "demo:say Begun.\ndemo:sleep 300", promptId="cut")
    hub.until("a", "agent_message_chunk")
    assert hub.call("_acpmux/pause", now=True) == {"paused": ["a"], "running": ["a"]}
    assert sender.notification("_acpmux/warning")["blockedBy"] == "paused"
    assert request not in sender.responses
    hub.restart().new("b", ready=False)
    new_child(hub, "a", "child")
    hub.wire.post("child", "work", fromAgent="script")
    assert [hub.info(name)["blockedBy"] for name in ("a", "b", "child")] == ["paused"] * 3
    assert len(hub.agent_log(None, "start")) == 1

    assert hub.call("_acpmux/resume", sessionIds=["a"])["resumed"] == ["a", "child"]
    hub.call("_acpmux/wait", sessionIds=["a", "child"], all=True)
    repeat = hub.wire.prompt("a", "demo:say Begun.\ndemo:sleep 300", promptId="cut", afterSeq=0)
    assert (repeat["stopReason"], hub.wire.reply()[:12]) == ("end_turn", "Begun.echo: ")
    assert ("cut short by a pause" in hub.heard("a")[1], hub.info("b")["paused"]) == (True, True)


def test_a_typo_in_the_config_and_a_restart_lift_no_limit(hub):
    hub.configure(daily_budget="1turns")
    hub.new("a")
    hub.wire.prompt("a", "spend it")
    hub.wire.post("a", "report", fromAgent="script")
    token = {"sessionId": hub.info("a")["sessionId"], "token": hub.token("a")}
    hub.configure(daily_budget="1turns", stall_secs="15m")
    agent = hub.restart().connect()
    agent.call("initialize", _meta={"acpmux": {"callerSession": token}})
    assert agent.call("_acpmux/info", sessionId="a")["blockedBy"] == "budget"


def test_an_agent_cannot_purge_the_budget_off_its_grandchild(hub):
    hub.configure(policy="approve-all")
    hub.new("lead")
    hub.new("child", parent="lead", budget="1turns")
    hub.new("grandchild", parent="child")
    with pytest.raises(Refused, match="person_required"):
        hub.connect(as_chat="lead").call("session/delete", sessionId="child")
