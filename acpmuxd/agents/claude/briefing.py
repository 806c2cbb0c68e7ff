"""Briefs Claude Code through a hook as it compacts, so that its next model call has the text."""

from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import HookInput
from acpmuxd.core.agent.events import ContextReduced

MCP_CLIENT_NAME = "claude-code"
MCP_INSTRUCTIONS = (
    "SendMessage and ListAgents know no acpmux chat. Agent and Workflow are for short subtasks of "
    "your own; `new` is for workers. Bash's run_in_background works as `bg_start`. Do not wait "
    "with Monitor, ScheduleWakeup or CronCreate."
)
"""What the hub's MCP server adds to the briefing for Claude Code, which cuts the whole at 2,048."""

# Of a longer answer the model gets only a preview, so several callbacks each carry a part.
PART_UNITS = 9900
"""UTF-16 code units, which is how Claude Code counts."""
CALLBACK_IDS = [f"briefing-{number}" for number in range(8)]


def on_hook(claude: ClaudeConnection, request_id: str, callback_id: str, hook: HookInput) -> None:
    """Asks the hub for the briefing at a compaction's first callback, and answers with a part."""
    state, turn = claude.state, claude.state.turn
    if hook.by_subagent:
        return claude.reply(request_id, {})
    if callback_id == CALLBACK_IDS[0]:
        # After `/compact` no model call follows, and the next prompt will have fresher facts.
        state.is_briefed = not (turn and turn.only_compacts and not turn.steers)
        state.briefing_left = None if state.is_briefed else ""
        if state.is_briefed:
            claude.events.append(ContextReduced("hook"))
    state.briefing_hooks[request_id] = callback_id
    return None if state.briefing_left is None else answer(claude, state.briefing_left)


def answer(claude: ClaudeConnection, text: str) -> None:
    """Gives each waiting callback a part of the text, and keeps the rest for those to come."""
    state = claude.state
    for request_id, callback_id in state.briefing_hooks.items():
        part = text if callback_id == CALLBACK_IDS[-1] else _first_part(text)
        text = text[len(part) :]
        output = {"hookEventName": "SessionStart", "additionalContext": part}
        claude.reply(request_id, {"hookSpecificOutput": output} if part else {})
    state.briefing_hooks, state.briefing_left = {}, text


def _first_part(text: str) -> str:
    """Returns as much as one answer holds. It ends with a line, since parts are joined as lines."""
    part = text.encode("utf-16-le", "replace")[: 2 * PART_UNITS].decode("utf-16-le", "ignore")
    if len(part) == len(text):
        return text
    return text[: part.rfind("\n", len(part) // 2) + 1 or len(part)]


def on_compacted(claude: ClaudeConnection) -> None:
    if not claude.state.is_briefed:
        claude.events.append(ContextReduced("prompt"))
    claude.state.is_briefed = False
