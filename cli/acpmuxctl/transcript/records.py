"""What a single record says: its time, its origin, and its line in a transcript."""

import time

from acpmuxctl.remedies import for_host
from acpmuxctl.transcript.messages import block_text
from acpmuxctl.wire import Json

_CUT_BY = {"outage": "an outage", "paused": "a pause", "budget": "a spent budget"}


def clock(record: Json) -> str:
    return time.strftime("%H:%M:%S", time.localtime(record["at"] / 1000))


def local_time(at_ms: int) -> str:
    """Returns a time of day, with its date unless that is today's."""
    then = time.localtime(at_ms / 1000)
    return time.strftime("%H:%M" if then[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", then)


def describe_block(brake: str, until_ms: int | None, reason: str | None, host: str | None) -> str:
    """Says why a chat is blocked. The time comes before the reason, which may be cut off."""
    if until_ms is not None:
        label = f"{brake} until {local_time(until_ms)}"
    else:
        label = "outage, reset time unknown" if brake == "outage" else brake
    return f"{label}: {for_host(reason, host)}" if reason and reason.lower() != brake else label


def describe_cut(brake: str) -> str:
    return f"cut by {_CUT_BY.get(brake, brake)}"


def provenance(record: Json) -> Json:
    """Returns what a prompt is: a message, reply, notice or digest. Empty for the person's."""
    return (record["msg"].get("_meta") or {}).get("provenance") or {}


def is_news_of_child(record: Json) -> bool:
    is_notice = provenance(record).get("kind") == "notice"
    return is_notice and record["msg"]["promptId"].startswith(("child-news-", "child-died-"))


def describe_delivery(record: Json) -> str | None:
    """Says why a prompt came, if the hub sent it for another chat or held it for this turn."""
    source = provenance(record)
    if source.get("kind") == "reply":
        asked = ", ".join(source["inReplyTo"])
        return f"reply to {asked}" if asked else "reply at the end of its work"
    return "held for this turn" if record["msg"].get("rider") else None


def ends_turn(record: Json) -> bool:
    kind: str = record["kind"]
    return kind == "turn_result" or (
        kind == "background_turn" and record["msg"]["state"] == "ended"
    )


def ends_quiet_turn(record: Json) -> bool:
    """True at the end of a turn that the hub judged to hold nothing for the person."""
    return "quiet" in record["msg"] and ends_turn(record) and bool(record["msg"]["quiet"])


def prompt_text(record: Json) -> str:
    return "\n".join(map(block_text, record["msg"]["prompt"]))


def _describe_change(setting: tuple[str, object]) -> str:
    match setting:
        case "closed", closed:
            return "closed" if closed else "reopened"
        case "name", name:
            return f"renamed to {name}"
        case "trustedFolder", folder:
            return f"trusted: {folder}" if folder else "no longer trusted"
        case "parent", parent:
            return f"now under the chat {str(parent)[:8]}" if parent else "now under no chat"
        case "budget", budget:
            return f"budget: {budget or 'none'}"
        case "paused", paused:
            return "paused" if paused else "resumed"
        case "turnCapMs", cap:
            return f"turn cap: {cap / 1000:g}s" if cap and isinstance(cap, int) else "turn cap: off"
    return f"{setting[0]}: {setting[1] or 'default'}"


def describe_event(record: Json, host: str | None) -> tuple[str, str] | None:
    """Returns a record's line and style. Messages, tool calls and bookkeeping have none."""
    msg = record["msg"]
    match record["kind"]:
        case "turn_result" if brake := msg.get("cutBy"):
            return f"turn {describe_cut(brake)}; it will continue", "yellow"
        case "blocked" if brake := msg["blockedBy"]:
            return (
                f"blocked: {describe_block(brake, msg['blockedUntil'], msg['text'], host)}",
                "dim",
            )
        case "blocked":
            return "no longer blocked", "dim"
        case "turn_result" if msg["status"] != "completed":
            why = f": {for_host(msg['error']['message'], host)}" if msg["error"] else ""
            return f"turn {msg['status']}{why}", "red"
        case "stalled":
            return f"stalled: {msg['text']}", "yellow"
        case "background_turn" if msg["state"] == "started":
            return f"background turn ({msg['trigger']})", "cyan"
        case "permission_request":
            return f"request {msg['requestId']}: {msg['title']}", "yellow"
        case "permission_decision":
            return f"request {msg['requestId']} {msg['outcome']} by the {msg['by']}", "dim"
        case "task_update":
            return msg["summary"], "red" if msg["status"] == "failed" else "dim"
        case "agent_state" if msg["state"] not in ("ready", "asleep"):
            return for_host(msg["text"] or "", host) or f"agent {msg['state']}", "yellow"
        case "chat_changed":
            return ", ".join(map(_describe_change, msg.items())), "dim"
        case "remark":
            return for_host(msg["text"], host), "dim"
    return None
