"""Passes an agent's permission requests to the hub, and the hub's answers back.

A request for one of the hub's own MCP tools is allowed here.
"""

from typing import Any

from acpmuxd.agents.acp import tool_calls
from acpmuxd.agents.acp.connection import INVALID_PARAMS, AcpConnection
from acpmuxd.agents.acp.frames import PermissionParams
from acpmuxd.agents.acp.validate import PermissionOption, ToolCall
from acpmuxd.common.types import Json
from acpmuxd.core.access.permission_requests import allowing_once
from acpmuxd.core.agent.events import PermissionAsked, PermissionWithdrawn


def on_request(agent: AcpConnection, request_id: Any, params: Json) -> None:
    request = PermissionParams.parse(params)
    call, options = request.tool_call, list(filter(PermissionOption.accepts, request.options))
    if not ToolCall.accepts(call) or not options:
        error = {"code": INVALID_PARAMS, "message": "expected a toolCall and options"}
        agent.send(id=request_id, error=error)
        return
    once = allowing_once(options)
    if agent.state.turn and agent.state.turn.cancelled:
        _reply(agent, request_id, None)
    elif once is not None and tool_calls.is_own(agent, call):
        _reply(agent, request_id, once)
    else:
        # Not the agent's id, which it may use again while an answer is still on its way.
        agent.state.last_id += 1
        key = str(agent.state.last_id)
        allow = [option["optionId"] for option in options if option["kind"].startswith("allow")]
        agent.state.permissions[key] = {"id": request_id, "allow": allow}
        call = tool_calls.for_request(agent, call)
        gate_inputs = agent.quirks.gate_inputs(agent.setup, call)
        agent.events.append(PermissionAsked(key, call, options, gate_inputs=gate_inputs))


def _reply(agent: AcpConnection, request_id: Any, option_id: str | None) -> None:
    outcome = {"outcome": "cancelled"}
    if option_id is not None:
        outcome = {"outcome": "selected", "optionId": option_id}
    agent.send(id=request_id, result={"outcome": outcome})


def answer(agent: AcpConnection, key: str, option_id: str | None) -> None:
    if asked := agent.state.permissions.pop(key, None):
        _reply(agent, asked["id"], option_id)
        if agent.state.turn is not None and option_id and option_id not in asked["allow"]:
            agent.state.turn.denied = True


def withdraw(agent: AcpConnection, keys: list[str]) -> None:
    for key in keys:
        answer(agent, key, None)
        agent.events.append(PermissionWithdrawn(key))


def on_request_cancelled(agent: AcpConnection, params: Json) -> None:
    asked = agent.state.permissions
    withdraw(agent, [key for key in asked if asked[key]["id"] == params.get("requestId")])
