"""The handshake with a new process: initialize, then restore or create the session.

A stored context is given up only if the agent shows that it is gone, not when opening it fails.
"""

import re

from acpmuxd import __version__
from acpmuxd.agents.acp import settings
from acpmuxd.agents.acp.connection import (
    METHOD_NOT_FOUND,
    RESOURCE_NOT_FOUND,
    AcpConnection,
    error_code,
)
from acpmuxd.agents.acp.frames import Initialized, Session, SessionList
from acpmuxd.agents.translator import OWN_MCP_SERVER
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Remark

_NO_SUCH_SESSION = re.compile(
    r"\b(?:no such|unknown) session\b|\bsession(?: \S+)? (?:not found|does not exist)",
    re.IGNORECASE,
)


def initialize(agent: AcpConnection) -> None:
    client = {"name": "acpmux", "version": __version__}
    # Without this capability, an agent does not say whether a subagent is still at work.
    capabilities: Json = {"subagents": {}}
    params = {"protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": client}
    agent.request("initialize", params, "initialize")


def on_initialized(agent: AcpConnection, call: Json, response: Json) -> None:
    if failure := agent.failure_in(response):
        return agent.fail_start(failure)
    result = Initialized.parse(response.get("result"))
    if (version := result.protocol_version) != 1:
        reason = f"the agent speaks ACP version {version!s:.20}, and acpmux speaks version 1"
        return agent.fail_start(reason)
    agent.set_agent_name(result.agent_info.name[:200])
    _record_capabilities(agent, result)
    for server in agent.setup.mcp_servers:
        if why := _why_left_out(agent, server):
            agent.events.append(Remark(f"MCP server {server['name']} is left out: {why}"))
    if probe := agent.quirks.launch_probe(agent.setup):
        return agent.request(*probe, "hooks")
    return _open_session(agent)


def _record_capabilities(agent: AcpConnection, result: Initialized) -> None:
    def offered(**features: bool) -> list[str]:
        return [name for name, is_offered in features.items() if is_offered]

    state, capabilities = agent.state, result.agent_capabilities
    blocks, mcp = capabilities.prompt_capabilities, capabilities.mcp_capabilities
    state.can_steer = result.meta.steering.supported
    optional = offered(image=blocks.image, audio=blocks.audio, resource=blocks.embedded_context)
    state.block_types = ["text", "resource_link", *optional]
    state.mcp_transports = ["stdio", *offered(http=mcp.http, sse=mcp.sse)]
    logins = [method.description for method in result.auth_methods if method.description]
    state.login_hint = "; ".join(logins)[:300]
    if agent.setup.context_id:
        can_resume = capabilities.session_capabilities.resume is not None
        methods = offered(resume=can_resume, load=capabilities.load_session)
        state.restore_methods = [f"session/{method}" for method in methods]


def _why_left_out(agent: AcpConnection, server: Json) -> str | None:
    if (transport := server.get("type", "stdio")) not in agent.state.mcp_transports:
        return f"this agent has no {transport}"
    return agent.quirks.check_server_name(server["name"])


def on_probed(agent: AcpConnection, call: Json, response: Json) -> None:
    failure = agent.failure_in(response)
    if reason := agent.quirks.check_probe(agent, response.get("result"), failure):
        agent.fail_start(reason)
    else:
        _open_session(agent)


def _open_session(agent: AcpConnection) -> None:
    """Tries the next way to restore the context, or creates a session if no way is left."""
    state, setup = agent.state, agent.setup
    servers = [server for server in setup.mcp_servers if not _why_left_out(agent, server)]
    if state.has_own_server:  # The agent would report a duplicate as a failed tool call.
        servers = [server for server in servers if server["name"] != OWN_MCP_SERVER]
    params = {"cwd": setup.cwd, "mcpServers": servers}
    if state.restore_methods:
        method = state.restore_methods.pop(0)
        agent.request(method, {"sessionId": setup.context_id, **params}, "restore")
    else:
        agent.request("session/new", params, "new")


def on_restored(agent: AcpConnection, call: Json, response: Json) -> None:
    failure = agent.failure_in(response)
    if failure is None:
        agent.state.session_id = agent.setup.context_id or ""
        agent.state.context_known = True
        agent.state.cost_usd = agent.setup.context_cost_usd if agent.quirks.restores_cost else 0
        _on_opened(agent, Session.parse(response.get("result")))
    elif failure.kind in ("login", "rate_limit"):
        agent.fail_start(failure)
    elif (
        error_code(response) in (RESOURCE_NOT_FOUND, METHOD_NOT_FOUND)
        or _NO_SUCH_SESSION.search(failure.message)
        or agent.quirks.says_session_is_gone(failure.message)
    ):
        _open_session(agent)
    elif agent.quirks.session_list_limit:
        agent.request("session/list", {"cwd": agent.setup.cwd}, "list", message=failure.message)
    else:
        _fail_and_keep_context(agent, failure.message)


def on_sessions_listed(agent: AcpConnection, call: Json, response: Json) -> None:
    listing = SessionList.parse(response.get("result"))
    ids = [session.session_id for session in listing.sessions or []]
    is_cut_short = listing.next_cursor or len(ids) >= agent.quirks.session_list_limit
    if listing.sessions is None or is_cut_short or agent.setup.context_id in ids:
        _fail_and_keep_context(agent, call["message"])
    else:
        agent.state.restore_methods.clear()
        _open_session(agent)


def _fail_and_keep_context(agent: AcpConnection, message: str) -> None:
    agent.fail_start(f"the agent could not open the chat's context: {message}")


def on_created(agent: AcpConnection, call: Json, response: Json) -> None:
    session = Session.parse(response.get("result"))
    agent.state.session_id = session.session_id
    if failure := agent.failure_in(response):
        agent.fail_start(failure)
    elif not session.session_id:
        agent.fail_start("the agent answered session/new with no sessionId")
    else:
        _on_opened(agent, session)


def _on_opened(agent: AcpConnection, session: Session) -> None:
    if reason := agent.quirks.check_session(agent, session):
        agent.fail_start(reason)
    else:
        settings.configure_new_session(agent, session)
