"""The handshake, from a new process to `Ready`: its version, hooks, mode and MCP servers."""

import re

from acpmuxd.agents.claude import own_work
from acpmuxd.agents.claude.hooks import BARE_FLAG, BARE_VARIABLE, HOOKS, PATIENCE_SECONDS
from acpmuxd.agents.claude.link import Link, error_in
from acpmuxd.agents.claude.outcomes import error_text
from acpmuxd.agents.claude.settings import reported_name
from acpmuxd.agents.translator import OWN_MCP_SERVER
from acpmuxd.common.json_access import at, object_at, objects_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import ContextGone, Failure, Ready, Remark, StartFailed, Update

# Goes by version because an older one ignores `client_composed` silently, and would then run
# another agent's `/clear`.
OLDEST_VERSION = (2, 1, 341)

_PINNED_SETTINGS = {
    # Claude Code applies the `env` of a settings file whenever that file changes.
    "env": {BARE_VARIABLE: "0"},
    # Otherwise a model, and not the policy, would judge the commands of the mode plan.
    "useAutoModeDuringPlan": False,
}
_MAX_MODELS = 100


def initialize(link: Link) -> None:
    link.state.session_id = link.setup.context_id or ""
    link.state.chosen_mode = reported_name(link.setup.mode or "default")
    link.request("initialize", {"hooks": HOOKS}, "initialize")


def _give_up(link: Link, reason: str) -> None:
    link.events.append(StartFailed(Failure("startup", reason)))


def on_initialized(link: Link, call: Json, response: Json) -> None:
    if error := error_in(response):
        return _give_up(link, f"Claude Code did not initialize: {error}")
    answer = object_at(response, "response")
    version = text_at(answer, "claude_code_version")[:40]
    if tuple(map(int, re.findall("[0-9]+", version)[:3])) < OLDEST_VERSION:
        return _give_up(
            link,
            f"{f'Claude Code {version}' if version else 'this Claude Code'} is too old: acpmux "
            f"needs {'.'.join(map(str, OLDEST_VERSION))} or newer. Run `claude update`.",
        )
    if answer.get("hooks_applied") is not True:
        return _give_up_without_hooks(link, "it did not accept them")
    link.state.mode = text_at(answer, "current_permission_mode")
    link.state.models = {
        name[:200]: text_at(model, "resolvedModel")[:200]
        for model in objects_at(answer, "models")[:_MAX_MODELS]
        if (name := text_at(model, "value"))
    }
    own_work.on_report(link, call, response)
    commands = [
        {"name": name, "description": text_at(command, "description")}
        for command in objects_at(answer, "commands")
        if (name := text_at(command, "name"))
    ]
    kind = "available_commands_update"
    link.events.append(Update(kind, {"sessionUpdate": kind, "availableCommands": commands}))
    rules, link.state.ask_rules = link.state.ask_rules, []
    pinned = _PINNED_SETTINGS | ({"permissions": {"ask": rules}} if rules else {})
    return link.request("apply_flag_settings", {"settings": pinned}, "pin")


def _give_up_without_hooks(link: Link, why: str) -> None:
    _give_up(
        link,
        f"Claude Code would not call the hub's hooks, so commands could run unasked: {why}. "
        f"Remove {BARE_FLAG} from the script that starts it, or run `claude update`.",
    )


def on_settings_pinned(link: Link, call: Json, response: Json) -> None:
    if error := error_in(response):
        return _give_up_without_hooks(link, error)
    return link.request("get_hooks_listing", {}, "hooks")


def on_hooks_listed(link: Link, call: Json, response: Json) -> None:
    if error := error_in(response):
        return _give_up_without_hooks(link, error)
    if at(response, "response", "bareMode") is not None:
        return _give_up_without_hooks(link, "it runs in bare mode")
    wanted = link.state.chosen_mode
    if wanted and link.state.mode != wanted:  # A flag in `argv` or in a wrapper outranked ours.
        return link.request("set_permission_mode", {"mode": wanted}, "first_mode")
    return _set_servers(link)


def on_first_mode_set(link: Link, call: Json, response: Json) -> None:
    state = link.state
    state.mode = text_at(response, "response", "mode") or state.mode
    if error := error_in(response):
        return _give_up(link, f"Claude Code refused the mode {state.chosen_mode}: {error}")
    return _set_servers(link)


def _set_servers(link: Link) -> None:
    servers = {server["name"]: _server_config(server) for server in link.setup.mcp_servers}
    if OWN_MCP_SERVER in servers:  # A gated tool waits for the person.
        servers[OWN_MCP_SERVER]["timeout"] = PATIENCE_SECONDS * 1000
    link.request("mcp_set_servers", {"servers": servers}, "servers")


def _server_config(server: Json) -> Json:
    def by_name(key: str) -> Json:
        return {entry["name"]: entry["value"] for entry in server.get(key, [])}

    if "url" in server:
        return {"type": server["type"], "url": server["url"], "headers": by_name("headers")}
    args = server.get("args", [])
    return {"type": "stdio", "command": server["command"], "args": args, "env": by_name("env")}


def on_servers_set(link: Link, call: Json, response: Json) -> None:
    if error := error_in(response):
        return _give_up(link, f"Claude Code refused the MCP servers: {error}")
    for name, reason in object_at(response, "response", "errors").items():
        link.events.append(Remark(f"MCP server {name} did not start: {reason!s:.500}"))
    state = link.state
    if state.chosen_mode not in ("", state.mode):
        found = f"{state.mode or 'unknown':.100}"
        return _give_up(link, f"Claude Code is in the mode {found}, not in {state.chosen_mode}")
    state.ready = True
    link.events.append(Ready(can_steer=True, marks_own_turns=True, mode=state.mode or None))
    return own_work.on_ready(link)


def on_failed_start(link: Link, result: Json) -> None:
    if result.get("startup_failure_reason") == "resume_target_not_found":
        link.events.append(ContextGone())
    else:
        _give_up(link, error_text(result))
