"""Handles lines that the hub cannot decode, but on which a turn depends."""

import re

from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.common.types import Json

REASON = "acpmux could not read this call: it is too large, nested too deep or not valid JSON."

_FIRST_TYPE = re.compile(rb'\s*\{\s*"type"\s*:\s*"(\w+)"')


def _texts(key: str, data: bytes) -> list[str]:
    found = re.findall(rb'"%b"\s*:\s*"([\w.:-]{1,200})"' % key.encode(), data)
    return [text.decode() for text in found]


def _is_of_type(kind: str, head: bytes, tail: bytes) -> bool:
    """True if the line has that `type`. Its first key counts most: arguments may hold any key."""
    first = _FIRST_TYPE.match(head)
    return first[1].decode() == kind if first else kind in _texts("type", head + tail)


def refuse_request(claude: ClaudeConnection, head: bytes, tail: bytes) -> None:
    """Denies a control request, given the first and last bytes of its line."""
    before_arguments = head.partition(b'"request"')[0]
    ids = _texts("request_id", before_arguments) or _texts("request_id", tail)[-1:]
    if not ids or not _is_of_type("control_request", head, tail):
        return
    subtype = "".join(_texts("subtype", head)[:1])
    if subtype == "can_use_tool":
        claude.reply(ids[0], {"behavior": "deny", "message": REASON})
    elif subtype == "hook_callback":
        claude.reply(ids[0], {"decision": "block", "reason": REASON})
    else:
        claude.refuse(ids[0], REASON)


def as_result(head: bytes, tail: bytes) -> Json | None:
    """Rebuilds a `result`, which can be unreadable as it repeats each denied call's arguments."""
    if not _is_of_type("result", head, tail):
        return None
    edges = head + tail
    return {
        "type": "result",
        "is_error": bool(re.search(rb'"is_error"\s*:\s*true', edges)),
        "terminal_reason": "".join(_texts("terminal_reason", edges)[-1:]),
    }
