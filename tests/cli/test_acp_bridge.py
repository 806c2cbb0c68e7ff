"""`acpmuxctl acp`."""

import os
import select
import signal
import threading

import pytest

from tests.support.hub import eventually


@pytest.fixture
def acp(hub, spawn):
    bridge = spawn(hub, "acp", env={"MINE": "the bridge's"})
    assert bridge.call("initialize", protocolVersion=1)["result"]["protocolVersion"] == 1
    return bridge


def new_chat(acp, **options):
    return acp.call("session/new", _meta={"acpmux": {"name": "a", **options}})["result"][
        "sessionId"
    ]


def test_a_chat_gets_the_bridges_folder_and_environment(hub, acp):
    acp.prompt(1, new_chat(acp, policy="approve-all"), 'demo:run echo "$MINE $PWD"')
    acp.answer(1)
    assert acp.said() == f"the bridge's {hub.work}\nexit 0"


@pytest.mark.parametrize("follow", [True, False])
def test_a_restart_in_mid_turn_is_invisible(hub, acp, follow):
    gate = hub.root / "gate"
    acp.prompt(1, new_chat(acp, follow=follow), f"demo:say one\ndemo:wait {gate}\ndemo:say two")
    acp.until('"one"')
    hub.kill()
    gate.touch()
    assert acp.answer(1)["result"]["stopReason"] == "end_turn"
    assert (acp.said(), acp.said("user_message_chunk")) == ("onetwo", "")
    assert len(acp.frames("_acpmux/prompt_accepted")) == 1
    assert len(hub.heard("a")) == 1


@pytest.mark.parametrize("follow_by", ["_acpmux/attach", "_acpmux/watch"])
def test_attach_and_watch_go_on_with_the_next_hub(hub, chat, acp, follow_by):
    acp.call("_acpmux/watch")
    first = acp.call(follow_by, sessionId=chat)["result"]["lastSeq"] + 1
    hub.wire.prompt(chat, "one")
    hub.stop()
    hub.start()
    hub.wire.prompt(chat, "two")
    hub.new("later", ready=False)
    last = hub.info(chat)["lastSeq"]
    acp.until('"later"').frame(lambda frame: frame.get("params", {}).get("seq") == last)
    seqs = [frame["params"]["seq"] for frame in acp.frames("_acpmux/event")]
    assert seqs == list(range(first, last + 1))


def test_a_permission_answered_while_the_hub_is_away_counts_and_is_asked_once(hub, acp):
    acp.prompt(1, new_chat(acp), "demo:ask execute make")
    asked = acp.frame(lambda frame: frame.get("method") == "session/request_permission")
    hub.stop()
    acp.write(id=asked["id"], result={"outcome": {"outcome": "selected", "optionId": "allow_once"}})
    hub.start()
    acp.answer(1)
    assert acp.said() == "allowed"
    assert len(acp.frames("session/request_permission")) == 1


def test_a_cancel_takes_back_the_clients_own_prompt_and_no_other(hub, chat, acp):
    hub.busy(chat)
    acp.prompt(1, chat, "mine")
    acp.until("prompt_accepted")
    hub.stop()
    acp.write(method="session/cancel", params={"sessionId": chat})
    hub.start()
    assert acp.answer(1)["result"]["stopReason"] == "cancelled"
    assert hub.info(chat)["status"] == "running"
    assert not hub.agent_log(chat, "cancel")


def test_an_origin_holds_across_restarts_and_cannot_be_changed(hub, chat, spawn):
    peer = spawn(hub, "acp", "--origin", "peer", "--peer-name", "far")
    assert "error" in peer.call("_acpmux/narrow", origin="web")
    hub.stop()
    hub.start()
    refused = peer.call("_acpmux/events", sessionId=chat)
    assert refused["error"]["data"]["reason"] == "caller.origin_refused"
    peer.prompt(1, chat, "hello")
    peer.answer(1)
    assert hub.until(chat, "user_message")["msg"]["fromAgent"] == "far"


def test_a_client_that_narrowed_itself_stays_narrow(hub, acp):
    acp.call("_acpmux/narrow", origin="web")
    hub.stop()
    hub.start()
    refused = acp.call("_acpmux/bg/start", command="true")
    assert refused["error"]["data"]["reason"] == "caller.origin_refused"


def test_a_bridge_that_cannot_narrow_forwards_nothing(hub, spawn):
    peer = spawn(hub, "acp", "--origin", "peer", "--peer-name", "not a name")
    assert "error" in peer.call("_acpmux/bg/start", command="true")
    assert peer.finish() == 1
    assert hub.call("_acpmux/bg/list")["tasks"] == []


def test_bad_lines_are_refused_and_the_bridge_lives_on(acp):
    lines = {
        b"{not json": "request.parse_error",
        b'{"id":1,"method":"\xff"}': "request.parse_error",
        b'{"id":1,"method":"x","params":{"n":NaN}}': "request.parse_error",
        b"[]": "request.invalid",
        b'{"id":[],"method":"x"}': "request.invalid",
        b"[" * 300 + b"]" * 300: "limit.nested_too_deep",
        b"[" * 100_000: "limit.nested_too_deep",
        b"x" * 33 * 2**20: "limit.line_too_long",
    }
    for line in lines:
        acp.process.stdin.write(line + b"\n")
    for method in ("initialize", "session/new", "session/prompt", "session/cancel"):
        assert "error" in acp.call(method, _meta=7, sessionId=[], cwd=[])
    reasons = [frame["error"]["data"]["reason"] for frame in acp.frames() if frame["id"] is None]
    assert reasons == list(lines.values())


def test_a_large_prompt_gets_through_a_long_replay(hub, chat, acp):
    hub.wire.post(chat, "demo:chunks 60000")
    hub.idle(chat)
    acp.write(id=1, method="session/load", params={"sessionId": chat, "cwd": str(hub.work)})
    acp.until("user_message_chunk")
    # While we do not read, the bridge does not, and the hub stops reading in its turn.
    eventually(lambda: hub.probe("server.is_any_client_congested"), "congestion")
    writer = threading.Thread(target=acp.prompt, args=(2, chat, "x" * 2**20), daemon=True)
    writer.start()
    acp.until("echo: xxx")
    writer.join()
    assert len(hub.heard(chat)[1]) == 2**20


def test_the_bridge_takes_no_more_than_a_stalled_hub_will_soon_need(hub, chat, acp):
    line = b'{"method":"x","params":{"padding":"%s"}}\n' % (b"x" * 4000)
    stdin = acp.process.stdin.fileno()
    hub.process.send_signal(signal.SIGSTOP)
    taken = 0
    while taken < 2**23 and select.select([], [stdin], [], 0.5)[1]:
        taken += os.write(stdin, line)
    hub.process.send_signal(signal.SIGCONT)
    assert taken < 2**22
    assert "result" in acp.call("_acpmux/status")


def test_a_last_notification_reaches_the_hub(hub, chat, acp):
    hub.busy(chat)
    acp.write(method="session/cancel", params={"sessionId": chat, "padding": "x" * 2**19})
    assert acp.finish() == 0
    hub.until(chat, "turn_result", status="cancelled")


def test_the_bridges_own_refusal_is_not_a_call_to_log_in(hub, spawn):
    bridge = spawn(hub, "-H", "far", "acp", env={"PATH": str(hub.work)})
    error = bridge.call("initialize", protocolVersion=1)["error"]
    assert (error["code"], error["data"]["reason"]) == (-32010, "host.no_ssh")


def test_requests_are_answered_after_stdin_has_ended(hub, chat, acp):
    acp.prompt(1, chat, "hi")
    assert acp.finish() == 0
    assert acp.said() == "echo: hi"


def test_the_bridge_ends_when_nobody_reads_it(hub, chat, acp):
    hub.busy(chat)
    acp.prompt(1, chat, "hi")
    acp.until("prompt_accepted").hang_up()
    eventually(lambda: acp.process.poll() == 0)


def test_a_digest_whose_answer_is_lost_is_not_made_again(hub, chat, acp):
    hub.arm("server.exit_before_answering", method="_acpmux/inbox_digest", status=9)
    lost = acp.call("_acpmux/inbox_digest", sessionId=chat)
    assert (hub.reap(), lost["error"]["data"]["reason"]) == (9, "bridge.outcome_unknown")


@pytest.mark.parametrize("follow", [True, False])
def test_a_prompt_is_answered_once_after_its_cut_turn_has_continued(hub, acp, follow):
    acp.prompt(1, new_chat(acp, follow=follow), "demo:say begun\ndemo:sleep 600")
    acp.until('"begun"')
    acp.call("_acpmux/pause", now=True)
    acp.until('"blockedBy":"paused"')
    hub.stop()
    hub.start()
    acp.call("_acpmux/status")
    assert acp.call("_acpmux/resume")["result"]["resumed"] == ["a"]
    assert acp.answer(1)["result"]["stopReason"] == "end_turn"
    assert (acp.said().count("begun"), acp.said().count("echo: ")) == (1, 1)


def test_a_cancel_ends_a_prompt_whose_turn_was_cut(hub, acp):
    chat = new_chat(acp)
    acp.prompt(1, chat, "demo:say begun\ndemo:sleep 600")
    acp.until('"begun"')
    hub.call("_acpmux/pause", now=True)
    acp.until('"blockedBy":"paused"')
    acp.write(method="session/cancel", params={"sessionId": chat})
    assert acp.answer(1)["result"]["stopReason"] == "cancelled"
    hub.call("_acpmux/resume")
    hub.idle("a")
    assert len(hub.heard("a")) == 1
