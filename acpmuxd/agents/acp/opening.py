"""The handshake with a new process: initialize, then restore or create the session."""

import re

from acpmuxd import __version__
from acpmuxd.agents.acp import restoring, settings
from acpmuxd.agents.acp.link import CODEX, OPENCODE, Link
from acpmuxd.agents.codex import hook
from acpmuxd.agents.opencode import launch as opencode
from acpmuxd.agents.translator import OWN_MCP_SERVER
from acpmuxd.common.json_access import at, object_at, objects_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Failure, Remark

_OPTIONAL_BLOCKS = {"image": "image", "audio": "audio", "resource": "embeddedContext"}


def initialize(link: Link) -> None:
    client = {"name": "acpmux", "version": __version__}
    able: Json = {"subagents": {}}  # Only so does Codex say whether one is still at work.
    params = {"protocolVersion": 1, "clientCapabilities": able, "clientInfo": client}
    link.request("initialize", params, "initialize")


def on_initialized(link: Link, call: Json, response: Json) -> None:
    if failure := link.failure_in(response):
        return link.give_up(failure)
    state, result = link.state, response.get("result")
    if (version := at(result, "protocolVersion")) != 1:
        reason = f"the agent speaks ACP version {version!s:.20}, and acpmux speaks version 1"
        return link.give_up(Failure("startup", reason))
    able = object_at(result, "agentCapabilities")
    state.agent_name = text_at(result, "agentInfo", "name")[:200]
    state.can_steer = at(result, "_meta", "steering", "supported") is True
    state.block_types = ["text", "resource_link"]
    state.block_types += [
        kind for kind, flag in _OPTIONAL_BLOCKS.items() if at(able, "promptCapabilities", flag)
    ]
    state.mcp_transports = ["stdio"]
    state.mcp_transports += [kind for kind in ("http", "sse") if at(able, "mcpCapabilities", kind)]
    logins = (text_at(method, "description") for method in objects_at(result, "authMethods"))
    state.login_hint = "; ".join(filter(None, logins))[:300]
    if link.setup.context_id:
        if at(able, "sessionCapabilities", "resume") is not None:
            state.restore_methods.append("session/resume")
        if able.get("loadSession"):
            state.restore_methods.append("session/load")
    for server in link.setup.mcp_servers:
        if why := _why_left_out(link, server):
            link.events.append(Remark(f"MCP server {server['name']} is left out: {why}"))
    if state.agent_name == CODEX:
        return link.request(hook.LIST_METHOD, {"cwd": hook.probe_folder(link.setup)}, "hooks")
    return _open_session(link)


def _why_left_out(link: Link, server: Json) -> str | None:
    if (transport := server.get("type", "stdio")) not in link.state.mcp_transports:
        return f"this agent has no {transport}"
    name = re.sub(r"[^\w-]", "_", server["name"])
    if link.state.agent_name == OPENCODE and name in opencode.LOOKALIKE_SERVERS:
        return "its tools would pass for the hub's"
    return None


def on_hooks_listed(link: Link, call: Json, response: Json) -> None:
    ours, failure = hook.find(object_at(response, "result"), link.setup), link.failure_in(response)
    link.state.has_own_server = ours is not None
    link.state.lacks_hook = ours is None or not hook.gates_commands(ours)
    if ours is None and _needs_our_settings(link) and not failure:
        link.give_up(_not_set_up("Codex", "codex"))
    elif (link.state.lacks_hook and link.setup.must_ask) or (failure and _needs_our_settings(link)):
        said = failure.message if failure else f"it lists it as {text_at(ours, 'trustStatus')}"
        reason = (
            f"Codex does not confirm the hook that makes it ask about commands ({said}). Install "
            "a version that does: npm install -g @agentclientprotocol/codex-acp@2.14.1"
        )
        link.give_up(Failure("startup", reason))
    else:
        _open_session(link)


def _needs_our_settings(link: Link) -> bool:
    """They make the agent ask, and keep an untrusted folder's settings out."""
    return link.setup.must_ask or link.setup.trusted_folder is None


def _not_set_up(title: str, program: str) -> Failure:
    return Failure(
        "startup",
        f"this agent is {title}, and it lacks the settings that make it ask. Add "
        f'runs = "{program}" to its harness\'s config, and let a wrapper pass its environment on',
    )


def _open_session(link: Link) -> None:
    state, setup = link.state, link.setup
    servers = [server for server in setup.mcp_servers if not _why_left_out(link, server)]
    if state.has_own_server:  # Codex would report a second one as a failed tool call.
        servers = [server for server in servers if server["name"] != OWN_MCP_SERVER]
    params = {"cwd": setup.cwd, "mcpServers": servers}
    if state.restore_methods:
        method = state.restore_methods.pop(0)
        link.request(method, {"sessionId": setup.context_id, **params}, "restore")
    else:
        link.request("session/new", params, "new")


def on_restored(link: Link, call: Json, response: Json) -> None:
    failure = link.failure_in(response)
    if failure is None:
        link.state.session_id = link.setup.context_id or ""
        link.state.context_known = True
        _on_opened(link, object_at(response, "result"))
    elif failure.kind != "error":
        link.give_up(failure)
    elif restoring.cannot_ever_restore(response, failure.message):
        _open_session(link)
    elif link.state.agent_name == OPENCODE:  # It has one error for every cause.
        link.request("session/list", {"cwd": link.setup.cwd}, "list", message=failure.message)
    else:
        _keep_context(link, failure.message)


def on_sessions_listed(link: Link, call: Json, response: Json) -> None:
    if restoring.is_missing_from(object_at(response, "result"), link.setup.context_id):
        link.state.restore_methods.clear()
        _open_session(link)
    else:
        _keep_context(link, call["message"])


def _keep_context(link: Link, message: str) -> None:
    link.give_up(Failure("startup", f"the agent could not open the chat's context: {message}"))


def _on_opened(link: Link, session: Json) -> None:
    is_bare_opencode = link.state.agent_name == OPENCODE and not opencode.has_our_settings(session)
    if is_bare_opencode and _needs_our_settings(link):
        reason = _not_set_up("opencode", "opencode").message
        link.give_up(Failure("startup", f"{reason}. It must not run with --pure or OPENCODE_PURE"))
    else:
        settings.settle(link, session)


def on_created(link: Link, call: Json, response: Json) -> None:
    link.state.session_id = text_at(response, "result", "sessionId")
    if failure := link.failure_in(response):
        link.give_up(failure)
    elif not link.state.session_id:
        link.give_up(Failure("startup", "the agent answered session/new with no sessionId"))
    else:
        _on_opened(link, response["result"])
