"""From a new process to `Ready`, and later changes of model and mode."""

import re

from acpmuxd.agents.claude import own_work
from acpmuxd.agents.claude.link import Link, error_in
from acpmuxd.agents.claude.outcomes import error_text
from acpmuxd.agents.claude.shells import HOOKS, PATIENCE_SECONDS
from acpmuxd.agents.loose import object_at, objects_at, text_at
from acpmuxd.agents.own_tools import OWN_TOOL_PREFIX, OWN_TOOLS
from acpmuxd.agents.translator import OWN_MCP_SERVER, Setup
from acpmuxd.core.events import (
    Configured,
    ContextGone,
    Failure,
    Ready,
    Remark,
    StartFailed,
    Update,
)
from acpmuxd.core.frames import Json

# Goes by version because an older one ignores `client_composed` silently, and would then run
# another agent's `/clear`.
OLDEST_VERSION = (2, 1, 341)


def argv(program: list[str], setup: Setup) -> list[str]:
    own_tools = ",".join(OWN_TOOL_PREFIX + tool for tool in sorted(OWN_TOOLS))
    return [
        *program,
        "--print",
        "--verbose",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--include-partial-messages",
        "--permission-prompt-tool=stdio",
        # Always given, since the person's settings may choose a mode that acts unasked.
        f"--permission-mode={setup.mode or 'default'}",
        f"--allowedTools={own_tools}",
        *([f"--model={setup.model}"] if setup.model else []),
        *([f"--resume={setup.context_id}"] if setup.context_id else []),
    ]


def initialize(link: Link) -> None:
    link.state.session_id = link.setup.context_id or ""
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
    link.state.mode = text_at(answer, "current_permission_mode")
    own_work.on_report(link, call, response)
    commands = [
        {"name": name, "description": text_at(command, "description")}
        for command in objects_at(answer, "commands")
        if (name := text_at(command, "name"))
    ]
    kind = "available_commands_update"
    link.events.append(Update(kind, {"sessionUpdate": kind, "availableCommands": commands}))
    servers = {server["name"]: _server_config(server) for server in link.setup.mcp_servers}
    if OWN_MCP_SERVER in servers:  # A gated tool waits for the person.
        servers[OWN_MCP_SERVER]["timeout"] = PATIENCE_SECONDS * 1000
    return link.request("mcp_set_servers", {"servers": servers}, "servers")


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
    link.state.ready = True
    return link.events.append(Ready(can_steer=True, marks_own_turns=True))


def on_failed_start(link: Link, result: Json) -> None:
    if result.get("startup_failure_reason") == "resume_target_not_found":
        link.events.append(ContextGone())
    else:
        _give_up(link, error_text(result))


def configure(link: Link, model: str | None, mode: str | None) -> None:
    """The model goes first, because it can change which modes there are."""
    if model is None:
        _set_mode(link, None, mode)
    else:
        link.request("set_model", {"model": model}, "model", model=model, mode=mode)


def on_model_set(link: Link, call: Json, response: Json) -> None:
    if error := error_in(response):
        link.events.append(Configured(error=f"Claude Code refused the model: {error}"))
    else:
        _set_mode(link, call["model"], call["mode"])


def _set_mode(link: Link, model: str | None, mode: str | None) -> None:
    if mode is None:
        link.events.append(Configured(model))
    else:
        link.request("set_permission_mode", {"mode": mode}, "mode", model=model, mode=mode)


def on_mode_set(link: Link, call: Json, response: Json) -> None:
    if error := error_in(response):
        message = f"Claude Code refused the mode: {error}"
        link.events.append(Configured(call["model"], error=message))
    else:
        link.state.mode = text_at(response, "response", "mode") or call["mode"]
        link.events.append(Configured(call["model"], link.state.mode))


def on_status(link: Link, frame: Json) -> None:
    """The model changes the mode itself when it enters or leaves planning."""
    state, mode = link.state, text_at(frame, "permissionMode")
    if mode and mode != state.mode and state.ready and not link.awaits("mode"):
        state.mode = mode
        link.events.append(Configured(mode=mode))
