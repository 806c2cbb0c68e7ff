"""Follows an agent's open tool calls, so that their rows and permission requests stand alone."""

import orjson

from acpmuxd.agents.acp.connection import AcpConnection
from acpmuxd.agents.acp.paths import with_all_paths
from acpmuxd.agents.content import TITLE_CHARACTERS, tool_text
from acpmuxd.agents.work import is_work
from acpmuxd.common.json_access import at, object_at, text_at
from acpmuxd.common.text import one_line
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import ContextReduced, Worked

TOOL_KINDS = (
    *("read", "search", "fetch", "think"),
    *("edit", "delete", "move", "execute", "switch_mode", "other"),
)

# The open calls are saved with every step of the hub, so they are kept small.
MAX_OPEN_CALLS = 64
MAX_FIELD_BYTES = 4096
MAX_OUTPUT_CHARACTERS = 4096


def on_update(agent: AcpConnection, kind: str, call: Json, subagent: str) -> None:
    """Remembers what a permission request may leave out, and tidies `call` in place."""
    calls, call_id = agent.state.tool_calls, call["toolCallId"]
    if kind == "tool_call":
        is_own_tool = agent.quirks.starts_own_tool(call)
        calls[call_id] = {"own": is_own_tool, "fields": {}, "output": "", "of": subagent}
        if len(calls) > MAX_OPEN_CALLS:
            del calls[next(iter(calls))]
        if not subagent and agent.quirks.starts_compaction(call):
            turn = agent.state.turn
            is_at_work = turn is not None and not turn.is_slash_command
            agent.events.append(ContextReduced("steer" if is_at_work else "prompt"))
    _make_portable(call)
    if (known := calls.get(call_id)) is None:
        return
    for key in ("title", "kind", "rawInput"):
        if call.get(key):
            known["fields"].pop(key, None)
            if len(orjson.dumps(call[key])) <= MAX_FIELD_BYTES:
                known["fields"][key] = call[key]
    known["status"] = call.get("status") or known.get("status")
    _report_work(agent, known, call)
    if known["own"]:
        _title_by_description(call, object_at(known, "fields", "rawInput"))
        agent.quirks.unwrap_result(call)
    output = known["output"] + text_at(call, "_meta", "terminal_output_delta", "data")
    known["output"] = output[-MAX_OUTPUT_CHARACTERS:]
    if call.get("status") in ("completed", "failed"):
        del calls[call_id]
        if output and not call.get("content"):
            call["content"] = [tool_text(known["output"])]
        _note_shells(agent, agent.state.shells)


def _report_work(agent: AcpConnection, known: Json, call: Json) -> None:
    """Judges a call once. A command is judged when its line is known, which may be at its end."""
    if known.get("judged"):
        return
    fields, line = known["fields"], ""
    raw_input = object_at(call, "rawInput") or object_at(fields, "rawInput")
    if fields.get("kind") == "execute":
        line = text_at(raw_input, "command")
        if not line and known["status"] not in ("completed", "failed"):
            return
        line = line or fields.get("title", "")
    known["judged"] = True
    if agent.quirks.is_housekeeping(call):
        return
    name = text_at(call, "name") or text_at(call, "_meta", "claudeCode", "toolName")
    starts_task = bool(line) and raw_input.get("run_in_background") is True
    if is_work(name, is_own_tool=known["own"], shell_line=line, starts_task=starts_task):
        agent.events.append(Worked())


def on_turn_ended(agent: AcpConnection, ended_well: bool) -> None:
    """Counts each command that still runs as the agent's own work, which sleep would destroy."""
    state = agent.state
    running = [
        call_id
        for call_id, known in state.tool_calls.items()
        if (known.get("status"), known["fields"].get("kind")) == ("in_progress", "execute")
    ]
    if not ended_well:  # Agents do not close the calls that a cancel or an error cut off.
        for call_id in set(running) - set(state.shells):
            state.tool_calls[call_id]["status"] = None
    _note_shells(agent, running if ended_well else state.shells)


def _note_shells(agent: AcpConnection, call_ids: list[str]) -> None:
    state = agent.state
    shells = [call_id for call_id in call_ids if call_id in state.tool_calls]
    agent.set_own_work(shells, state.subagents)


def _make_portable(call: Json) -> None:
    """Takes out of a call what a client of the hub could not show."""
    if call.get("kind") not in (None, *TOOL_KINDS):
        call["kind"] = "other"
    if call.get("content"):  # The hub offers no terminals, so no client could show one.
        call["content"] = [part for part in call["content"] if part["type"] != "terminal"]


def _title_by_description(call: Json, raw_input: Json) -> None:
    arguments = object_at(raw_input, "arguments") or raw_input
    if description := one_line(text_at(arguments, "description"), TITLE_CHARACTERS):
        call["title"] = description


def is_own(agent: AcpConnection, call: Json) -> bool:
    """True if a permission request is for one of the hub's MCP tools.

    Only what the agent's program writes counts: the model chooses titles and arguments.
    """
    started_as_own = at(agent.state.tool_calls, call["toolCallId"], "own")
    return started_as_own or agent.quirks.names_own_tool(call)


def for_request(agent: AcpConnection, call: Json) -> Json:
    """Returns a permission request's call, which may be a bare id, with what its updates said."""
    _make_portable(call)
    given = {key: value for key, value in call.items() if value is not None}
    earlier = object_at(agent.state.tool_calls, call["toolCallId"], "fields")
    return with_all_paths(agent.state, agent.quirks.amend_request(earlier | given))
