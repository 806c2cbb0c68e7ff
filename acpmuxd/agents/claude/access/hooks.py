"""The hub's hooks in Claude Code, which send tool calls to the policy.

Claude Code checks the person's rules against whatever a hook rewrites a command to, so a rewriting
hook would void them. The hub's hook only says "ask". The rules then see the real command, and any
rewrite travels with the permission.
"""

from acpmuxd.agents.claude import briefing, settings
from acpmuxd.agents.claude.access import gate, permissions
from acpmuxd.agents.claude.access.background_shells import background_command
from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import HookInput, ToolInput
from acpmuxd.core.agent.events import ModelReported

# Either of these makes Claude Code accept hooks and then never call them.
BARE_FLAG = "--bare"
BARE_VARIABLE = "CLAUDE_CODE_SIMPLE"

# A hook that times out while no hub runs would cost the model its tool call.
WAIT_TIMEOUT_SECONDS = 7 * 24 * 3600

_HOOK = {"hookCallbackIds": ["hub"], "timeout": WAIT_TIMEOUT_SECONDS}
_GUARD = _HOOK | {"onFailure": "block"}
HOOKS = {
    "PreToolUse": [{"matcher": f"^(?!({'|'.join(gate.UNGATED_TOOLS)})$)", **_GUARD}],
    "PreSkillShellCommand": [_GUARD],
    "PostModelSwitch": [_HOOK],
    "SessionStart": [_HOOK | {"matcher": "compact", "hookCallbackIds": briefing.CALLBACK_IDS}],
}


def on_hook(claude: ClaudeConnection, request_id: str, hook: HookInput) -> None:
    event, state = hook.hook_event_name, claude.state
    state.cwd = hook.cwd or state.cwd
    if event == "PostModelSwitch":
        if hook.source in ("command", "picker"):
            claude.events.append(ModelReported(hook.requested_model[:200] or "default"))
        claude.reply(request_id, {})
    elif event == "PreSkillShellCommand":
        _before_skill_command(claude, request_id, hook)
    else:
        if not hook.by_subagent:
            settings.on_mode_seen(claude, hook.permission_mode)
        _before_tool(claude, request_id, hook)


def _before_tool(claude: ClaudeConnection, request_id: str, hook: HookInput) -> None:
    in_background = background_command(hook.tool_name, hook.tool_input)
    if not (in_background or gate.must_reach_policy(claude, hook)):
        claude.reply(request_id, {})
    elif claude.setup.denies_all or claude.setup.asks_every_command:
        # A PermissionRequest hook in the settings would race the hub to answer an "ask".
        permissions.on_tool_hook(claude, request_id, hook)
    else:
        claude.reply(request_id, permissions.ASK)


def _before_skill_command(claude: ClaudeConnection, request_id: str, hook: HookInput) -> None:
    """Judges a command in a skill's text. Claude Code cannot ask about it, so the hook waits."""
    call_id = hook.tool_use_id.partition(":")[0]
    was_chosen = call_id in claude.state.allowed_skills or hook.invoked_by == "user"
    if was_chosen and not claude.setup.denies_all:
        command = ToolInput.parse(hook.tool_input).command
        must_ask = claude.setup.must_ask and gate.is_risky_command(claude, command)
    else:
        must_ask = gate.must_reach_policy(claude, hook)
    if must_ask:
        permissions.on_skill_hook(claude, request_id, hook)
    else:
        claude.reply(request_id, {})
