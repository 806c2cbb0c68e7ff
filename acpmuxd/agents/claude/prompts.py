"""Writes a prompt or steer, given as ACP content blocks, as a `user` frame."""

from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.content import as_text
from acpmuxd.common.json_access import object_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import SendPrompt, SendSteer

_BINARY_BLOCKS = {
    "image/png": "image",
    "image/jpeg": "image",
    "image/gif": "image",
    "image/webp": "image",
    "application/pdf": "document",
}


def _block(claude: ClaudeConnection, block: Json) -> Json:
    if block["type"] == "text":
        return {"type": "text", "text": block["text"]}
    holder = object_at(block, "resource") or block
    media_type = text_at(holder, "mimeType")
    data = text_at(holder, "data") or text_at(holder, "blob")
    if data and media_type in _BINARY_BLOCKS:
        source = {"type": "base64", "media_type": media_type, "data": data}
        return {"type": _BINARY_BLOCKS[media_type], "source": source}
    return as_text(block, claude.events)


def write_message(claude: ClaudeConnection, command: SendPrompt | SendSteer) -> None:
    # Claude Code looks for commands and `@file` in the last block, which must not be an attachment.
    blocks = sorted(command.content, key=lambda block: block["type"] == "text")
    preamble = command.preamble if isinstance(command, SendPrompt) else []
    message = {"role": "user", "content": [_block(claude, block) for block in preamble + blocks]}
    frame: Json = {"type": "user", "uuid": command.delivery_id, "message": message}
    if command.literal or not any(block["type"] == "text" for block in blocks):
        frame["client_composed"] = True
    claude.outgoing.append(frame)
