"""A lead and its workers on a real hub, also one that dies between a commit and its effect."""

import json

import pytest

from tests.support.hub import eventually
from tests.support.wire import Refused


def call(tool, **arguments):
    return f"demo:mcp {tool} {json.dumps(arguments)}"


def replies(hub, chat):
    queued = (record["msg"] for record in hub.records(chat, "queued") if "_meta" in record["msg"])
    return [m["prompt"][0]["text"] for m in queued if m["_meta"]["provenance"]["kind"] == "reply"]


def settle(hub, chat="lead"):
    return hub.call("_acpmux/wait", sessionId=chat, settled=True)


@pytest.fixture
def team(hub):
    hub.configure(policy="approve-all")
    hub.new("lead")
    hub.new("worker", parent="lead")
    return hub


def test_settled_waits_for_a_workers_task_and_the_leads_turn_on_its_result(team):
    gate = team.root / "gate"
    task = call("bg_start", command=f"until [ -e {gate} ]; do sleep 0.01; done")
    team.wire.prompt("lead", call("send", to="worker", text=task))
    team.until("worker", "turn_result")
    with pytest.raises(Refused, match="timed out"):
        team.call("_acpmux/wait", sessionId="lead", settled=True, timeoutMs=0)
    assert replies(team, "lead") == []
    gate.touch()
    settle(team.restart())
    (reply,) = replies(team, "lead")
    assert (reply.startswith("echo: [message from acpmux"), len(team.heard("lead"))) == (True, 2)
    assert not any("|worker|" in ping for ping in team.pings())


def test_a_long_result_is_read_back_from_the_records(team):
    team.connect(as_chat="lead").post("worker", "demo:chunks 5000")
    settle(team)
    assert replies(team, "lead") == [" ".join(map(str, range(5000)))]


@pytest.mark.parametrize("how", ["stop", "wait"])
def test_the_notice_of_a_task_that_its_agent_ended_or_awaited_starts_no_turn(team, how):
    release, agent = team.busy("lead", fromAgent="script"), team.connect(as_chat="lead")
    command = "sleep 300" if how == "stop" else "false"
    task = agent.call("_acpmux/bg/start", command=command, notify=True)
    agent.call(f"_acpmux/bg/{how}", id=task["id"])
    release()
    settle(team.restart())
    assert [entry["held"] for entry in team.info("lead")["queue"]] == ["next_turn"]
    for prompt in ("next", "last"):
        team.wire.prompt("lead", prompt)
    assert ["promptId bg-done-" in text for text in team.heard("lead")] == [False, True, False]
    assert not any("Background" in ping for ping in team.pings())


def test_only_the_person_moves_a_chat_and_never_into_its_own_tree(team):
    with pytest.raises(Refused, match="cannot be its parent"):
        team.call("_acpmux/set_parent", sessionId="lead", parent="worker")
    meta = {"acpmux": {"parent": "lead"}}
    with pytest.raises(Refused, match="person_required"):
        team.connect(as_chat="worker").call("session/new", cwd=str(team.work), _meta=meta)
    team.new("other", budget="1turns")
    team.wire.prompt("other", "spend it")
    team.call("_acpmux/set_parent", sessionId="lead", parent="other")
    team.wire.post("worker", "report", fromAgent="script")
    assert team.info("worker")["blockedBy"] == "budget"
    team.call("_acpmux/set_parent", sessionId="lead", parent=None)
    team.until("worker", "turn_result")


def test_a_parent_hears_when_the_person_purges_its_child(team):
    team.call("session/delete", sessionId="worker")
    eventually(lambda: "worker was closed by the person" in "".join(team.heard("lead")))
