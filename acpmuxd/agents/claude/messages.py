"""What the model and its subagents say and do, as ACP updates."""

from acpmuxd.agents.claude import own_work, plans, turns
from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.tool_calls import ended_call, started_call
from acpmuxd.common.json_access import object_at, objects_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Remark, Update

_CHUNKS = {"text": "agent_message_chunk", "thinking": "agent_thought_chunk"}
"""By block type, which is also the key of the block's text."""


def _parent(frame: Json) -> str:
    return text_at(frame, "parent_tool_use_id")


def _update(claude: ClaudeConnection, parent: str, kind: str, fields: Json) -> None:
    body = {"sessionUpdate": kind, **fields}
    if parent:
        body["_meta"] = {"acpmux": {"parentToolCallId": parent}}
    elif kind != "tool_call_update":
        turns.before_work(claude)
    claude.events.append(Update(kind, body, by_subagent=bool(parent)))


def _chunk(
    claude: ClaudeConnection, parent: str, message_id: str, block_type: str, block: Json
) -> None:
    if block_type in _CHUNKS and (text := text_at(block, block_type)):
        fields = {"content": {"type": "text", "text": text}, "messageId": message_id}
        _update(claude, parent, _CHUNKS[block_type], fields)


def on_stream_event(claude: ClaudeConnection, frame: Json) -> None:
    if _parent(frame):  # Subagents run side by side, so their messages are taken whole.
        return
    event = object_at(frame, "event")
    if event.get("type") == "content_block_delta":
        delta = object_at(event, "delta")
        block_type = text_at(delta, "type").removesuffix("_delta")
        _chunk(claude, "", claude.state.streamed_message, block_type, delta)
    elif event.get("type") == "message_start":
        claude.state.streamed_message = text_at(event, "message", "id")


def on_assistant(claude: ClaudeConnection, frame: Json) -> None:
    parent, message_id = _parent(frame), text_at(frame, "message", "id")
    blocks = objects_at(frame, "message", "content")
    if frame.get("is_api_error_message"):  # Claude Code's words, which the `result` repeats.
        if parent:
            text = " ".join(text_at(block, "text") for block in blocks)
            claude.events.append(Remark(f"a subagent failed: {text:.500}"))
        else:
            claude.state.api_error = text_at(frame, "error")[:100]
        return
    if claude.state.context_news and "local_command_source" in frame:
        return  # A compaction prints again what earlier slash commands printed.
    for block in blocks:
        if block.get("type") == "tool_use":
            _on_tool_use(claude, parent, block)
        elif parent or message_id != claude.state.streamed_message:
            _chunk(claude, parent, message_id, text_at(block, "type"), block)


def on_context_changed(claude: ClaudeConnection, how: str) -> None:
    claude.events.append(Remark(f"the context was {how}"))
    claude.state.context_news = f"Context {how}."


def before_result(claude: ClaudeConnection, result: Json) -> None:
    """`/clear` and `/compact` have no reply, so the previous turn's would pass for theirs."""
    news, claude.state.context_news = claude.state.context_news, ""
    if news and result.get("local_command") and not result.get("result"):
        _chunk(claude, "", text_at(result, "uuid"), "text", {"text": news})


def _on_tool_use(claude: ClaudeConnection, parent: str, block: Json) -> None:
    call_id, name = text_at(block, "id"), text_at(block, "name")
    arguments = object_at(block, "input")
    _update(claude, parent, "tool_call", started_call(call_id, name, arguments))
    own_work.on_tool_call(claude, name)
    if not parent:
        plans.on_tool_call(claude, call_id, name, arguments)


def on_user(claude: ClaudeConnection, frame: Json) -> None:
    parent, details = _parent(frame), frame.get("tool_use_result")
    for block in objects_at(frame, "message", "content"):
        if block.get("type") != "tool_result":
            continue
        call = ended_call(block, details)
        _update(claude, parent, "tool_call_update", call)
        if not parent:
            turns.on_tool_boundary(claude)
        if (entries := plans.on_tool_result(claude, call, details)) is not None:
            _update(claude, parent, "plan", {"entries": entries})
