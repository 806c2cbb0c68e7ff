"""Finding whose frame a line is that cannot be decoded, from its two ends."""

import json
import re

_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|[{}\[\]]')
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[ !#-\[\]-~]*")'
_OTHER_MEMBER = rb',\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*'
_ID_AT_END = re.compile(rb"[{,]\s*" + _ID + rb"\s*(?:" + _OTHER_MEMBER + rb")*}\s*$")


def outline(head: bytes, tail: bytes) -> tuple[int | str | None, set[str]]:
    """The frame's own id, and the names of the members that are seen at its top level."""
    found, names, depth = None, set(), 0
    for token in _TOKEN.finditer(head if head.lstrip().startswith(b"{") else b""):
        depth += (token[0] in (b"{", b"[")) - (token[0] in (b"}", b"]"))
        if depth == 1 and head[token.end() :].lstrip().startswith(b":"):
            names.add(token[0][1:-1].decode(errors="replace"))
            found = found or re.compile(_ID).match(head, token.start())
    if names and (found := found or _ID_AT_END.search(tail)):
        text = found[1]
        return json.loads(text) if text.startswith(b'"') else int(text), names
    return None, names
