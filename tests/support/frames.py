"""Lines that make the faulty agent write frames of the test's choice."""

import json


def raw(*frames):
    """All in one write."""
    lines = (f if isinstance(f, str) else json.dumps({"jsonrpc": "2.0", **f}) for f in frames)
    return f"demo:raw {''.join(line + chr(10) for line in lines).encode()!r}"


def update(hub, chat, kind, **fields):
    session = hub.agent_log(chat, "new", "resume")[-1]["session"]
    params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}
    return {"method": "session/update", "params": params}


def request(**call):
    kinds = ("allow_once", "reject_once")
    options = [{"optionId": kind, "kind": kind, "name": kind} for kind in kinds]
    params = {"toolCall": {"toolCallId": "call", **call}, "options": options}
    return {"id": "asked", "method": "session/request_permission", "params": params}


def asking(hub, chat, **call):
    """Makes the agent ask about this call, in a turn that goes on until the test ends."""
    hub.wire.post(chat, f"{raw(request(**call))}\ndemo:wait /nonexistent")
    return hub.until(chat, "permission_request")["msg"]
