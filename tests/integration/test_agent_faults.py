"""Agents that die, hang, want a login or talk nonsense."""

import pytest

from tests.support.chat_checks import asked, needs, reply_to
from tests.support.hub import eventually, wait_until_gone
from tests.support.wire import Refused


def failure_of(hub, text):
    with pytest.raises(Refused) as refused:
        hub.connect().prompt("a", text)
    return refused.value


def test_a_death_is_seen_while_a_child_still_holds_stdout(either_hub):
    hub = either_hub
    hub.new("a", harness="faulty")
    failure = failure_of(hub, "demo:orphan\ndemo:say last words\ndemo:exit 3")
    assert (failure.reason, failure.message) == ("agent.died", "the agent exited with code 3")
    assert hub.info("a")["lastMessage"]["text"] == "last words"
    wait_until_gone(int(hub.agent_log("a", "orphan")[0]["text"]))
    assert reply_to(hub, "a", "again") == "echo: again"
    assert len(hub.heard("a")) == 2


def test_a_request_goes_with_its_agent(hub):
    hub.new("a")
    hub.wire.post("a", "demo:run true")
    asked(hub, "a")
    hub.cli("bg", "start", "--wait", "--", f"kill -9 {hub.agent_log('a')[0]['pid']}")
    assert "signal 9" in hub.until("a", "turn_result")["msg"]["error"]["message"]
    assert needs(hub) == [("a", "failed")]


def test_a_hang_at_start_delays_no_other_chat_and_keeps_the_prompt(hub):
    hub.fault("hang-at-start")
    hub.new("a", ready=False, harness="faulty")
    wire = hub.connect()
    hub.wire.post("a", "one")
    turn = wire.begin_prompt("a", "awaited")
    hub.new("b")
    assert reply_to(hub, "b", "two") == "echo: two"
    (start,) = eventually(lambda: hub.agent_log("a", "start"))
    hub.fire("a", "startup")
    with pytest.raises(Refused, match="not ready after"):
        wire.result(turn)
    wait_until_gone(start["pid"])
    hub.fault("hang-at-start", on=False)
    hub.fire("a", "restart")
    hub.until("a", "turn_result", status="completed")
    assert hub.heard("a") == ["one"]


def test_a_login_demand_calls_once_backs_off_and_keeps_the_queue(make_hub):
    hub = make_hub()
    hub.held_timers = ("unblock",)
    hub.start()
    hub.fault("login")
    hub.new("a", ready=False, harness="faulty")
    hub.until("a", "agent_state", state="start_failed")
    for number in range(3):
        hub.wire.post("a", f"report {number}", fromAgent="w", promptId=str(number))
    delays = []
    for failures in (2, 3):
        delays.append(hub.fire("a", "unblock"))
        hub.until("a", "agent_state", failures, state="start_failed")
    assert (delays[0] <= 10_000, delays[1], len(hub.agent_log("a", "start"))) == (True, 60_000, 3)
    assert needs(hub) == [("a", "login")]
    assert hub.pings() == ["login|a|faulty: Authentication required"]
    assert hub.queue("a") == ["0", "1", "2"]
    hub.fault("login", on=False)
    hub.call("_acpmux/start", sessionId="a")
    hub.until("a", "turn_result", status="completed")
    assert (needs(hub), hub.queue("a"), len(hub.heard("a"))) == ([], [], 1)


def test_a_login_that_runs_out_is_picked_up_by_a_new_process(hub):
    hub.new("a")
    assert failure_of(hub, "demo:fail login expired").reason == "agent.login_required"
    assert needs(hub) == [("a", "login")]
    reply_to(hub, "a", "again")
    assert (needs(hub), len(hub.agent_log("a", "start"))) == ([], 2)


def test_an_agent_that_keeps_failing_calls_once(hub):
    hub.new("a")
    for _ in range(4):
        failure_of(hub, "demo:fail broken")
    assert (needs(hub), hub.pings()) == ([("a", "failing")], ["failing|a|broken"])


def test_an_exit_at_start_is_reported_with_its_last_words(hub):
    hub.fault("exit-at-start")
    hub.new("a", ready=False, harness="faulty")
    failure = failure_of(hub, "one")
    assert failure.reason == "agent.start_failed"
    assert "code 3: faulty agent: cannot start" in failure.message


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "opencode"])
def test_a_missing_program_is_named_with_the_path_and_the_remedy(hub, harness):
    meta = {"acpmux": {"harness": harness, "env": {"PATH": "/nowhere"}}}
    refused = hub.wire.refusal("session/new", cwd=str(hub.work), _meta=meta)
    assert harness in refused.message
    assert "PATH /nowhere" in refused.message
    assert "npm install -g" in refused.hint


def test_a_malformed_mcp_server_is_refused_before_any_agent_starts(hub):
    for server in [{}, {"name": "s", "url": "u"}, {"name": "s", "command": "c", "env": {"A": "b"}}]:
        refused = hub.wire.refusal("session/new", cwd=str(hub.work), mcpServers=[server])
        assert refused.reason == "request.invalid_params"
    assert hub.call("_acpmux/sessions")["sessions"] == []


def test_an_unknown_request_gets_method_not_found(hub):
    hub.new("a", harness="faulty")
    assert reply_to(hub, "a", "demo:request fs/read_text_file") == "-32601"
