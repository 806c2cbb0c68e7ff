"""Joins the chunks that an agent streams into messages."""

from acpmuxctl.wire import Json


def block_text(block: Json) -> str:
    return block["text"] if block["type"] == "text" else f"[{block['type']}]"
