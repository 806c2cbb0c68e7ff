"""The parts of a tool call's row."""

from acpmuxd.common.types import Json

TITLE_CHARACTERS = 120


def tool_text(text: str) -> Json:
    """One part of a tool call's `content`."""
    return {"type": "content", "content": {"type": "text", "text": text}}
