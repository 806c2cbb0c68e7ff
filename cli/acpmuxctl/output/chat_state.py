"""Shows a chat's state. `ls`, `wait`, `last` and the terminal UI agree on what reads `failed`."""

from acpmuxctl.output.table import Row, age, memory
from acpmuxctl.remedies import for_host
from acpmuxctl.wire import Json
from acpmuxd.common.text import one_line
from acpmuxd.common.wire import turn_error

_STATE_STYLES = {"running": "green", "waiting": "yellow", "closed": "dim"}
_MARK_STYLES = {"!": "yellow", "*": "cyan"}


def shown_state(chat: Json) -> str:
    """Returns the chat's status, or `failed` for an idle chat with an error."""
    return "failed" if chat["status"] == "idle" and chat_error(chat) else str(chat["status"])


def chat_error(chat: Json) -> str | None:
    """Returns the chat's present problem, or else the error of its last turn.

    `chat` is a summary or the result of `_acpmux/last`, where an older hub gives no `problem`.
    """
    return chat.get("problem") or turn_error(chat["lastTurn"])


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
        (for_host(chat["problem"], host), "red") if chat["problem"] else chat["preview"],
    ]


def state_line(chat: Json, host: str | None) -> str:
    line = f"{chat['name']} {shown_state(chat)}"
    if shown_state(chat) == "failed":
        line += f": {one_line(for_host(chat_error(chat) or '', host), 500)}"
    return line
