"""Rules of the wire that the hub and the client both apply.

Every command of the client imports this module, so it imports nothing.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acpmuxd.common.types import Json

MAX_LINE_BYTES = 32 * 2**20
MAX_DEPTH = 200
ASKED_AT = "acpmux/askedAt"
"""In the `_meta` of an MCP tool call: the time of its first try, in Unix milliseconds."""


def steers_by_default(message_class: str | None) -> bool:
    """True if `send`, the command or the tool, asks to steer a message of this class."""
    return message_class == "block"


def turn_error(turn: "Json | None") -> str | None:
    """Returns the error in a summary's `lastTurn`, if that turn failed."""
    if turn is None or turn["status"] != "failed":
        return None
    # Database format 1 kept no error here.
    return str(turn["error"]["message"]) if "error" in turn else "its transcript says why"


def chat_error(chat: "Json") -> str | None:
    """Returns the chat's present problem, or else the error of its last turn.

    `chat` is a summary or the result of `_acpmux/last`, where an older hub gives no `problem`.
    """
    return chat.get("problem") or turn_error(chat["lastTurn"])


def shown_state(chat: "Json") -> str:
    """Returns the chat's status, or `stalled`, or `failed` for an idle chat with an error."""
    if chat.get("stalled"):
        return "stalled"
    return "failed" if chat["status"] == "idle" and chat_error(chat) else str(chat["status"])


def is_nested_deeper(value: object, limit: int) -> bool:
    level = [value]
    for _ in range(limit + 1):
        containers = [node for node in level if isinstance(node, dict | list)]
        if not containers:
            return False
        level = [
            child
            for node in containers
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    return True
