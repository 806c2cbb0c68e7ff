"""Relays an agent's `session/update`s, and follows the mode and the subagents that they report."""

from acpmuxd.agents.acp import paths, settings, tool_calls, usage
from acpmuxd.agents.acp.connection import AcpConnection
from acpmuxd.agents.acp.frames import Modes, Session, SubagentUpdate, UsageUpdate
from acpmuxd.agents.acp.selectors import is_known_wide, modes_in
from acpmuxd.agents.acp.validate import UPDATES
from acpmuxd.common.json_access import object_at, text_at
from acpmuxd.common.text import one_line
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import BackgroundTurnEnded, Remark, Update, Worked

_HUB_ONLY_META = ("acpmux", "provenance")
_TOOL_CALL_KINDS = ("tool_call", "tool_call_update")
_RELAYED_FROM_SUBAGENTS = ("agent_message_chunk", "agent_thought_chunk", *_TOOL_CALL_KINDS)


def on_update(agent: AcpConnection, params: Json) -> None:
    # Streamed thoughts and tool output come this way, so the envelope is read without a model.
    state, update = agent.state, object_at(params, "update")
    kind = text_at(update, "sessionUpdate")
    if kind == "subagent_update" and state.ready:
        _on_subagent_update(agent, SubagentUpdate.parse(update))
    if kind not in UPDATES:
        return
    _follow_mode(agent, params, kind, update)
    session = text_at(params, "sessionId")
    subagent = session if session in state.subagents and kind in _RELAYED_FROM_SUBAGENTS else ""
    if state.ready:
        if kind in _TOOL_CALL_KINDS:
            paths.on_update(state, kind, update)
        if agent.quirks.reports_each_call:
            usage.follow_calls(agent, session, kind, update)
        if session != state.session_id and not subagent:
            return
    elif kind != "available_commands_update":  # The rest is history that `session/load` replays.
        return
    if not UPDATES[kind].accepts(update):
        agent.events.append(Remark(f"dropped a malformed {kind} from the agent"))
        return
    if not subagent and agent.quirks.intercept(agent, kind, update):
        return
    agent.events.append(Update(kind, update, by_subagent=_rewrite_meta(agent, update, subagent)))
    if kind in _TOOL_CALL_KINDS:
        tool_calls.on_update(agent, kind, update, subagent)
    elif kind == "usage_update":
        usage.on_update(agent, UsageUpdate.parse(update))
        if state.turn is None and agent.quirks.ends_own_turn(update):
            agent.events.append(BackgroundTurnEnded())


def _rewrite_meta(agent: AcpConnection, update: Json, subagent: str) -> bool:
    """Removes what only the hub may say, and marks a subagent's update. True if it is one."""
    parent = subagent
    if meta := update.get("_meta") or {}:
        for key in _HUB_ONLY_META:
            meta.pop(key, None)
        parent = parent or agent.quirks.parent_call(meta)
    if parent:
        update["_meta"] = meta | {"acpmux": {"parentToolCallId": parent}}
    return bool(parent)


def _follow_mode(agent: AcpConnection, params: Json, kind: str, update: Json) -> None:
    """Notes a mode that an update reports, even a malformed update or one during the handshake."""
    if agent.state.session_id not in ("", params.get("sessionId")):
        return
    if kind == "current_mode_update":
        settings.on_mode_reported(agent, Modes.parse(update).current_mode_id)
    elif kind == "config_option_update" and (modes := modes_in(Session.parse(update))):
        known = agent.state.modes
        # Not an option that only looks like the mode, while the real one goes unmentioned.
        if not known or set(known) & set(modes.offered) or is_known_wide(modes.current):
            settings.on_mode_reported(agent, modes.current)


def _on_subagent_update(agent: AcpConnection, update: SubagentUpdate) -> None:
    """Follows a subagent that has a session of its own, and so can outlive the agent's turn."""
    state, subagent = agent.state, update.session_id
    others = [each for each in state.subagents if each != subagent]
    if title := one_line(update.title, 200):
        row = {"toolCallId": subagent, "title": f"Start subagent {title}", "status": "completed"}
        agent.events.append(Update("tool_call", {"sessionUpdate": "tool_call", **row}))
        agent.events.append(Worked())
    if update.state.state in ("running", "requires_action"):
        agent.set_own_work(state.shells, [*others, subagent])
    elif update.state.state:
        # A subagent that was interrupted does not close its calls.
        calls = state.tool_calls
        state.tool_calls = {key: calls[key] for key in calls if calls[key].get("of") != subagent}
        agent.set_own_work([each for each in state.shells if each in state.tool_calls], others)
    if error := update.state.error.message:
        agent.events.append(Remark(f"A subagent failed: {one_line(error, 400)}"))
