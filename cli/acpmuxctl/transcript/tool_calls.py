"""Puts each tool call together from its records."""

from acpmuxctl.transcript.messages import block_text
from acpmuxctl.wire import Json
from acpmuxd.common.text import one_line

CALL_KINDS = ("tool_call", "tool_call_update", "permission_request", "permission_decision")


class ToolCall:
    """One tool call and its permission request, as far as their records have come."""

    __slots__ = ("fields", "permission", "seq", "turn_id")

    def __init__(self, first: Json) -> None:
        self.seq: int = first["seq"]
        self.turn_id: str | None = first["turnId"]
        self.fields: Json = {}
        self.permission: Json | None = None
        """The permission request, or its decision once there is one."""

    def update(self, fields: Json) -> None:
        self.fields.update((key, value) for key, value in fields.items() if value is not None)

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


class ToolCalls(dict[str, ToolCall]):
    """Tool calls by their own id, and by the id of their permission request."""

    def add(self, record: Json) -> ToolCall | None:
        """Returns the call that this record begins or updates, or None for an unknown call."""
        msg = record["msg"]
        match record["kind"]:
            case "tool_call":
                self[msg["toolCallId"]] = begun = ToolCall(record)
                begun.update({"status": "pending"} | msg)
                return begun
            case "tool_call_update" if call := self.get(msg["toolCallId"]):
                call.update(msg)
            case "permission_request" if call := self.get(str(msg["toolCall"].get("toolCallId"))):
                call.fields = msg["toolCall"] | call.fields
                self[msg["requestId"]], call.permission = call, msg
            case "permission_request":
                self[msg["requestId"]] = call = ToolCall(record)
                call.permission = msg
                call.update(msg["toolCall"] | {"title": msg["title"]})
            case "permission_decision" if call := self.get(msg["requestId"]):
                call.permission = msg
            case _:
                return None
        return call
