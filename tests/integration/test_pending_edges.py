"""A failure stays in sight, and a prompt's fate is what its sender was told."""

import signal

import psutil
import pytest

from tests.support.chat_checks import mcp, needs, put_to_sleep, reply_to
from tests.support.hub import eventually
from tests.support.wire import Refused


@pytest.fixture
def hub(make_hub):
    hub = make_hub()
    hub.held_timers = ("retry", "restart")
    hub.start().new("a", harness="faulty")
    return hub


def problems(hub):
    return hub.info("a")["problem"], hub.call("_acpmux/last", sessionId="a")["problem"]


def test_a_crash_does_not_turn_an_awaited_prompt_into_one_that_is_retried(hub):
    gate = hub.root / "gate"
    hub.connect().begin_prompt("a", f"demo:wait {gate}\ndemo:fail login expired")
    eventually(lambda: hub.heard("a"), "the turn")
    hub.kill(signal.SIGKILL)
    gate.touch()
    hub.start().until("a", "turn_result", status="failed")
    assert hub.queue("a") == []


def test_a_wait_hides_no_failure_that_it_does_not_return(hub):
    hub.new("b")
    finish = hub.busy("b")
    waiter = hub.connect()
    waiting = waiter.request("_acpmux/wait", sessionIds=["a", "b"], all=True)
    waiter.call("_acpmux/status")
    hub.wire.post("a", "demo:fail boom")
    hub.idle("a")
    assert (needs(hub), hub.pings()) == ([("a", "failed")], ["failed|a|boom"])
    finish()
    assert waiter.result(waiting)["sessions"][0]["problem"] == "boom"
    assert needs(hub) == []


def test_a_quiet_turn_hides_no_failure(hub):
    hub.wire.post("a", "demo:fail boom")
    hub.idle("a")
    hub.start_task("true", "a")
    hub.until("a", "turn_result", quiet=True)
    assert needs(hub) == [("a", "failed")]
    assert problems(hub) == ("boom", "boom")


def test_a_failure_is_no_problem_after_a_later_turn_even_a_cancelled_one(hub):
    hub.wire.post("a", "demo:fail boom")
    hub.busy("a")
    hub.call("session/cancel", sessionId="a")
    hub.idle("a")
    assert problems(hub) == (None, None)


def test_a_failed_start_is_a_problem_for_last_and_its_tool(hub):
    reply_to(hub, "a", "hello")
    put_to_sleep(hub, "a")
    hub.fault("exit-at-start")
    hub.wire.post("a", "again")
    hub.until("a", "agent_state", state="start_failed")
    assert all("exited with code 3" in problem for problem in problems(hub))
    hub.new("b")
    assert "a has failed: the agent exited with code 3" in reply_to(hub, "b", mcp("last", name="a"))


def test_a_withdrawn_prompt_can_be_sent_again_under_its_id(hub):
    put_to_sleep(hub, "a")
    hub.fault("exit-at-start")
    with pytest.raises(Refused, match="withdrawn"):
        hub.wire.prompt("a", "deploy", promptId="job")
    hub.fault("exit-at-start", on=False)
    for _ in range(2):
        assert hub.wire.prompt("a", "deploy", promptId="job")["stopReason"] == "end_turn"
    assert hub.heard("a") == ["deploy"]


def test_a_message_for_an_agent_that_cannot_start_is_pending_or_fails_at_once(hub):
    put_to_sleep(hub, "a")
    hub.fault("exit-at-start")
    hub.wire.post("a", "kept", fromAgent="ci", promptId="kept")
    hub.until("a", "agent_state", state="start_failed")
    assert (needs(hub), len(hub.pings())) == ([("a", "held")], 1)
    with pytest.raises(Refused, match="withdrawn"):
        hub.wire.prompt("a", "awaited", fromAgent="ci")
    assert (hub.queue("a"), len(hub.pings())) == (["kept"], 1)


def test_new_trust_waits_for_a_process_that_the_agent_left_running(hub):
    reply_to(hub, "a", "demo:run nohup sleep 300 >/dev/null 2>&1 & echo $! >pid", "allow")
    server = psutil.Process(int((hub.work / "pid").read_text()))
    assert hub.call("_acpmux/set_trust", sessionId="a", trusted=True)["agent"] == "live"
    assert "once the agent's own work" in hub.records("a", "remark")[-1]["msg"]["text"]
    hub.call("session/set_config_option", sessionId="a", configId="model", value="large")
    with pytest.raises(Refused, match="needs a new agent"):
        hub.call("session/set_config_option", sessionId="a", configId="model", value="")
    assert server.is_running()


@pytest.mark.parametrize("use", ["ensure", "prompt"])
def test_an_abandoned_run_that_is_used_again_keeps_its_name(hub, use):
    options = {"name": "r", "env": hub.env, "follow": False}
    meta = {"acpmux": options, "acpmux/run": True}
    hub.call("session/new", cwd=str(hub.work), _meta=meta)
    reply_to(hub, "r", "first")
    hub.new("r", ensure=True) if use == "ensure" else reply_to(hub, "r", "second")
    with pytest.raises(Refused, match="name_taken"):
        hub.new("r")
