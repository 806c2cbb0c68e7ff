"""Shows a chat's state. `ls`, `wait`, `last` and the terminal UI agree on its word and reason."""

from acpmuxctl.output.table import Cell, Row, age, memory
from acpmuxctl.remedies import for_host
from acpmuxctl.transcript.records import describe_block, describe_cut, local_time
from acpmuxctl.wire import Json
from acpmuxd.common.text import one_line
from acpmuxd.common.wire import chat_error, shown_state

_STATE_STYLES = {"running": "green", "waiting": "yellow", "blocked": "yellow", "closed": "dim"}
_MARK_STYLES = {"!": "yellow", "*": "cyan"}


def brake_note(chat: Json, host: str | None) -> str | None:
    """Says why a chat is blocked, stalled or about to stop. An older hub has none of the fields."""
    if brake := chat.get("blockedBy"):
        return describe_block(brake, chat.get("blockedUntil"), chat.get("blockedReason"), host)
    notes = []
    if chat.get("stalled"):
        since = max(chat.get("turnStartedAt") or 0, chat.get("lastActivityAt") or 0)
        notes.append(f"silent since {local_time(since)}")
    if chat.get("paused") and chat["status"] != "closed":
        notes.append("paused after this turn")
    return "; ".join(notes) or None


def cut_note(chat: Json) -> str | None:
    """Says which brake cut the chat's last turn short, if one did, and what comes of that turn."""
    if not (brake := (chat["lastTurn"] or {}).get("cutBy")):
        return None
    if chat["turnId"]:
        return f"{describe_cut(brake)}, and another runs now"
    if not chat["queued"]:  # Its prompt was withdrawn since.
        return describe_cut(brake)
    when = " once the chat is open" if chat["status"] == "closed" else ""
    return f"{describe_cut(brake)}, and will continue{when}"


def chat_row(chat: Json, host: str | None) -> Row:
    mark = "!" if chat["needsPerson"] else "*" if chat["unread"] else ""
    state = shown_state(chat)
    style = "red" if state == "failed" else _MARK_STYLES.get(mark) or _STATE_STYLES.get(state)
    return [
        chat["name"],
        (state + mark, style),
        age(chat["updatedAt"]),
        str(chat["queued"]),
        str(chat["runningTasks"]),
        memory(chat.get("memoryBytes")),
        chat["harness"],
        _preview(chat, host),
    ]


def _preview(chat: Json, host: str | None) -> Cell:
    if note := brake_note(chat, host):
        return note, "yellow"
    return (for_host(chat["problem"], host), "red") if chat["problem"] else str(chat["preview"])


def state_line(chat: Json, host: str | None) -> str:
    line = f"{chat['name']} {shown_state(chat)}"
    if shown_state(chat) == "failed":
        line += f": {one_line(for_host(chat_error(chat) or '', host), 500)}"
    elif note := brake_note(chat, host):
        line += f": {one_line(note, 500)}"
    return line
