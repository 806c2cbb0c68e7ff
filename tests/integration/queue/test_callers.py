"""Who the hub takes a caller for, and what an agent may do to a queue."""

import json
import shlex
import signal
import subprocess
import sys

import pytest

from tests.support.hub import eventually
from tests.support.inbox import Inbox
from tests.support.wire import Refused, text_prompt

DRAIN_AND_REPORT = """
import json, os, socket, sys
path, chat, report = sys.argv[1:]
hub = socket.socket(socket.AF_UNIX)
hub.connect(path)
params = {"sessionId": chat}
request = {"jsonrpc": "2.0", "id": 1, "method": "_acpmux/inbox_digest", "params": params}
hub.sendall(json.dumps(request).encode() + b"\\n")
answer = json.loads(hub.makefile().readline())
with open(report + ".part", "w") as file:
    json.dump({"env": list(os.environ), **answer}, file)
os.rename(report + ".part", report)
"""


def greet(wire, chat_id, token):
    claim = {"sessionId": chat_id, "token": token}
    greeted = wire.call("initialize", _meta={"acpmux": {"callerSession": claim}})
    return greeted["_meta"]["acpmux"]["caller"]


def drain_refusal(wire):
    refusals = {
        wire.refusal("_acpmux/inbox_digest", sessionId="a", dryRun=dry).reason
        for dry in (True, False)
    }
    (reason,) = refusals
    return reason


@pytest.fixture
def backlog(chat):
    chat.busy()
    chat.tell("m")
    return chat


def test_a_chats_own_agent_may_drain_it_and_another_may_not_even_its_parent(hub):
    hub.new("parent", policy="approve-all")
    hub.new("other", ready=False)
    parent = hub.connect(as_chat="parent")
    parent.call("session/new", cwd=str(hub.work), _meta={"acpmux": {"name": "a"}})
    hub.busy("a")
    hub.wire.post("a", "report", fromAgent="w")
    assert drain_refusal(parent) == "inbox_digest.other_agent"
    assert drain_refusal(hub.connect(as_chat="other")) == "inbox_digest.other_agent"
    assert hub.connect(as_chat="a").call("_acpmux/inbox_digest", sessionId="a")["digested"] == 1


def test_a_token_that_is_not_this_chats_proves_nothing_and_is_never_the_person(hub, backlog):
    hub.new("other", ready=False)
    for chat_id, token in [
        (backlog.id, "0" * 48),
        (backlog.id, ""),
        (backlog.id, hub.token("other")),
        ("a-chat-of-another-hub", hub.token("a")),
    ]:
        wire = hub.connect()
        assert greet(wire, chat_id, token)["kind"] == "unproven"
        wire.call("initialize")
        assert drain_refusal(wire) == "inbox_digest.caller_not_proven"
    assert backlog.queue() == ["m"]


def test_a_token_stays_good_across_a_restart_and_an_agent_stays_who_it_is(hub, chat):
    other_id, token = hub.new("other", ready=False), hub.token("a")
    wire = hub.restart().connect()
    assert greet(wire, chat.id, token)["sessionId"] == chat.id
    assert greet(wire, other_id, hub.token("other"))["sessionId"] == chat.id


@pytest.mark.parametrize("origin", ["peer", "web", "localApp"])
def test_no_other_origin_may_drain_or_shed_its_origin(hub, backlog, origin):
    wire = hub.connect(origin=origin)
    assert drain_refusal(wire) == "inbox_digest.origin_refused"
    for wanted in ("local", "localApp"):
        wire.refusal("_acpmux/narrow", origin=wanted)
    assert greet(wire, backlog.id, hub.token("a"))["origin"] == origin
    assert drain_refusal(wire) == "inbox_digest.origin_refused"
    assert backlog.queue() == ["m"]


@pytest.mark.parametrize("under", ["task", "agent"])
def test_the_kernel_names_a_caller_whose_environment_is_cleared(either_hub, under):
    hub = either_hub
    chat = Inbox(hub, policy="approve-all")
    hub.new("other", policy="approve-all")
    script = hub.root / "drain.py"
    script.write_text(DRAIN_AND_REPORT)
    chat.busy()
    chat.tell("m")

    def drain_from(caller):
        report = hub.root / f"report-{caller}"
        words = ["env", "-i", "setsid", "--fork", sys.executable, "-I", "-S", script]
        line = shlex.join(map(str, [*words, hub.socket, "a", report]))
        if under == "task":
            hub.start_task(line, caller, notify=False)
        else:
            hub.wire.post(caller, f"demo:run {line}", steer=True)
        eventually(report.exists, "the caller's report")
        answer = json.loads(report.read_text())
        assert not [name for name in answer["env"] if name.startswith("ACPMUX")]
        return answer

    assert drain_from("other")["error"]["data"]["reason"] == "inbox_digest.other_agent"
    assert chat.queue() == ["m"]
    assert drain_from("a")["result"]["digested"] == 1


def test_a_caller_that_is_gone_before_the_hub_can_look_is_not_the_person(hub, backlog):
    without_waiting = DRAIN_AND_REPORT.partition("answer =")[0]
    hub.process.send_signal(signal.SIGSTOP)
    try:
        subprocess.run([sys.executable, "-c", without_waiting, hub.socket, "a", ""], check=True)
    finally:
        hub.process.send_signal(signal.SIGCONT)
    assert backlog.drain(hub.connect())["digested"] == 1


def test_the_client_names_its_chat_from_the_variables_that_tasks_get(hub, backlog):
    worker_id = hub.new("worker", ready=False)
    task = hub.start_task("env | grep ^ACPMUX_S", "worker", notify=False)
    hub.call("_acpmux/bg/wait", id=task["id"])
    lines = hub.call("_acpmux/bg/output", id=task["id"])["text"].splitlines()
    env = dict(line.split("=", 1) for line in lines)
    assert env == {
        "ACPMUX_SOCKET": str(hub.socket),
        "ACPMUX_SESSION_ID": worker_id,
        "ACPMUX_SESSION_NAME": "worker",
        "ACPMUX_SESSION_TOKEN": hub.token("worker"),
    }
    hub.cli("send", "a", "hello", "--no-wait", "--prompt-id", "sent", env=env)
    assert backlog.message("sent")["fromAgent"] == "worker"


def test_a_peer_sends_only_agent_messages_under_the_bridges_name(hub, chat):
    peer = hub.connect(origin="peer")
    for prompt_id, claimed in (("m1", None), ("m2", "boss")):
        chat.ask(prompt_id, "/clear", wire=peer, sender=claimed).answer()
    assert chat.heard() == [
        f"[message from faraway: result, promptId {id}]\n/clear" for id in ("m1", "m2")
    ]
    assert peer.reply() == ""
    (listed,) = peer.call("_acpmux/sessions")["sessions"]
    assert (listed["preview"], listed["lastMessage"]) == ("", None)


def test_an_origin_gives_an_agent_no_other_senders_address(hub, backlog):
    hub.new("worker", ready=False)
    backlog.tell("theirs", sender="faraway", supersede="status")
    backlog.tell("mine", wire=hub.connect(as_chat="worker", origin="peer"), supersede="status")
    assert backlog.queue() == ["m", "theirs", "mine"]


def test_an_agent_manages_its_inbox_but_never_the_persons_prompts(hub, backlog):
    own, words = hub.connect(as_chat="a"), text_prompt("rewritten")
    backlog.tell("p", sender=None, supersede="key")
    digest = backlog.drain(own)["promptId"]
    backlog.tell("m2", wire=own, sender=None, supersede="key")
    for attempt in (
        lambda: backlog.call("_acpmux/queue_remove", own, promptId="p"),
        lambda: backlog.edit("update", "p", own, prompt=words),
        lambda: backlog.edit("move", "p", own, position=2),
        lambda: backlog.edit("send_now", "p", own),
        lambda: backlog.edit("update", digest, own, prompt=words),
    ):
        with pytest.raises(Refused, match=r"permission\.person_required"):
            attempt()
    backlog.edit("move", "m2", own, position=1)
    backlog.edit("update", "m2", own, prompt=words)
    assert backlog.queue() == ["p", "m2", digest]


def test_an_agent_cannot_put_words_in_another_senders_mouth(hub, backlog):
    hub.new("worker", ready=False)
    backlog.tell("theirs", wire=hub.connect(as_chat="worker"))
    with pytest.raises(Refused, match=r"permission\.person_required"):
        backlog.edit("update", "theirs", hub.connect(as_chat="a"), prompt=text_prompt("mine"))


def test_a_parents_slash_command_runs_only_if_its_policy_approves_all(hub):
    hub.new("parent", policy="approve-all")
    parent = hub.connect(as_chat="parent")
    parent.call("session/new", cwd=str(hub.work), _meta={"acpmux": {"name": "child"}})
    parent.prompt("child", "/compact")
    hub.call("_acpmux/set_policy", sessionId="parent", policy="approve-edits")
    parent.prompt("child", "/logout", promptId="m")
    assert hub.heard("child") == ["/compact", "[message from parent: result, promptId m]\n/logout"]


def test_an_agent_cannot_free_what_the_persons_cancel_holds(hub, backlog):
    backlog.cancel()
    backlog.idle()
    own = hub.connect(as_chat="a")
    backlog.edit("resume", wire=own)
    for op in ("resume", "send_now"):
        with pytest.raises(Refused, match=r"permission\.person_required"):
            backlog.edit(op, "m", own)
    assert backlog.holds() == [("m", "cancelled")]


def test_a_parent_cancels_in_its_child_neither_the_persons_prompt_nor_anothers_message(hub):
    hub.new("parent", policy="approve-all")
    parent = hub.connect(as_chat="parent")
    parent.call("session/new", cwd=str(hub.work), _meta={"acpmux": {"name": "child"}})
    hub.busy("child")
    hub.wire.post("child", "report", fromAgent="w", promptId="theirs")
    parent.post("child", "order", promptId="mine")

    def naming(prompt_id):
        return {"sessionId": "child", "_meta": {"acpmux": {"promptId": prompt_id}}}

    assert parent.refusal("session/cancel", **naming(None)).reason == "permission.person_required"
    assert parent.refusal("session/cancel", **naming("theirs")).reason == "caller.not_allowed"
    parent.call("session/cancel", **naming("mine"))
    assert hub.queue("child") == ["theirs"]


def test_a_child_inherits_and_no_agent_can_widen_a_policy(hub):
    hub.new("parent", policy="approve-all", env=hub.env | {"INHERITED": "yes"})
    parent = hub.connect(as_chat="parent")

    def new(servers=(), **options):
        meta = {"acpmux": {"name": "child", **options}}
        return parent.call("session/new", cwd=str(hub.work), mcpServers=servers, _meta=meta)

    server = {"name": "mine", "command": "/bin/true", "args": [], "env": []}
    for wish in ({"env": {}}, {"servers": [server]}):
        with pytest.raises(Refused, match=r"caller\.not_allowed"):
            new(**wish)
    new()
    assert hub.info("child")["policy"] == "approve-all"
    task = hub.start_task('test "$INHERITED" = yes', "child", notify=False)
    assert hub.call("_acpmux/bg/wait", id=task["id"])["exitCode"] == 0

    parent.call("_acpmux/set_policy", sessionId="parent", policy="ask")
    for widen in (
        lambda: new(name="wider", policy="approve-reads"),
        lambda: parent.call("_acpmux/set_policy", sessionId="child", policy="approve-reads"),
        lambda: parent.call("session/set_mode", sessionId="parent", modeId="approve-edits"),
        lambda: parent.call("session/set_mode", sessionId="child", modeId="auto"),
    ):
        with pytest.raises(Refused, match=r"permission\.person_required"):
            widen()


def test_a_message_runs_under_its_receivers_policy(hub):
    chat = Inbox(hub, policy="deny-all")
    hub.new("bold", ready=False, policy="approve-all")
    waiter = chat.ask("m", "demo:ask execute rm", wire=hub.connect(as_chat="bold"))
    waiter.answer()
    assert waiter.wire.reply() == "denied"
