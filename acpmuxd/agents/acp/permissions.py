"""An agent's permission requests. Those for the hub's own MCP tools never reach the hub."""

from typing import Any

from acpmuxd.agents.acp import tool_calls
from acpmuxd.agents.acp.link import INVALID_PARAMS, Link
from acpmuxd.agents.acp.shapes import is_option, is_tool_call
from acpmuxd.agents.codex import hook
from acpmuxd.common.json_access import list_at, object_at
from acpmuxd.common.types import Json
from acpmuxd.core.access.permission_requests import allowing_once
from acpmuxd.core.agent.events import PermissionAsked, PermissionWithdrawn


def on_request(link: Link, request_id: Any, params: Json) -> None:
    call = object_at(params, "toolCall")
    options = [option for option in list_at(params, "options") if is_option(option)]
    if not is_tool_call(call) or not options:
        error = {"code": INVALID_PARAMS, "message": "expected a toolCall and options"}
        link.send(id=request_id, error=error)
        return
    once = allowing_once(options)
    if link.state.turn and link.state.turn.cancelled:
        _reply(link, request_id, None)
    elif once is not None and tool_calls.is_own(link, call):
        _reply(link, request_id, once)
    else:
        # Not the agent's id, which it may use again while an answer is still on its way.
        link.state.last_id += 1
        key = str(link.state.last_id)
        allow = [option["optionId"] for option in options if option["kind"].startswith("allow")]
        link.state.permissions[key] = {"id": request_id, "allow": allow}
        call = tool_calls.completed(link, call)
        link.events.append(
            PermissionAsked(key, call, options, gate_inputs=hook.gate_inputs(call, link.setup))
        )


def _reply(link: Link, request_id: Any, option_id: str | None) -> None:
    outcome = {"outcome": "cancelled"}
    if option_id is not None:
        outcome = {"outcome": "selected", "optionId": option_id}
    link.send(id=request_id, result={"outcome": outcome})


def answer(link: Link, key: str, option_id: str | None) -> None:
    if asked := link.state.permissions.pop(key, None):
        _reply(link, asked["id"], option_id)
        if link.state.turn is not None and option_id and option_id not in asked["allow"]:
            link.state.turn.denied = True


def withdraw(link: Link, keys: list[str]) -> None:
    for key in keys:
        answer(link, key, None)
        link.events.append(PermissionWithdrawn(key))


def on_request_cancelled(link: Link, params: Json) -> None:
    asked = link.state.permissions
    withdraw(link, [key for key in asked if asked[key]["id"] == params.get("requestId")])
