"""Subagents that an agent reports as sessions of their own. They can outlive its turn."""

from acpmuxd.agents.acp.link import Link
from acpmuxd.common.json_access import text_at
from acpmuxd.common.text import one_line
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Remark, Update

RELAYED = ("agent_message_chunk", "agent_thought_chunk", "tool_call", "tool_call_update")


def on_update(link: Link, update: Json) -> None:
    state, child = link.state, text_at(update, "sessionId")
    others = [each for each in state.subagents if each != child]
    if title := one_line(text_at(update, "title"), 200):
        row = {"toolCallId": child, "title": f"Start subagent {title}", "status": "completed"}
        link.events.append(Update("tool_call", {"sessionUpdate": "tool_call", **row}))
    if (now := text_at(update, "state", "state")) in ("running", "requires_action"):
        link.set_own_work(state.shells, [*others, child])
    elif now:
        # One that was interrupted does not close its calls.
        calls = state.tool_calls
        state.tool_calls = {key: calls[key] for key in calls if calls[key].get("of") != child}
        link.set_own_work([each for each in state.shells if each in state.tool_calls], others)
    if error := text_at(update, "state", "error", "message"):
        link.events.append(Remark(f"A subagent failed: {one_line(error, 400)}"))
