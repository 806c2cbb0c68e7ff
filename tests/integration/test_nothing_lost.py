"""Work is neither lost nor repeated in silence."""

import json
import os
import signal
import socket

import pytest

from tests.integration.test_children import child_of
from tests.support.chat_checks import asked, needs, put_to_sleep, reply_to, tasks_of
from tests.support.hub import eventually, wait_until_gone
from tests.support.wire import Refused


def test_a_process_that_the_agent_left_running_keeps_it_awake(either_hub):
    hub = either_hub
    hub.new("a", policy="approve-all")
    reply = reply_to(hub, "a", "demo:run nohup sleep 300 >/dev/null 2>&1 & echo $!")
    server = int(reply.split()[0])
    hub.fire("a", "idle")
    assert hub.info("a")["agent"] == "live"
    os.kill(server, signal.SIGKILL)
    eventually(lambda: not os.path.exists(f"/proc/{server}"), "the runner to reap it")
    put_to_sleep(hub, "a")


@pytest.mark.parametrize("opening", ["session/load", "session/resume"])
def test_an_editor_that_lets_a_chat_go_does_not_stop_it(hub, opening):
    hub.new("a")
    release = hub.busy("a")
    editor = hub.connect()
    editor.call(opening, sessionId="a")
    editor.call("session/close", sessionId="a")
    editor.incoming.clear()
    release()
    assert hub.idle("a")["lastTurn"]["status"] == "completed"
    assert reply_to(hub, "a", "more") == "echo: more"
    editor.call("initialize")
    assert editor.incoming == []


@pytest.mark.parametrize(("is_shared", "status"), [(False, "closed"), (True, "running")])
def test_an_editor_closes_its_own_chat_unless_others_have_work_there(hub, is_shared, status):
    editor = hub.connect()
    editor.call("session/new", cwd=str(hub.work), _meta={"acpmux": {"name": "a", "env": hub.env}})
    if is_shared:
        hub.busy("a")
    editor.call("session/close", sessionId="a")
    assert hub.info("a")["status"] == status


def test_a_resume_leaves_a_closed_chat_ready_but_a_reconnect_does_not(hub):
    hub.new("a")
    hub.cli("session", "stop", "a")
    hub.connect().call("session/resume", sessionId="a", _meta={"acpmux": {"afterSeq": 0}})
    assert hub.info("a")["status"] == "closed"
    hub.connect().call("session/resume", sessionId="a")
    assert reply_to(hub, "a", "hi") == "echo: hi"


def test_a_parents_cancel_ends_its_own_message_and_holds_nobody_elses(hub):
    hub.new("lead", policy="approve-all")
    child_of(hub, "lead", "kid")
    lead = hub.connect(as_chat="lead")
    job = lead.begin_prompt("kid", "demo:wait /nonexistent")
    eventually(lambda: hub.heard("kid"), "the turn")
    hub.wire.post("kid", "a report", fromAgent="w")
    hub.call("_acpmux/bg/wait", id=hub.start_task("true", "kid")["id"])
    lead.call("session/cancel", sessionId="kid")
    assert hub.idle("kid")["queued"] == 0
    assert lead.result(job)["stopReason"] == "cancelled"
    _, rest = hub.heard("kid")
    assert ("a report" in rest, "bg-done-" in rest, needs(hub)) == (True, True, [])


def test_a_steer_of_the_persons_does_not_run_again_after_the_agents_death(hub):
    hub.new("a")
    hub.busy("a")
    wire = hub.connect()
    steer = wire.begin_prompt("a", "demo:say acted", steer=True)
    hub.until("a", "agent_message_chunk")
    pid = hub.agent_log("a")[0]["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_until_gone(pid)
    with pytest.raises(Refused, match=r"agent\.died"):
        wire.result(steer)
    reply_to(hub, "a", "next")
    assert hub.heard("a").count("demo:say acted") == 1


def test_a_purge_takes_no_prefix_of_an_id(hub):
    chat_id = hub.new("a")
    refused = hub.cli("session", "stop", chat_id[:4], "--purge", check=False)
    assert (refused.returncode, "acpmuxctl session stop a --purge" in refused.stderr) == (4, True)
    assert hub.wire.refusal("session/delete", sessionId=chat_id[:8]).reason == "session.not_found"
    hub.cli("session", "stop", chat_id[:4])
    hub.cli("session", "stop", chat_id, "--purge")


def test_a_key_that_comes_with_another_request_is_refused(hub):
    task = hub.start_task("true", idempotencyKey="t")
    chat = hub.new("a", idempotencyKey="c")
    hub.restart()
    assert hub.start_task("true", idempotencyKey="t", env={"A": "b"})["id"] == task["id"]
    assert hub.new("a", idempotencyKey="c") == chat
    for other in ({"command": "false"}, {"command": "true", "cwd": "/"}):
        with pytest.raises(Refused, match="key_conflict"):
            hub.start_task(**other, idempotencyKey="t")
    with pytest.raises(Refused, match="key_conflict"):
        hub.new("b", idempotencyKey="c")
    assert (len(tasks_of(hub)), hub.call("_acpmux/status")["sessions"]) == (1, 1)


@pytest.mark.parametrize("option", ["never offered", 7])
def test_an_editors_answer_with_an_unknown_option_denies(hub, option):
    hub.new("a")
    editor = hub.connect()
    editor.begin_prompt("a", "demo:run true")
    request_id = f"permission-{asked(hub, 'a')['requestId']}"
    editor.write(id=request_id, result={"outcome": {"outcome": "selected", "optionId": option}})
    editor.call("initialize")
    assert hub.info("a")["pendingPermissions"] == []
    assert hub.idle("a")["preview"] == "denied"


@pytest.mark.parametrize("order", [1, -1])
def test_a_request_that_is_cancelled_in_the_same_write_is_answered(hub, order):
    hub.new("a")
    hub.busy("a")
    wire = hub.connect()
    frames = [
        {"id": 7, "method": "_acpmux/wait", "params": {"sessionId": "a"}},
        {"method": "$/cancel_request", "params": {"requestId": 7}},
    ]
    wire.socket.sendall("".join(json.dumps(frame) + "\n" for frame in frames[::order]).encode())
    with pytest.raises(Refused, match=r"request\.cancelled"):
        wire.result(7)


def test_a_queue_full_of_messages_still_takes_the_persons_prompt(make_hub):
    hub = make_hub().start("limits.make_small", waiting_prompts=2)
    hub.new("a")
    hub.busy("a")
    for sender in ({"fromAgent": "w"}, {}):
        for _ in range(2):
            hub.wire.post("a", "hello", **sender)
        with pytest.raises(Refused, match="queue_full"):
            hub.wire.post("a", "one too many", **sender)


def test_a_chat_whose_step_breaks_fails_alone(hub):
    for name in "abc":
        hub.new(name)
    hub.faults_expected = True
    hub.arm("chats.break_steps", chat="b")
    wire, prompt = hub.connect(), [{"type": "text", "text": "hello"}]
    frames = (
        {"id": name, "method": "session/prompt", "params": {"sessionId": name, "prompt": prompt}}
        for name in "abc"
    )
    wire.socket.sendall("".join(json.dumps(frame) + "\n" for frame in frames).encode())
    assert [wire.result(name)["stopReason"] for name in "ac"] == ["end_turn"] * 2
    with pytest.raises(Refused, match="internal_error"):
        wire.result("b")
    assert [hub.heard(name) for name in "abc"] == [["hello"], [], ["hello"]]
    assert hub.records("b", "queued") == []


def test_agents_and_tasks_get_the_callers_umask(either_hub):
    hub = either_hub
    hub.cli("new", "-n", "a", "--policy", "approve-all", umask=0o077)
    task = hub.cli("bg", "start", "--wait", "--", "umask", umask=0o027).stdout.strip()
    assert hub.cli("bg", "output", task).stdout == "0027\n"
    hub.until("a", "agent_state", state="ready")
    put_to_sleep(hub.restart(), "a")
    child_of(hub, "a", "kid")
    assert [reply_to(hub, name, "demo:run umask") for name in ("a", "kid")] == ["0077\nexit 0"] * 2


def test_a_cancelled_request_is_answered_on_a_half_closed_connection(hub):
    hub.new("a")
    hub.busy("a")
    wire = hub.connect()
    waiting = wire.request("_acpmux/wait", sessionId="a")
    wire.call("_acpmux/status")
    cancel = {"jsonrpc": "2.0", "method": "$/cancel_request", "params": {"requestId": waiting}}
    wire.socket.sendall(json.dumps(cancel).encode())
    wire.socket.shutdown(socket.SHUT_WR)
    with pytest.raises(Refused, match="the wait was cancelled"):
        wire.result(waiting)
