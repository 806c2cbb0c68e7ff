"""The handshake with a new process: its version, hooks, mode and MCP servers, then `Ready`."""

import re

from acpmuxd.agents.claude import own_work, usage
from acpmuxd.agents.claude.access.hooks import BARE_FLAG, BARE_VARIABLE, HOOKS, WAIT_TIMEOUT_SECONDS
from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import Response, Result
from acpmuxd.agents.claude.outcomes import error_text
from acpmuxd.agents.claude.settings import reported_name
from acpmuxd.agents.translator import OWN_MCP_SERVER
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import ContextGone, Failure, Ready, Remark, StartFailed, Update

# The version is checked because an older one ignores `client_composed` silently, and would then
# run another agent's `/clear`.
OLDEST_VERSION = (2, 1, 341)

_PINNED_SETTINGS = {
    # Claude Code applies the `env` of a settings file whenever that file changes.
    "env": {BARE_VARIABLE: "0"},
    # Otherwise a model, and not the policy, would judge the commands of the mode plan.
    "useAutoModeDuringPlan": False,
}
_MAX_MODELS = 100


def initialize(claude: ClaudeConnection) -> None:
    claude.state.session_id = claude.setup.context_id or ""
    claude.state.chosen_mode = reported_name(claude.setup.mode or "default")
    claude.request("initialize", {"hooks": HOOKS}, "initialize")


def _fail_start(claude: ClaudeConnection, reason: str) -> None:
    claude.events.append(StartFailed(Failure("startup", reason)))


def on_initialized(claude: ClaudeConnection, call: Json, response: Response) -> None:
    if error := response.failure:
        return _fail_start(claude, f"Claude Code did not initialize: {error}")
    answer = response.answer
    version = answer.claude_code_version[:40]
    if tuple(map(int, re.findall("[0-9]+", version)[:3])) < OLDEST_VERSION:
        return _fail_start(
            claude,
            f"{f'Claude Code {version}' if version else 'this Claude Code'} is too old: acpmux "
            f"needs {'.'.join(map(str, OLDEST_VERSION))} or newer. Run `claude update`.",
        )
    if not answer.hooks_applied:
        return _fail_start_without_hooks(claude, "it did not accept them")
    claude.state.mode = answer.current_permission_mode
    claude.state.models = {
        model.value[:200]: model.full_name[:200]
        for model in answer.models[:_MAX_MODELS]
        if model.value
    }
    own_work.on_work_counted(claude, call, response)
    commands = [command.model_dump() for command in answer.commands if command.name]
    kind = "available_commands_update"
    claude.events.append(Update(kind, {"sessionUpdate": kind, "availableCommands": commands}))
    rules, claude.state.ask_rules = claude.state.ask_rules, []
    pinned = _PINNED_SETTINGS | ({"permissions": {"ask": rules}} if rules else {})
    return claude.request("apply_flag_settings", {"settings": pinned}, "pin")


def _fail_start_without_hooks(claude: ClaudeConnection, why: str) -> None:
    _fail_start(
        claude,
        f"Claude Code would not call the hub's hooks, so commands could run unasked: {why}. "
        f"Remove {BARE_FLAG} from the script that starts it, or run `claude update`.",
    )


def on_settings_pinned(claude: ClaudeConnection, call: Json, response: Response) -> None:
    if error := response.failure:
        return _fail_start_without_hooks(claude, error)
    return claude.request("get_hooks_listing", {}, "hooks")


def on_hooks_listed(claude: ClaudeConnection, call: Json, response: Response) -> None:
    if error := response.failure:
        return _fail_start_without_hooks(claude, error)
    if response.answer.bare_mode is not None:
        return _fail_start_without_hooks(claude, "it runs in bare mode")
    wanted = claude.state.chosen_mode
    if wanted and claude.state.mode != wanted:  # A flag in `argv` or in a wrapper outranked ours.
        return claude.request("set_permission_mode", {"mode": wanted}, "first_mode")
    return _set_servers(claude)


def on_first_mode_set(claude: ClaudeConnection, call: Json, response: Response) -> None:
    state = claude.state
    state.mode = response.answer.mode or state.mode
    if error := response.failure:
        return _fail_start(claude, f"Claude Code refused the mode {state.chosen_mode}: {error}")
    return _set_servers(claude)


def _set_servers(claude: ClaudeConnection) -> None:
    servers = {server["name"]: _server_config(server) for server in claude.setup.mcp_servers}
    if OWN_MCP_SERVER in servers:  # A gated tool waits for the person.
        servers[OWN_MCP_SERVER]["timeout"] = WAIT_TIMEOUT_SECONDS * 1000
    claude.request("mcp_set_servers", {"servers": servers}, "servers")


def _server_config(server: Json) -> Json:
    """Returns an ACP `McpServer` in Claude Code's format."""

    def by_name(key: str) -> Json:
        return {entry["name"]: entry["value"] for entry in server.get(key, [])}

    if "url" in server:
        return {"type": server["type"], "url": server["url"], "headers": by_name("headers")}
    args = server.get("args", [])
    return {"type": "stdio", "command": server["command"], "args": args, "env": by_name("env")}


def on_servers_set(claude: ClaudeConnection, call: Json, response: Response) -> None:
    if error := response.failure:
        return _fail_start(claude, f"Claude Code refused the MCP servers: {error}")
    for name, reason in response.answer.errors.items():
        claude.events.append(Remark(f"MCP server {name} did not start: {reason!s:.500}"))
    state = claude.state
    if state.chosen_mode not in ("", state.mode):
        found = f"{state.mode or 'unknown':.100}"
        return _fail_start(
            claude, f"Claude Code is in the mode {found}, not in {state.chosen_mode}"
        )
    usage.ask_for_restored_totals(claude)
    state.ready = True
    claude.events.append(Ready(can_steer=True, marks_own_turns=True, mode=state.mode or None))
    return own_work.on_ready(claude)


def on_failed_start(claude: ClaudeConnection, result: Result) -> None:
    if result.startup_failure_reason == "resume_target_not_found":
        claude.events.append(ContextGone())
    else:
        _fail_start(claude, error_text(result))
