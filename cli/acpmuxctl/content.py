"""A prompt's content blocks, from the command line and back to text."""

import os
import sys

from acpmuxctl.failure import Failure, usage_error
from acpmuxctl.wire import MAX_LINE_BYTES, Json

_IMAGES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}


def text_block(text: str) -> Json:
    raw = sys.stdin.buffer.read(MAX_LINE_BYTES + 1) if text == "-" else os.fsencode(text)
    if not raw.strip():
        raise usage_error("the prompt is empty", "Give some text, or - and text on stdin.")
    return {"type": "text", "text": raw.decode(errors="replace")}


def file_block(path: str) -> Json:
    """The file travels in the prompt, so it also reaches another host."""
    from binascii import b2a_base64
    from urllib.parse import quote

    try:
        with open(path, "rb") as file:
            data = file.read(MAX_LINE_BYTES + 1)
    except OSError as error:
        raise Failure(
            "client.bad_file", f"cannot read {path}: {error.strerror}", "Check --attach."
        ) from None
    encoded = b2a_base64(data, newline=False).decode()
    if mime_type := _IMAGES.get(os.path.splitext(path)[1].lower()):
        return {"type": "image", "mimeType": mime_type, "data": encoded}
    resource = {"uri": "file://" + quote(os.fsencode(os.path.abspath(path)))}
    try:
        resource["text"] = data.decode()
    except UnicodeDecodeError:
        resource |= {"mimeType": "application/octet-stream", "blob": encoded}
    return {"type": "resource", "resource": resource}


def block_text(block: Json) -> str:
    return block["text"] if block["type"] == "text" else f"[{block['type']}]"
