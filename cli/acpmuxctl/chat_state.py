"""How a chat's failure is shown, in the commands and the terminal UI alike."""

from acpmuxctl.wire import Json


def shown_state(chat: Json) -> str:
    """A chat at rest reads `failed` if its last turn did, or if its agent cannot start."""
    has_failed = chat["problem"] or error_of(chat["lastTurn"])
    return "failed" if has_failed and chat["status"] == "idle" else str(chat["status"])


def error_of(turn: Json | None) -> str | None:
    if turn is None or turn["status"] != "failed":
        return None
    return str(turn["error"]["message"]) if "error" in turn else "its transcript says why"
