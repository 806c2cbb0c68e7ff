"""`acpmuxctl mcp`."""

import pytest


@pytest.fixture
def mcp(hub, spawn):
    """The server of a chat whose policy asks, so that `bg_start` stays open."""
    inside = {"ACPMUX_SESSION_ID": hub.new("a"), "ACPMUX_SESSION_TOKEN": hub.token("a")}
    return spawn(hub, "mcp", env=inside)


def begin_task(hub, mcp):
    call = {"name": "bg_start", "arguments": {"command": "echo ran >> runs"}}
    mcp.write(id=1, method="tools/call", params=call)
    hub.until("a", "permission_request")


def test_it_serves_tools_and_refuses_other_methods(mcp):
    greeting = mcp.call("initialize", protocolVersion="2025-06-18", capabilities={})
    assert greeting["result"]["serverInfo"]["name"] == "acpmux"
    mcp.write(method="notifications/initialized")
    assert "bg_start" in [tool["name"] for tool in mcp.call("tools/list")["result"]["tools"]]
    assert mcp.call("resources/list")["error"]["code"] == -32601
    assert (mcp.finish(), len(mcp.frames())) == (0, 3)


def test_an_open_call_holds_up_no_other_and_runs_once_across_a_restart(hub, mcp):
    begin_task(hub, mcp)
    assert "result" in mcp.call("tools/call", name="ls", arguments={})
    hub.kill()
    assert mcp.call("ping")["result"] == {}
    hub.start()
    hub.cli("session", "allow", "a")
    assert not mcp.answer(1)["result"].get("isError")
    [task] = hub.call("_acpmux/bg/list")["tasks"]
    hub.call("_acpmux/bg/wait", id=task["id"])
    assert (hub.work / "runs").read_text() == "ran\n"


def test_a_cancelled_call_is_withdrawn_and_not_answered(hub, mcp):
    begin_task(hub, mcp)
    mcp.write(method="notifications/cancelled", params={"requestId": 1})
    hub.until("a", "permission_decision", outcome="cancelled")
    assert (mcp.finish(), mcp.frames()) == (0, [])
