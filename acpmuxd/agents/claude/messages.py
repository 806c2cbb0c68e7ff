"""Converts the messages of the model and its subagents to ACP updates."""

from acpmuxd.agents.claude import own_work, plans, turns, usage
from acpmuxd.agents.claude.access.background_shells import background_command
from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import Block, CallUsage, Message, MessageFrame, Result
from acpmuxd.agents.claude.tool_calls import ended_call, started_call
from acpmuxd.agents.translator import is_own_tool
from acpmuxd.agents.work import is_work
from acpmuxd.common.json_access import object_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Remark, Update, Worked

_CHUNKS = {"text": "agent_message_chunk", "thinking": "agent_thought_chunk"}
"""The ACP update for each block type, which is also the key of the block's text."""


def _update(claude: ClaudeConnection, parent: str, kind: str, fields: Json) -> None:
    body = {"sessionUpdate": kind, **fields}
    if parent:
        body["_meta"] = {"acpmux": {"parentToolCallId": parent}}
    elif kind != "tool_call_update":
        turns.start_own_turn_if_silent(claude)
    claude.events.append(Update(kind, body, by_subagent=bool(parent)))


def _chunk(
    claude: ClaudeConnection, parent: str, message_id: str, block_type: str, text: str
) -> None:
    if text and block_type in _CHUNKS:
        fields = {"content": {"type": "text", "text": text}, "messageId": message_id}
        _update(claude, parent, _CHUNKS[block_type], fields)


def on_stream_event(claude: ClaudeConnection, frame: Json) -> None:
    # Subagents run side by side, so their messages are taken whole.
    if text_at(frame, "parent_tool_use_id"):
        return
    event = object_at(frame, "event")
    if event.get("type") == "content_block_delta":
        delta = object_at(event, "delta")
        block_type = text_at(delta, "type").removesuffix("_delta")
        _chunk(claude, "", claude.state.streamed_message, block_type, text_at(delta, block_type))
    elif event.get("type") == "message_start":
        claude.state.streamed_message = text_at(event, "message", "id")
        usage.on_call_started(claude, Message.parse(event.get("message")))
    # Claude Code itself closes a stream that was cut off, with no stop reason.
    elif event.get("type") == "message_delta" and text_at(event, "delta", "stop_reason"):
        usage.on_call_ended(claude, CallUsage.parse(event.get("usage")))


def on_assistant(claude: ClaudeConnection, frame: MessageFrame) -> None:
    parent, message = frame.parent_tool_use_id, frame.message
    if frame.is_api_error_message:  # The text is Claude Code's, and the `result` repeats it.
        if parent:
            text = " ".join(block.text for block in message.content)
            claude.events.append(Remark(f"a subagent failed: {text:.500}"))
        else:
            claude.state.api_error = frame.error[:100]
        return
    if claude.state.context_news and frame.is_from_slash_command:
        return  # A compaction prints again what earlier slash commands printed.
    if parent:
        usage.on_subagent_message(claude, message)
    for block in message.content:
        if block.type == "tool_use":
            _on_tool_use(claude, parent, block)
        elif parent or message.id != claude.state.streamed_message:
            text = block.thinking if block.type == "thinking" else block.text
            _chunk(claude, parent, message.id, block.type, text)


def on_context_changed(claude: ClaudeConnection, how: str) -> None:
    claude.events.append(Remark(f"the context was {how}"))
    claude.state.context_news = f"Context {how}."


def before_result(claude: ClaudeConnection, result: Result) -> None:
    """Gives `/clear` and `/compact` a reply, or the previous turn's would pass for theirs."""
    news, claude.state.context_news = claude.state.context_news, ""
    if news and result.local_command and not result.result:
        _chunk(claude, "", result.uuid, "text", news)


def _on_tool_use(claude: ClaudeConnection, parent: str, block: Block) -> None:
    call_id, name, arguments = block.id, block.name, block.input
    _update(claude, parent, "tool_call", started_call(call_id, name, arguments))
    line = text_at(arguments, "command") if name == "Bash" else ""
    starts_task = background_command(name, arguments) is not None
    if is_work(name, is_own_tool=is_own_tool(name), shell_line=line, starts_task=starts_task):
        claude.events.append(Worked())
    own_work.on_tool_call(claude, name)
    if not parent:
        plans.on_tool_call(claude, call_id, name, arguments)


def on_user(claude: ClaudeConnection, frame: MessageFrame) -> None:
    parent, details = frame.parent_tool_use_id, frame.tool_use_result
    for block in frame.message.content:
        if block.type != "tool_result":
            continue
        call = ended_call(block, details)
        _update(claude, parent, "tool_call_update", call)
        if not parent:
            turns.on_tool_boundary(claude)
        if (entries := plans.on_tool_result(claude, call, details)) is not None:
            _update(claude, parent, "plan", {"entries": entries})
