"""An agent's `session/update`s, and the markers that Claude's adapter puts in them."""

from acpmuxd.agents.acp import paths, settings, subagents, tool_calls
from acpmuxd.agents.acp.link import CODEX, Link
from acpmuxd.agents.acp.selectors import is_known_wide, modes_in
from acpmuxd.agents.acp.shapes import UPDATES
from acpmuxd.agents.codex import updates as codex
from acpmuxd.common.json_access import object_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import OwnTurnEnded, Remark, Update

_HUB_ONLY_META = ("acpmux", "provenance")
_TOOL_CALL_KINDS = ("tool_call", "tool_call_update")


def on_update(link: Link, params: Json) -> None:
    state, update = link.state, object_at(params, "update")
    kind = text_at(update, "sessionUpdate")
    if kind == "subagent_update" and state.ready:
        subagents.on_update(link, update)
    if kind not in UPDATES:
        return
    _follow_mode(link, params, kind, update)
    session = text_at(params, "sessionId")
    child = session if session in state.subagents and kind in subagents.RELAYED else ""
    if state.ready:
        if kind in _TOOL_CALL_KINDS:
            paths.on_update(state, kind, update)
        if session != state.session_id and not child:
            return
    elif kind != "available_commands_update":  # The rest is history that `session/load` replays.
        return
    if not UPDATES[kind](update):
        link.events.append(Remark(f"dropped a malformed {kind} from the agent"))
        return
    if state.agent_name == CODEX and not child:
        codex.follow_steers(link, kind)
        if codex.is_aside(link, kind, update):
            return
    link.events.append(Update(kind, update, by_subagent=_rewrite_meta(update, child)))
    if kind in _TOOL_CALL_KINDS:
        tool_calls.on_update(link, kind, update, child)
    elif kind == "usage_update" and state.turn is None and _ends_own_turn(update):
        link.events.append(OwnTurnEnded())


def _rewrite_meta(update: Json, child: str) -> bool:
    """Remove what only the hub may say, mark a subagent's update, and tell whether it is one."""
    meta = object_at(update, "_meta")
    for key in _HUB_ONLY_META:
        meta.pop(key, None)
    if parent := child or text_at(meta, "claudeCode", "parentToolUseId"):
        update["_meta"] = meta | {"acpmux": {"parentToolCallId": parent}}
    return bool(parent)


def _follow_mode(link: Link, params: Json, kind: str, update: Json) -> None:
    """Even in a malformed update, and during the handshake."""
    if link.state.session_id not in ("", params.get("sessionId")):
        return
    if kind == "current_mode_update":
        settings.on_mode_reported(link, text_at(update, "currentModeId"))
    elif kind == "config_option_update" and (modes := modes_in(update)):
        known = link.state.modes
        # Not an option that only looks like the mode, while the real one goes unmentioned.
        if not known or set(known) & set(modes.offered) or is_known_wide(modes.current):
            settings.on_mode_reported(link, modes.current)


def _ends_own_turn(usage: Json) -> bool:
    origin = text_at(usage, "_meta", "_claude/origin", "kind")
    return "cost" in usage and origin not in ("", "human")
