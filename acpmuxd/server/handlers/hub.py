"""Methods about the hub and the connection."""

import asyncio
import os
import shutil
from dataclasses import replace

from acpmuxd import __version__
from acpmuxd.agents.harnesses import BUILT_IN, Harness
from acpmuxd.core.frames import Json
from acpmuxd.core.prompts import HUB_NAME
from acpmuxd.core.text import printable
from acpmuxd.protocol import requests as ask
from acpmuxd.server import identity
from acpmuxd.server.calls import Call, handles, invalid
from acpmuxd.server.connection import Connection
from acpmuxd.server.mcp.server import serve
from acpmuxd.server.schema import build_schema

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "audio": False, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "delete": {}},
}


def _config_error(call: Call) -> str | None:
    call.hub.config.refresh()
    error = call.hub.config.error
    return printable(f"{error.message}. {error.hint}") if error else None


def _program(harness: Harness) -> str:
    """Only the caller knows its PATH, and only the hub the one that a harness may set instead."""
    name = harness.argv[0]
    return ("PATH" in harness.env and shutil.which(name, path=harness.env["PATH"])) or name


@handles("initialize")
async def initialize(call: Call, params: ask.Initialize) -> Json:
    peer, options = call.peer, params.meta and params.meta.acpmux
    if options and options.caller_session:
        peer.caller = identity.by_token(call.hub, peer.caller, options.caller_session)
    caller, error = peer.caller, _config_error(call)
    if caller.is_person and isinstance(peer, Connection):
        identity.note_login(call.hub, peer.transport.get_extra_info("socket"))
    about = {
        "version": __version__,
        "caller": {"kind": caller.kind, "origin": caller.origin, "sessionId": caller.chat_id},
        # With no good config at all, each call is refused with this instead.
        "warning": error if caller.is_person and call.hub.config.ever_good else None,
    }
    return {
        "protocolVersion": 1,
        "agentCapabilities": _CAPABILITIES,
        "agentInfo": {"name": "acpmux", "version": __version__},
        "authMethods": [],
        "_meta": {"acpmux": about},
    }


@handles("_acpmux/narrow")
async def narrow(call: Call, params: ask.Narrow) -> Json:
    peer = call.peer
    if peer.caller.origin != "local":
        raise invalid("this connection already has its origin", "An origin cannot be changed.")
    name = params.peer_name if params.peer_name.casefold() != HUB_NAME else "peer"
    peer.caller = replace(peer.caller, origin=params.origin, peer_name=name)
    return {}


@handles("$/cancel_request")
async def cancel_request(call: Call, params: ask.CancelRequest) -> Json:
    call.peer.cancel_request(params.request_id)
    return {}


@handles("_acpmux/status")
async def status(call: Call, params: ask.Nothing) -> Json:
    hub, error = call.hub, _config_error(call)
    hub.writer.flush()
    return {
        "version": __version__,
        "pid": os.getpid(),
        "startedAt": hub.started_at,
        "runBySystemd": hub.home.run_by_systemd,
        "launcher": hub.jobs.supervisor.launcher,
        "launcherReason": printable(hub.jobs.supervisor.why),
        "socket": hub.home.socket,
        "stateDir": printable(hub.home.state_dir),
        "configFile": printable(hub.home.config_file),
        "configError": error,
        "defaultHarness": hub.config.values.default_harness,
        "harnesses": {
            name: {
                "kind": harness.kind,
                "program": printable(_program(harness)),
                "installHint": harness.install_hint,
                "builtIn": name in BUILT_IN,
            }
            for name, harness in hub.config.harnesses.items()
        },
        "sessions": hub.database.chats.count(),
        "liveAgents": hub.live_agents,
        "runningTasks": len(hub.tasks.running),
    }


@handles("_acpmux/reload")
async def reload(call: Call, params: ask.Nothing) -> object:
    call.hub.config.require_good()
    return await status(call, params)


@handles("_acpmux/shutdown")
async def shutdown(call: Call, params: ask.Nothing) -> Json:
    asyncio.get_running_loop().call_soon(call.hub.stop)
    return {}


@handles("_acpmux/schema")
async def schema(call: Call, params: ask.Nothing) -> Json:
    return build_schema()


@handles("_acpmux/mcp")
async def mcp(call: Call, params: ask.Mcp) -> Json:
    return await serve(call, params)
