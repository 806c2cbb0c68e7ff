"""The parts of a tool call's rows: its mark, its arguments and its output."""

import orjson

from acpmuxctl.transcript.messages import block_text
from acpmuxctl.transcript.rows import BAD, GOOD, MUTED, OWN_TURN, URGENT, Span
from acpmuxctl.wire import Json

MARKS: dict[str, Span] = {
    "ok": ("✓ ", GOOD),
    "failed": ("✗ ", BAD),
    "running": ("● ", OWN_TURN),
    "asking": ("? ", URGENT),
    "unfinished": ("· ", MUTED),
}


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


def _prefixed(prefix: str, text: str) -> str:
    return prefix + text.removesuffix("\n").replace("\n", "\n" + prefix)


def arguments(call: Json) -> list[Span]:
    """Returns what the call would do. Escapes are shown, since removing one could hide words."""
    given = call.get("rawInput")
    if isinstance(given, dict):
        lines = [f"{name}: {_as_text(value)}" for name, value in given.items()]
    else:
        lines = [] if given is None else [_as_text(given)]
    paragraphs = [(text, "") for text in lines]
    for part in call.get("content") or ():
        if part["type"] == "diff":
            paragraphs.append((part["path"], "bold"))
            if part.get("oldText"):
                paragraphs.append((_prefixed("- ", part["oldText"]), BAD))
            paragraphs.append((_prefixed("+ ", part["newText"]), GOOD))
    return [(text.replace("\x1b", "␛"), style) for text, style in paragraphs]


def output(call: Json) -> list[str]:
    parts = call.get("content") or ()
    texts = [block_text(part["content"]) for part in parts if part["type"] == "content"]
    return texts or ([_as_text(call["rawOutput"])] if call.get("rawOutput") else [])
