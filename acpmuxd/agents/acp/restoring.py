"""Telling a context that is gone from one that cannot be opened just now."""

import re

from acpmuxd.agents.acp.link import METHOD_NOT_FOUND, RESOURCE_NOT_FOUND
from acpmuxd.common.json_access import at, objects_at
from acpmuxd.common.types import Json

_NO_SUCH_SESSION = re.compile(
    r"\b(?:no such|unknown) session\b|\bsession(?: \S+)? (?:not found|does not exist)"
    r"|no rollout found for thread id"  # Codex's.
    r"|Invalid session identifier \"|No previous sessions found",  # Gemini CLI's two.
    re.IGNORECASE,
)
_OPENCODE_LISTS_AT_MOST = 100


def cannot_ever_restore(response: Json, message: str) -> bool:
    code = at(response, "error", "code")
    return code in (RESOURCE_NOT_FOUND, METHOD_NOT_FOUND) or bool(_NO_SUCH_SESSION.search(message))


def is_missing_from(listing: Json, session_id: str | None) -> bool:
    """True only if an answer to `session/list` is whole, and lacks the session."""
    ids = [session.get("sessionId") for session in objects_at(listing, "sessions")]
    is_whole = "sessions" in listing and not listing.get("nextCursor")
    return is_whole and len(ids) < _OPENCODE_LISTS_AT_MOST and session_id not in ids
