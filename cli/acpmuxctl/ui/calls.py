"""A tool call: its one row, and the whole of it."""

from dataclasses import dataclass, field

import orjson

from acpmuxctl.content import block_text
from acpmuxctl.ui.rows import BAD, GOOD, MUTED, OWN_TURN, URGENT, Span
from acpmuxctl.wire import Json
from acpmuxd.core.text import one_line

MARKS: dict[str, Span] = {
    "ok": ("✓ ", GOOD),
    "failed": ("✗ ", BAD),
    "running": ("● ", OWN_TURN),
    "asking": ("? ", URGENT),
    "unfinished": ("· ", MUTED),
}


@dataclass(slots=True)
class Call:
    """What the records of one call, and of the request to allow it, have said so far."""

    seq: int
    turn_id: str | None
    fields: Json = field(default_factory=dict)
    permission: Json | None = None
    """The request, and once there is one, with its decision."""

    def update(self, news: Json) -> None:
        self.fields.update((key, value) for key, value in news.items() if value is not None)

    def title(self) -> str:
        title = _text_at(self.fields, "rawInput", "description") or self.fields.get("title")
        return one_line(title or "a tool call", 200)

    def summary(self) -> str:
        match self.permission:
            case {"outcome": "denied", "by": by}:
                return "denied by you" if by == "person" else f"denied by the {by}"
            case {"outcome": "cancelled"}:
                return "the request was withdrawn"
            case dict(request) if "outcome" not in request:
                return "waiting for you"
        if summary := _text_at(self.fields, "rawOutput", "summary"):
            return one_line(summary, 200)
        match self.fields.get("content"):
            case [{"type": "content", "content": block}, *_]:
                lines = block_text(block)[:1000].split("\n")
                said = (line for line in lines if line.strip() and not line.startswith("```"))
                return one_line(next(said, ""), 200)
        return ""

    def state(self, turn_is_over: bool) -> str:
        outcome = self.permission.get("outcome") if self.permission else "allowed"
        status = self.fields.get("status")
        if outcome is None:
            return "asking"
        if status == "failed" or outcome == "denied":
            return "failed"
        if status == "completed":
            return "failed" if _text_at(self.fields, "rawOutput", "status") == "failed" else "ok"
        if status is None and self.permission and outcome == "allowed":
            return "ok"  # The hub's own question: nothing follows its answer.
        return "unfinished" if turn_is_over else "running"


def _text_at(fields: Json, outer: str, inner: str) -> str:
    holder = fields.get(outer)
    value = holder.get(inner) if isinstance(holder, dict) else None
    return value if isinstance(value, str) else ""


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()


def _prefixed(prefix: str, text: str) -> str:
    return prefix + text.removesuffix("\n").replace("\n", "\n" + prefix)


def arguments(call: Json) -> list[Span]:
    """What the call would do. Escapes are shown: dropping one would drop the words inside it."""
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
