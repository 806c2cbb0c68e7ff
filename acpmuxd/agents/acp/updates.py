"""An agent's `session/update`s, and the markers that Codex and Claude's adapter put in them."""

from acpmuxd.agents.acp import paths, settings, tool_calls
from acpmuxd.agents.acp.link import Link
from acpmuxd.agents.acp.selectors import modes_in
from acpmuxd.agents.acp.shapes import UPDATES
from acpmuxd.agents.failures import MAX_MESSAGE_CHARACTERS
from acpmuxd.agents.loose import at, object_at, text_at
from acpmuxd.core.events import OwnTurnEnded, Remark, Update
from acpmuxd.core.frames import Json

CODEX = "@agentclientprotocol/codex-acp"

_HUB_ONLY_META = ("acpmux", "provenance")
_TOOL_CALL_KINDS = ("tool_call", "tool_call_update")


def on_update(link: Link, params: Json) -> None:
    state, update = link.state, object_at(params, "update")
    kind = text_at(update, "sessionUpdate")
    if kind not in UPDATES:
        return
    _follow_mode(link, params, kind, update)
    if state.ready:
        if kind in _TOOL_CALL_KINDS:
            paths.on_update(state, kind, update)
        if params.get("sessionId") != state.session_id:
            return
    elif kind != "available_commands_update":  # The rest is history that `session/load` replays.
        return
    if not UPDATES[kind](update):
        link.events.append(Remark(f"dropped a malformed {kind} from the agent"))
        return
    if state.agent_name == CODEX and _is_codex_aside(link, kind, update):
        return
    link.events.append(Update(kind, update, by_subagent=_rewrite_meta(update)))
    if kind in _TOOL_CALL_KINDS:
        tool_calls.on_update(link, kind, update)
    elif kind == "usage_update" and state.turn is None and _ends_own_turn(update):
        link.events.append(OwnTurnEnded())


def _rewrite_meta(update: Json) -> bool:
    """Remove what only the hub may say, mark a subagent's update, and tell whether it is one."""
    meta = object_at(update, "_meta")
    for key in _HUB_ONLY_META:
        meta.pop(key, None)
    if parent := text_at(meta, "claudeCode", "parentToolUseId"):
        meta["acpmux"] = {"parentToolCallId": parent}
    return bool(parent)


def _follow_mode(link: Link, params: Json, kind: str, update: Json) -> None:
    """Even in a malformed update, and during the handshake."""
    if link.state.session_id not in ("", params.get("sessionId")):
        return
    if kind == "current_mode_update":
        settings.on_mode_reported(link, text_at(update, "currentModeId"))
    elif kind == "config_option_update" and (modes := modes_in(update)):
        settings.on_mode_reported(link, modes.current)


def _ends_own_turn(usage: Json) -> bool:
    origin = text_at(usage, "_meta", "_claude/origin", "kind")
    return "cost" in usage and origin not in ("", "human")


def _is_codex_aside(link: Link, kind: str, update: Json) -> bool:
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
