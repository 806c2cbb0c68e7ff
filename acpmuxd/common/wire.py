"""Rules of the wire that the hub and the client both apply.

Every command of the client imports this module, so it imports nothing.
"""

MAX_LINE_BYTES = 32 * 2**20
MAX_DEPTH = 200


def steers_by_default(message_class: str | None) -> bool:
    """True if `send`, the command or the tool, asks to steer a message of this class."""
    return message_class == "block"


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
