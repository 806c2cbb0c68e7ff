"""The hook on Claude Code's commands: it makes one ask, and a background one a task of the hub's.

Claude Code checks the person's rules against whatever a hook rewrites a command to, so a rewriting
hook would void them. Ours only says "ask". The rules then see the real command, and the rewrite
travels with the permission.
"""

import shlex

from acpmuxd.agents.claude.link import Link
from acpmuxd.agents.loose import at, text_at
from acpmuxd.core.frames import Json

# A skill's text may hold commands, which run as it loads and pass no hook of their own.
COMMAND_TOOLS = ("Bash", "Monitor", "Skill")
# A hook that times out while no hub runs would cost the model its tool call.
PATIENCE_SECONDS = 7 * 24 * 3600

STARTED = (
    "That is the id of an acpmux task, which runs in the background. You get one message when it "
    "ends, so end your turn instead of polling. bg_output reads it and bg_stop stops it."
)

_HOOK = {"hookCallbackIds": ["shell"], "timeout": PATIENCE_SECONDS}
HOOKS = {"PreToolUse": [{"matcher": "|".join(COMMAND_TOOLS), **_HOOK}]}


def background_command(tool_name: object, tool_input: object) -> str | None:
    if tool_name == "Bash" and at(tool_input, "run_in_background") is True:
        return text_at(tool_input, "command") or None
    return None


def on_hook(link: Link, request_id: str, request: Json) -> None:
    answer = {}
    in_background = background_command(
        at(request, "input", "tool_name"), at(request, "input", "tool_input")
    )
    if in_background or link.setup.asks_every_command:
        answer["hookSpecificOutput"] = {"hookEventName": "PreToolUse", "permissionDecision": "ask"}
    link.reply(request_id, answer)


def as_task(link: Link, shell: Json, grant: str) -> Json:
    """The Bash input that starts `shell` in the hub, from Claude Code's own shell and folder."""
    description = text_at(shell, "description")
    start = ["bg", "start", "--grant", grant, f"--description={description}"]
    command = shlex.join([*link.setup.client_argv, *start, "--", shell["command"]])
    command += f" && echo {shlex.quote(STARTED)}"
    kept = {key: shell[key] for key in shell if key not in ("run_in_background", "timeout")}
    return kept | {"command": command}
