"""Following an agent's open tool calls, so that their rows and permission requests stand alone."""

import orjson

from acpmuxd.agents.acp.link import CODEX, OPENCODE, Link
from acpmuxd.agents.acp.paths import with_all_paths
from acpmuxd.agents.acp.shapes import TOOL_KINDS
from acpmuxd.agents.content import TITLE_CHARACTERS, tool_text
from acpmuxd.agents.translator import OWN_MCP_SERVER, is_own_tool
from acpmuxd.common.json_access import at, object_at, objects_at, text_at
from acpmuxd.common.text import one_line
from acpmuxd.common.types import Json

# All of this is saved with every step of the hub, so it is kept small.
MAX_OPEN_CALLS = 64
MAX_FIELD_BYTES = 4096
MAX_OUTPUT_CHARACTERS = 4096


def on_update(link: Link, kind: str, call: Json, child: str) -> None:
    """Remembers what a permission request may leave out, and tidies `call` in place."""
    calls, call_id = link.state.tool_calls, call["toolCallId"]
    if kind == "tool_call":
        calls[call_id] = {"own": _starts_own_tool(link, call), "fields": {}, "output": ""}
        calls[call_id]["of"] = child
        if len(calls) > MAX_OPEN_CALLS:
            del calls[next(iter(calls))]
    _make_portable(call)
    if (known := calls.get(call_id)) is None:
        return
    for key in ("title", "kind", "rawInput"):
        if call.get(key):
            known["fields"].pop(key, None)
            if len(orjson.dumps(call[key])) <= MAX_FIELD_BYTES:
                known["fields"][key] = call[key]
    known["status"] = call.get("status") or known.get("status")
    if known["own"]:
        _show_own_tool(call, object_at(known, "fields", "rawInput"))
    output = known["output"] + text_at(call, "_meta", "terminal_output_delta", "data")
    known["output"] = output[-MAX_OUTPUT_CHARACTERS:]
    if call.get("status") in ("completed", "failed"):
        del calls[call_id]
        if output and not call.get("content"):
            call["content"] = [tool_text(known["output"])]
        _note_shells(link, link.state.shells)


def on_turn_ended(link: Link, ended_well: bool) -> None:
    """A command that still runs is work that sleep would destroy."""
    state = link.state
    running = [
        call_id
        for call_id, known in state.tool_calls.items()
        if (known.get("status"), known["fields"].get("kind")) == ("in_progress", "execute")
    ]
    if not ended_well:  # Agents do not close the calls that a cancel or an error cut off.
        for call_id in set(running) - set(state.shells):
            state.tool_calls[call_id]["status"] = None
    _note_shells(link, running if ended_well else state.shells)


def _note_shells(link: Link, call_ids: list[str]) -> None:
    state = link.state
    shells = [call_id for call_id in call_ids if call_id in state.tool_calls]
    link.set_own_work(shells, state.subagents)


def _make_portable(call: Json) -> None:
    if call.get("kind") not in (None, *TOOL_KINDS):
        call["kind"] = "other"
    if call.get("content"):  # The hub offers no terminals, so no client could show one.
        call["content"] = [part for part in call["content"] if part["type"] != "terminal"]


def _show_own_tool(call: Json, raw_input: Json) -> None:
    arguments = object_at(raw_input, "arguments") or raw_input
    if description := one_line(text_at(arguments, "description"), TITLE_CHARACTERS):
        call["title"] = description
    if result := object_at(call, "rawOutput", "result"):  # Codex's wrapper.
        blocks = objects_at(result, "content")
        call["content"] = [tool_text(text_at(block, "text")) for block in blocks]
        call["rawOutput"] = result.get("structuredContent")


def _starts_own_tool(link: Link, call: Json) -> bool:
    """Codex and opencode say whose tool it is when the call starts, and not when they ask."""
    if at(call, "_meta", "is_mcp_tool_call") is True:
        return text_at(call, "rawInput", "server") == OWN_MCP_SERVER
    # Until it has read the model's arguments, opencode titles a call with the tool's name.
    return _names_own_tool(call) or (
        link.state.agent_name == OPENCODE
        and call.get("kind") == "other"
        and not call.get("rawInput")
        and is_own_tool(call["title"], prefix=f"{OWN_MCP_SERVER}_")
    )


def _names_own_tool(call: Json) -> bool:
    return (
        is_own_tool(text_at(call, "name"))
        or text_at(call, "_meta", "gemini-cli", "mcp", "server_name") == OWN_MCP_SERVER
    )


def is_own(link: Link, call: Json) -> bool:
    """Goes only by what the agent's program writes: the model chooses titles and arguments."""
    return at(link.state.tool_calls, call["toolCallId"], "own") or _names_own_tool(call)


def completed(link: Link, call: Json) -> Json:
    """A permission request's call, with what earlier updates said of it. It may be a bare id."""
    _make_portable(call)
    given = {key: value for key, value in call.items() if value is not None}
    earlier = object_at(link.state.tool_calls, call["toolCallId"], "fields")
    call = earlier | given
    if link.state.agent_name == CODEX and text_at(call, "rawInput", "command"):
        call["rawInput"] = call["rawInput"] | {"leavesSandbox": True}  # Or it would not ask.
    return with_all_paths(link.state, call)
