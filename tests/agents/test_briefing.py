"""What the real agents' models are told of their place, at the start and after a compaction."""

import json

import pytest

from acpmuxd.agents.claude import briefing as claude
from acpmuxd.agents.codex import quirks as codex
from tests.agents.driver import tool
from tests.agents.hub_rig import script, start_hub
from tests.bench.model_input import TARGET_BYTES, briefing_bytes, schema_bytes
from tests.support import mock_model
from tests.support.chat_checks import put_to_sleep, reply_to
from tests.support.hub import eventually
from tests.support.mock_model import is_side_call
from tests.support.real_agents import harness_config

BRIEF = "\n".join(f"Rule {number}: keep é and 😀 as they are." for number in range(370))
"""Nearly as long as a brief may be, which is more than one of Claude Code's hooks can carry."""


def times(text, model_input):
    return model_input.count(json.dumps(text, ensure_ascii=False)[1:-1])


def has_brief_once(model_input):
    return {times(line, model_input) for line in BRIEF.splitlines()} == {1}


def briefings(hub):
    return [r for r in hub.records("a", "remark") if "briefed again" in r["msg"]["text"]]


def start_lead(make_hub, harness, model):
    """Returns a hub whose chat `a` has had a turn, and has a child and a task; and their lines."""
    hub = start_hub(make_hub(), harness, model, policy="approve-all", brief=BRIEF)
    reply_to(hub, "a", "hello")
    hub.new("kid", parent="a")
    task = hub.start_task("sleep 600", "a", description="the long build")
    return hub, ["- kid (idle)", f"- {task['id']} (running): the long build"]


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "opencode"])
def test_the_briefing_and_the_brief_reach_the_model_whole_and_once(make_hub, model, harness):
    hub = start_hub(make_hub(), harness, model, brief=BRIEF, budget="50turns")
    given = hub.connect(as_chat="a").call("_acpmux/mcp", method="initialize")["instructions"]
    reply_to(hub, "a", "hello")
    reply_to(hub, "a", "and again")
    body = [r.body for r in model.requests if not is_side_call(r.body)][-1]
    seen = json.dumps(body, ensure_ascii=False)
    assert has_brief_once(seen)
    assert "50turns" in given
    assert {times(line, seen) for line in given.splitlines() if "% used" not in line} == {1}
    if own := {"claude": claude, "codex": codex}.get(harness):
        assert times(own.MCP_INSTRUCTIONS, seen) == 1


@pytest.mark.parametrize(
    ("harness", "command"), [("claude", "/compact"), ("claude", "/clear"), ("codex", "/compact")]
)
def test_the_prompt_after_a_command_names_children_and_tasks(make_hub, model, harness, command):
    hub, lines = start_lead(make_hub, harness, model)
    reply_to(hub, "a", command)
    assert not briefings(hub)
    hub.restart()
    for prompt in ("go on", "and on"):
        reply_to(hub, "a", prompt)
        assert [times(line, model.last_input()) for line in lines] == [1, 1]
    assert times(BRIEF, model.last_input())
    assert len(briefings(hub)) == 1


def begin_turn_that_fills_the_context(hub, model, harness, monkeypatch, *more):
    """Returns the file that ends the turn's command, after which the agent must compact."""
    gate = hub.root / "gate"
    wait = f"until [ -e {gate} ]; do sleep 0.02; done"
    call = tool("Bash", command=wait) if harness == "claude" else tool("exec_command", cmd=wait)
    with monkeypatch.context() as full:
        full.setattr(mock_model, "FRESH", 990_000)
        full.setattr(mock_model, "ALL_INPUT", 990_000)
        hub.wire.post("a", script(call, *more))
        hub.until("a", "tool_call")
        if harness == "claude":
            eventually(lambda: hub.info("a")["contextUsed"] > 990_000, "the call's end")
    return gate


def first_request_with(text, model):
    bodies = (json.dumps(body, ensure_ascii=False) for body in model.answered)
    return next(body for body in bodies if text in body)


@pytest.mark.parametrize("is_hub_killed", [False, True])
def test_claude_codes_next_request_after_it_compacts_in_mid_turn(
    make_hub, model, monkeypatch, is_hub_killed
):
    hub, lines = start_lead(make_hub, "claude", model)
    reply_to(hub, "a", "one more turn")
    gate = begin_turn_that_fills_the_context(hub, model, "claude", monkeypatch)
    if is_hub_killed:
        spools = list(hub.home.glob("agents/*/stdout"))
        eventually(lambda: printed(spools, b"task_started"), "the command to start")
        hub.kill()
    gate.touch()
    if is_hub_killed:
        eventually(lambda: printed(spools, b"SessionStart"), "the hook")
        hub.start()
    hub.idle("a")
    after = first_request_with("continued from a previous conversation", model)
    assert [times(line, after) for line in lines] == [1, 1]
    assert has_brief_once(after)
    eventually(lambda: "idle" in hub.timers("a"), "the idle timer")
    put_to_sleep(hub, "a")
    reply_to(hub, "a", "go on")
    assert [times(line, model.last_input()) for line in lines] == [1, 1]
    assert len(briefings(hub)) == 1


def printed(spools, text):
    return any(text in spool.read_bytes() for spool in spools)


def test_codexs_next_request_after_it_compacts_in_mid_turn(make_hub, model, monkeypatch):
    hub, lines = start_lead(make_hub, "codex", model)
    summary = hub.root / "summary"
    slow_summary = f"mock:until {summary}"
    begin_turn_that_fills_the_context(hub, model, "codex", monkeypatch, slow_summary).touch()
    spools = list(hub.home.glob("agents/*/stdout"))
    eventually(lambda: printed(spools, b'"injected"'), "the steer")
    summary.touch()
    hub.idle("a")
    after = first_request_with("Another language model started", model)
    assert [times(line, after) for line in lines] == [1, 1]
    reply_to(hub, "a", "go on")
    assert [times(line, model.last_input()) for line in lines] == [1, 1]
    assert len(briefings(hub)) == 1


def test_the_hubs_text_stays_text_before_a_prompt_of_the_persons(make_hub, model):
    hub = make_hub()
    for name in ("brief", "output", "mine"):
        (hub.work / f"{name}.txt").write_text(f"content of {name}")
    start_hub(hub, "claude", model, policy="approve-all", brief="/clear\nSee @brief.txt now")
    task = hub.start_task("printf '/clear\\nsee @%s.txt now\\n' output; sleep 600", "a")
    eventually(lambda: hub.call("_acpmux/bg/output", id=task["id"])["text"], "its output")
    reply_to(hub, "a", tool("mcp__acpmux__bg_stop", id=task["id"]))
    assert "@output.txt" not in model.last_input()
    reply_to(hub, "a", "See @mine.txt now")
    seen = model.last_input()
    assert all(text in seen for text in ("content of mine", "@brief.txt", "@output.txt"))
    assert "content of brief" not in seen
    assert "content of output" not in seen


def test_the_longest_instructions_reach_claude_code_whole_and_small(make_hub, model):
    hub = make_hub()
    hub.work = hub.work / ("folder" * 40)
    hub.work.mkdir()
    hub.configure(harness_config("claude", hub.root / "home", model.url), daily_budget="1234.5usd")
    hub.start().new("p" * 64, budget="123456789tok")
    options = {"parent": "p" * 64, "budget": "100000turns", "policy": "approve-edits"}
    hub.new("c" * 64, harness="claude", **options)
    reply_to(hub, "c" * 64, "hello")
    assert times(claude.MCP_INSTRUCTIONS, model.last_input()) == 1
    assert schema_bytes(model.answered[-1]) + briefing_bytes(model.answered[-1]) <= TARGET_BYTES
