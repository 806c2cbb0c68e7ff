"""Rules of the wire that the hub and the client both apply.

Every command of the client imports this module, so it imports nothing.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acpmuxd.common.types import Json

MAX_LINE_BYTES = 32 * 2**20
MAX_DEPTH = 200


def steers_by_default(message_class: str | None) -> bool:
    """True if `send`, the command or the tool, asks to steer a message of this class."""
    return message_class == "block"


def turn_error(turn: "Json | None") -> str | None:
    """Returns the error in a summary's `lastTurn`, if that turn failed."""
    if turn is None or turn["status"] != "failed":
        return None
    # Database format 1 kept no error here.
    return str(turn["error"]["message"]) if "error" in turn else "its transcript says why"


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
