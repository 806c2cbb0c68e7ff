"""Every method, called by every kind of caller."""

import pytest

from acpmuxd.protocol.methods import METHODS
from tests.support.wire import Refused, text_prompt

CALLERS = ("person", "own", "parent", "stranger", "web", "localApp", "peer", "forger")
"""`own`, `parent` and `stranger` are agents, named for what they are to the chat in question."""

ANYONE = set(CALLERS)
PROVEN = ANYONE - {"forger"}
READERS = PROVEN - {"peer"}
LOCAL = {"person", "own", "parent", "stranger"}
PERSON = {"person"}
OWN = {"person", "own"}
PARENT = {"person", "parent"}

REFUSED_RIGHTS = {
    "caller.not_allowed",
    "caller.not_proven",
    "caller.origin_refused",
    "inbox_digest.caller_not_proven",
    "inbox_digest.origin_refused",
    "inbox_digest.other_agent",
    "permission.person_required",
}


def table(folder, task_id):
    """Who may call each method, and with what. Those that end something come last."""
    chat, task = {"sessionId": "a"}, {"id": task_id}
    prompt = chat | {"promptId": "m"}
    return {
        "initialize": (ANYONE, {}),
        "$/cancel_request": (ANYONE, {"requestId": 0}),
        "session/list": (PROVEN, {}),
        "_acpmux/sessions": (PROVEN, {}),
        "session/load": (READERS, chat),
        "session/resume": (READERS, chat),
        "_acpmux/status": (READERS, {}),
        "_acpmux/schema": (READERS, {}),
        "_acpmux/info": (READERS, chat),
        "_acpmux/last": (READERS, chat),
        "_acpmux/message": (READERS, prompt),
        "_acpmux/pending": (READERS, {}),
        "_acpmux/events": (READERS, chat),
        "_acpmux/transcript": (READERS, chat),
        "_acpmux/backup": (PERSON, {"path": f"{folder}/backup"}),
        "_acpmux/attach": (READERS, chat),
        "_acpmux/detach": (READERS, chat),
        "_acpmux/view": (READERS, chat),
        "_acpmux/watch": (READERS, {}),
        "_acpmux/wait": (READERS, chat),
        "_acpmux/mcp": (READERS, {"method": "tools/list"}),
        "_acpmux/bg/list": (READERS, chat),
        "_acpmux/bg/output": (READERS, task),
        "_acpmux/bg/wait": (READERS, task),
        "session/prompt": (PROVEN, chat | {"prompt": text_prompt("hello")}),
        "session/cancel": (PARENT | {"web", "localApp"}, chat),
        "session/new": (LOCAL, {"cwd": folder}),
        "_acpmux/gate": (LOCAL, {"toolCallId": "call", "command": "true", "cwd": folder}),
        "_acpmux/bg/start": (OWN, chat | {"command": "true"}),
        "_acpmux/bg/stop": (OWN, task),
        "_acpmux/inbox_digest": (OWN, chat),
        "_acpmux/queue_edit": (OWN, chat | {"op": "resume"}),
        "_acpmux/queue_remove": (OWN, prompt),
        "_acpmux/set_policy": (OWN | PARENT, chat | {"policy": "approve-edits"}),
        "session/set_mode": (OWN | PARENT, chat | {"modeId": "approve-reads"}),
        "session/set_config_option": (OWN | PARENT, chat | {"configId": "policy", "value": "ask"}),
        "_acpmux/permission_respond": (PERSON, chat | {"decision": "allow"}),
        "_acpmux/set_trust": (PERSON, chat | {"trusted": False}),
        "_acpmux/set_turn_cap": (PERSON, chat | {"turnCapMs": 1000}),
        "_acpmux/set_budget": (PERSON, chat | {"budget": "1000turns"}),
        "_acpmux/pause": (PERSON, {}),
        "_acpmux/resume": (PERSON, {}),
        "_acpmux/usage": (READERS, {}),
        "_acpmux/set_brief": (PERSON, chat | {"brief": None}),
        "_acpmux/set_parent": (PERSON, chat | {"parent": "parent"}),
        "_acpmux/rename": (PERSON, chat | {"name": "a"}),
        "_acpmux/reload": (PERSON, {}),
        "_acpmux/start": (PARENT, chat),
        "session/close": (PARENT, chat),
        "_acpmux/kill": (PARENT, chat),
        "session/delete": (PARENT, chat),
        "_acpmux/shutdown": (PERSON, {}),
    }


def connect(hub, caller):
    if caller in ("web", "localApp", "peer"):
        return hub.connect(origin=caller)
    if caller in ("own", "parent", "stranger"):
        return hub.connect(as_chat="a" if caller == "own" else caller)
    wire = hub.connect()
    if caller == "forger":
        claim = {"sessionId": hub.info("a")["sessionId"], "token": "0" * 48}
        wire.call("initialize", _meta={"acpmux": {"callerSession": claim}})
    return wire


def is_allowed(wire, method, params):
    try:
        wire.call(method, **params)
    except Refused as refused:
        if refused.reason in REFUSED_RIGHTS:
            return False
        # These two are past the check of rights: there is only nothing to act on.
        if refused.reason not in ("prompt.not_waiting", "permission.not_pending"):
            raise
    return True


def test_the_table_has_every_method():
    # Anyone may take rights away from their own connection.
    assert table("/", "").keys() | {"_acpmux/narrow"} == METHODS.keys()


@pytest.mark.parametrize("caller", CALLERS)
def test_each_method_is_allowed_or_refused_as_the_table_says(hub, caller):
    for name in ("parent", "stranger"):
        hub.new(name, ready=False, policy="approve-all")
    meta = {"acpmux": {"name": "a"}}
    hub.connect(as_chat="parent").call("session/new", cwd=str(hub.work), _meta=meta)
    hub.wire.prompt("a", "report", fromAgent="w", promptId="m")
    methods = table(str(hub.work), hub.start_task("true", "a", notify=False)["id"])
    wire = connect(hub, caller)
    allowed = {name: is_allowed(wire, name, params) for name, (_, params) in methods.items()}
    if allowed["_acpmux/shutdown"]:
        assert hub.reap() == 0
    assert allowed == {name: caller in who for name, (who, _) in methods.items()}


@pytest.mark.parametrize("caller", ["web", "localApp"])
def test_a_tool_or_a_load_is_no_way_round_an_origin(hub, chat, caller):
    wire = connect(hub, caller)
    call = {"name": "bg_start", "arguments": {"command": "true"}}
    assert wire.call("_acpmux/mcp", method="tools/call", params=call)["isError"]
    assert hub.call("_acpmux/bg/list")["tasks"] == []
    chat.call("session/close")
    chat.call("session/load", wire)
    assert hub.info("a")["status"] == "closed"
