"""Short ways to ask a hub about one chat."""

import json


def seen_by_person(hub, chat):
    """All that a background turn must leave alone."""
    summary = hub.info(chat)
    shown = {name: summary[name] for name in ("unread", "lastTurn", "preview", "lastMessage")}
    return shown | {"pings": hub.pings()}


def background_turns(hub, chat):
    """(trigger, reason, quiet) of each background turn; all of them must be closed."""
    marks = [record["msg"] for record in hub.records(chat, "background_turn")]
    starts, ends = marks[::2], marks[1::2]
    for start, end in zip(starts, ends, strict=True):
        assert (start["state"], end["state"]) == ("started", "ended")
        assert (start["id"], start["trigger"]) == (end["id"], end["trigger"])
    return [(end["trigger"], end["reason"], end["quiet"]) for end in ends]


def asked(hub, chat):
    """Waits for a request that needs the person, and returns it."""
    summary = hub.until_summary(chat, lambda summary: summary["pendingPermissions"])
    return summary["pendingPermissions"][0]


def decide(hub, chat, decision="allow", **more):
    request = asked(hub, chat)
    answer = {"requestId": request["requestId"], "decision": decision, **more}
    hub.call("_acpmux/permission_respond", sessionId=chat, **answer)
    return request


def reply_to(hub, chat, text, *decisions):
    """Runs a turn of the person's, who answers its requests so."""
    wire = hub.connect()
    turn = wire.begin_prompt(chat, text)
    for decision in decisions:
        decide(hub, chat, decision)
    assert wire.result(turn)["stopReason"] == "end_turn"
    return wire.reply()


def needs(hub):
    return [(need["name"], need["kind"]) for need in hub.call("_acpmux/pending")["pending"]]


def tasks_of(hub):
    return hub.call("_acpmux/bg/list", all=True)["tasks"]


def put_to_sleep(hub, chat):
    hub.fire(chat, "idle")
    hub.until_summary(chat, lambda summary: summary["agent"] == "asleep")


def mcp(tool, **arguments):
    """The line that makes the demo agent call one of the hub's tools."""
    return f"demo:mcp {tool} {json.dumps(arguments)}"
