"""An agent's permission requests. Those for the hub's own MCP tools never reach the hub."""

from typing import Any

from acpmuxd.agents.acp.link import INVALID_PARAMS, Link
from acpmuxd.agents.acp.shapes import is_option, is_tool_call
from acpmuxd.agents.loose import at, list_at, object_at, text_at
from acpmuxd.agents.own_tools import is_own_tool
from acpmuxd.agents.translator import OWN_MCP_SERVER
from acpmuxd.core.events import PermissionAsked, PermissionWithdrawn
from acpmuxd.core.frames import Json

OPENCODE = "OpenCode"
MAX_OWN_TOOL_CALLS = 64


def watch_tool_call(link: Link, kind: str, call: Json) -> None:
    """Codex and opencode say whose tool it is when the call starts, and not when they ask."""
    own, call_id = link.state.own_tool_calls, call["toolCallId"]
    if call_id in own and (kind == "tool_call" or call.get("status") in ("completed", "failed")):
        own.remove(call_id)
    if kind == "tool_call" and _starts_own_tool(link, call):
        own.append(call_id)
        del own[:-MAX_OWN_TOOL_CALLS]


def _starts_own_tool(link: Link, call: Json) -> bool:
    if at(call, "_meta", "is_mcp_tool_call") is True:
        return text_at(call, "rawInput", "server") == OWN_MCP_SERVER
    # Until it has read the model's arguments, opencode titles a call with the tool's name.
    return (
        link.state.agent_name == OPENCODE
        and call.get("kind") == "other"
        and not call.get("rawInput")
        and is_own_tool(call["title"], prefix=f"{OWN_MCP_SERVER}_")
    )


def _is_for_own_tool(link: Link, call: Json) -> bool:
    """Goes only by what the agent's program writes: the model chooses titles and arguments."""
    return (
        call["toolCallId"] in link.state.own_tool_calls
        or is_own_tool(text_at(call, "name"))
        or text_at(call, "_meta", "gemini-cli", "mcp", "server_name") == OWN_MCP_SERVER
    )


def on_request(link: Link, request_id: Any, params: Json) -> None:
    call = object_at(params, "toolCall")
    options = [option for option in list_at(params, "options") if is_option(option)]
    if not is_tool_call(call) or not options:
        error = {"code": INVALID_PARAMS, "message": "expected a toolCall and options"}
        link.send(id=request_id, error=error)
        return
    once = [option["optionId"] for option in options if option["kind"] == "allow_once"]
    if at(link.state.turn, "cancelled"):
        _reply(link, request_id, None)
    elif once and _is_for_own_tool(link, call):
        _reply(link, request_id, once[0])
    else:
        # Not the agent's id, which it may use again while an answer is still on its way.
        link.state.last_id += 1
        key = str(link.state.last_id)
        link.state.permissions[key] = request_id
        link.events.append(PermissionAsked(key, call, options))


def _reply(link: Link, request_id: Any, option_id: str | None) -> None:
    outcome = {"outcome": "cancelled"}
    if option_id is not None:
        outcome = {"outcome": "selected", "optionId": option_id}
    link.send(id=request_id, result={"outcome": outcome})


def answer(link: Link, key: str, option_id: str | None) -> None:
    if key in link.state.permissions:
        _reply(link, link.state.permissions.pop(key), option_id)


def withdraw(link: Link, keys: list[str]) -> None:
    for key in keys:
        answer(link, key, None)
        link.events.append(PermissionWithdrawn(key))


def on_request_cancelled(link: Link, params: Json) -> None:
    asked = link.state.permissions
    withdraw(link, [key for key in asked if asked[key] == params.get("requestId")])
