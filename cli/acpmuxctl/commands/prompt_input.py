"""Builds a prompt's content blocks from the command line, stdin and attached files."""

import os
import select
import stat
import sys

from acpmuxctl.failure import Failure, usage_error
from acpmuxctl.output.console import console
from acpmuxctl.wire import Json
from acpmuxd.common.wire import MAX_LINE_BYTES

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def prompt_content(text: str, attachments: list[str]) -> list[Json]:
    if [text, *attachments].count("-") > 1:
        raise usage_error("- is given twice, but stdin can be read once", "Put one in a file.")
    return [text_block(text), *map(file_block, attachments)]


def warn_of_unread_stdin() -> None:
    """Warns if stdin has input. Reading it would take the rest of a `while read` loop's lines."""
    kind = os.fstat(0).st_mode
    if stat.S_ISFIFO(kind):
        poller = select.poll()
        poller.register(0, select.POLLIN)
        # Only a hang-up with no data is the end: a silent writer may yet write.
        has_input = poller.poll(0) != [(0, select.POLLHUP)]
    elif stat.S_ISREG(kind) or stat.S_ISSOCK(kind):
        from fcntl import ioctl
        from termios import FIONREAD

        has_input = any(ioctl(0, FIONREAD, bytes(4)))
    else:
        return
    if has_input:
        console.warn("stdin was left out of the prompt. To send it too, add: --attach -")


def warn_of_unconfirmed_files(content: list[Json]) -> None:
    """Warns a sender that will not stay to hear whether the agent can read its files."""
    if any(block["type"] == "image" or "blob" in block.get("resource", ()) for block in content):
        console.warn("not every agent reads every kind of file; the transcript names any left out")


def text_block(text: str) -> Json:
    raw = sys.stdin.buffer.read(MAX_LINE_BYTES + 1) if text == "-" else os.fsencode(text)
    if not raw.strip():
        raise usage_error("the prompt is empty", "Give some text, or - and text on stdin.")
    return {"type": "text", "text": raw.decode(errors="replace")}


def file_block(path: str) -> Json:
    """Returns a block with the file's content, which so reaches another host too."""
    from binascii import b2a_base64
    from mimetypes import guess_type
    from urllib.parse import quote

    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_LINE_BYTES + 1)
    except OSError as error:
        raise Failure(
            "client.bad_file", f"cannot read {path}: {error.strerror}", "Check --attach."
        ) from None
    encoded = b2a_base64(data, newline=False).decode()
    path = "/dev/stdin" if path == "-" else os.path.abspath(path)
    mime_type = guess_type(path)[0]
    if mime_type in _IMAGES:
        return {"type": "image", "mimeType": mime_type, "data": encoded}
    resource = {"uri": "file://" + quote(os.fsencode(path))}
    if mime_type == "application/pdf" or b"\0" in data:
        resource |= {"mimeType": mime_type or "application/octet-stream", "blob": encoded}
    else:
        resource["text"] = data.decode(errors="replace")
    return {"type": "resource", "resource": resource}
