"""Reads single records."""

import time

from acpmuxctl.wire import Json


def clock(record: Json) -> str:
    return time.strftime("%H:%M:%S", time.localtime(record["at"] / 1000))


def provenance(record: Json) -> Json:
    return (record["msg"].get("_meta") or {}).get("provenance") or {}


def ends_turn(record: Json) -> bool:
    kind: str = record["kind"]
    return kind == "turn_result" or (
        kind == "background_turn" and record["msg"]["state"] == "ended"
    )


def _change(setting: tuple[str, object]) -> str:
    match setting:
        case "closed", closed:
            return "closed" if closed else "reopened"
        case "name", name:
            return f"renamed to {name}"
        case "trustedFolder", folder:
            return f"trusted: {folder}" if folder else "no longer trusted"
        case "parent", parent:
            return f"its parent was purged; now under {parent or 'you'}"
        case "turnCapMs", cap:
            return f"turn cap: {cap / 1000:g}s" if cap and isinstance(cap, int) else "turn cap: off"
    return f"{setting[0]}: {setting[1] or 'default'}"


def event(record: Json) -> tuple[str, str] | None:
    """The line and style of a record. Speech, tool calls and bookkeeping have none."""
    msg = record["msg"]
    match record["kind"]:
        case "turn_result" if msg["status"] != "completed":
            why = f": {msg['error']['message']}" if msg["error"] else ""
            return f"turn {msg['status']}{why}", "red"
        case "background_turn" if msg["state"] == "started":
            return f"background turn ({msg['trigger']})", "cyan"
        case "permission_request":
            return f"request {msg['requestId']}: {msg['title']}", "yellow"
        case "permission_decision":
            return f"request {msg['requestId']} {msg['outcome']} by the {msg['by']}", "dim"
        case "task_update":
            return msg["summary"], "red" if msg["status"] == "failed" else "dim"
        case "agent_state" if msg["state"] not in ("ready", "asleep"):
            return msg["text"] or f"agent {msg['state']}", "yellow"
        case "chat_changed":
            return ", ".join(map(_change, msg.items())), "dim"
        case "remark":
            return msg["text"], "dim"
    return None
