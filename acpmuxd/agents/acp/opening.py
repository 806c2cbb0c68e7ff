"""The handshake with a new process: initialize, then restore or create the session."""

from acpmuxd import __version__
from acpmuxd.agents.acp import settings
from acpmuxd.agents.acp.link import Link
from acpmuxd.agents.loose import at, object_at, objects_at, text_at
from acpmuxd.core.events import Failure, Remark
from acpmuxd.core.frames import Json

_OPTIONAL_BLOCKS = {"image": "image", "audio": "audio", "resource": "embeddedContext"}


def initialize(link: Link) -> None:
    client = {"name": "acpmux", "version": __version__}
    params = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client}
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
        if (transport := server.get("type", "stdio")) not in state.mcp_transports:
            text = f"MCP server {server['name']} is left out: this agent has no {transport}"
            link.events.append(Remark(text))
    return _open_session(link)


def _open_session(link: Link) -> None:
    state, setup = link.state, link.setup
    servers = [s for s in setup.mcp_servers if s.get("type", "stdio") in state.mcp_transports]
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
        settings.settle(link, object_at(response, "result"))
    elif failure.kind == "error":
        _open_session(link)
    else:  # The context may well be there once the login or the limit is dealt with.
        link.give_up(failure)


def on_created(link: Link, call: Json, response: Json) -> None:
    link.state.session_id = text_at(response, "result", "sessionId")
    if failure := link.failure_in(response):
        link.give_up(failure)
    elif not link.state.session_id:
        link.give_up(Failure("startup", "the agent answered session/new with no sessionId"))
    else:
        settings.settle(link, response["result"])
