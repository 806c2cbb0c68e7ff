"""The briefing: what an agent is told of its place, its limits and the person's brief."""

from acpmuxd.common.errors import invalid_params
from acpmuxd.core.chat import BriefingCause, Chat

MAX_BRIEF_BYTES = 16 * 1024


def checked_brief(text: str | None) -> str | None:
    """Returns a brief as it is stored, or None for an empty one. Refuses one that is too long."""
    text = (text or "").strip()
    if (size := len(text.encode())) > MAX_BRIEF_BYTES:
        raise invalid_params(
            f"the brief has {size:,} bytes, and may have at most {MAX_BRIEF_BYTES:,}",
            "Put the details in a file, and name that file in the brief.",
        )
    return text or None


def make_due(chat: Chat, cause: BriefingCause) -> None:
    if cause not in chat.briefing_due:
        chat.briefing_due.append(cause)
