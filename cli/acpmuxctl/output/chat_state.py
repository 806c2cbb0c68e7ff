"""What reads `failed`, in `ls`, `wait`, `last` and the terminal UI alike."""

from acpmuxctl.wire import Json


def shown_state(chat: Json) -> str:
    """Returns the chat's status, or `failed` for an idle chat with an error."""
    return "failed" if chat["status"] == "idle" and chat_error(chat) else str(chat["status"])


def chat_error(chat: Json) -> str | None:
    """Returns the chat's present problem, or else the error of its last turn.

    `chat` is a summary or the result of `_acpmux/last`, where an older hub gives no `problem`.
    """
    return chat.get("problem") or turn_error(chat["lastTurn"])


def turn_error(turn: Json | None) -> str | None:
    if turn is None or turn["status"] != "failed":
        return None
    return str(turn["error"]["message"]) if "error" in turn else "its transcript says why"
