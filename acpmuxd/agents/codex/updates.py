"""Codex's own meanings in `session/update`: warnings, model errors and read steers."""

from acpmuxd.agents.acp.link import Link
from acpmuxd.agents.failures import MAX_MESSAGE_CHARACTERS
from acpmuxd.common.json_access import at, object_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Remark


def is_aside(link: Link, kind: str, update: Json) -> bool:
    """Codex passes off warnings and model errors as replies, which then have no `messageId`."""
    turn = link.state.turn
    if kind == "agent_message_chunk" and "messageId" not in update:
        text = text_at(update, "content", "text")
        if turn is not None and turn.model_error is not None:
            turn.model_error = (turn.model_error + text)[:MAX_MESSAGE_CHARACTERS]
            return True
        if text.startswith("Warning: "):
            link.events.append(Remark(text.strip()))
            return True
    elif kind == "session_info_update":
        codex = object_at(update, "_meta", "codex")
        if turn is not None and at(codex, "threadStatus", "type") == "systemError":
            turn.model_error = turn.model_error or ""
        if retry := text_at(codex, "error", "message"):
            link.events.append(Remark(retry))
        return bool(codex) and "title" not in update
    return False


def follow_steers(link: Link, kind: str) -> None:
    """Codex reports its usage just before it gives the model the steers that have arrived.

    A denial ends the turn with such a report too, so only a tool call after it shows them read.
    """
    if (turn := link.state.turn) is None:
        return
    if kind == "usage_update":
        turn.steers_due = len(turn.steers)
    elif kind == "tool_call":
        del turn.steers[: turn.steers_due]
        turn.steers_due = 0
