"""Methods about the hub and the connection."""

import asyncio
import os

from acpmuxd import __version__
from acpmuxd.common.types import Json
from acpmuxd.core.access import authorization
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "audio": False, "embeddedContext": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "delete": {}},
}


@handles("initialize")
async def initialize(call: Call, params: requests.Initialize) -> Json:
    peer, callers = call.peer, call.services.callers
    options = params.meta and params.meta.acpmux
    if claim := options and options.caller_session:
        peer.caller = callers.by_token(peer.caller, claim.session_id, claim.token)
    caller = peer.caller
    callers.note_login(caller, peer.pid)
    about = {
        "version": __version__,
        "caller": {"kind": caller.kind, "origin": caller.origin, "sessionId": caller.chat_id},
        "warning": call.services.host.config_warning(caller),
    }
    return {
        "protocolVersion": 1,
        "agentCapabilities": _CAPABILITIES,
        "agentInfo": {"name": "acpmux", "version": __version__},
        "authMethods": [],
        "_meta": {"acpmux": about},
    }


@handles("_acpmux/narrow")
async def narrow(call: Call, params: requests.Narrow) -> Json:
    call.peer.caller = authorization.with_origin(call.peer.caller, params.origin, params.peer_name)
    return {}


@handles("$/cancel_request")
async def cancel_request(call: Call, params: requests.CancelRequest) -> Json:
    call.peer.cancel_request(params.request_id)
    return {}


@handles("_acpmux/status")
async def status(call: Call, params: requests.Nothing) -> Json:
    return call.services.host.status()


@handles("_acpmux/reload")
async def reload(call: Call, params: requests.Nothing) -> Json:
    return call.services.host.reload_config()


@handles("_acpmux/shutdown")
async def shutdown(call: Call, params: requests.Nothing) -> Json:
    asyncio.get_running_loop().call_soon(call.services.host.stop)  # After this answer.
    return {}


@handles("_acpmux/backup")
async def backup(call: Call, params: requests.Backup) -> Json:
    path = os.path.join(os.path.expanduser("~"), os.path.expanduser(params.path))
    real_path, size = await call.services.host.back_up(path)
    return {"path": real_path, "bytes": size}


@handles("_acpmux/schema")
async def schema(call: Call, params: requests.Nothing) -> Json:
    from acpmuxd.server.schema import build_schema  # See preload.py.

    return build_schema()


@handles("_acpmux/mcp")
async def mcp(call: Call, params: requests.Mcp) -> Json:
    from acpmuxd.server.mcp.server import serve  # See preload.py.

    return await serve(call, params)
