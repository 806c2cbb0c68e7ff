"""The model's to-do list as an ACP plan. TodoWrite gives all of it, the Task tools one item."""

from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.common.json_access import objects_at, text_at
from acpmuxd.common.types import Json

_STATUSES = ("pending", "in_progress", "completed")


def _entry(content: str, status: str) -> Json:
    status = status if status in _STATUSES else "pending"
    return {"content": content, "status": status, "priority": "medium"}


def on_tool_call(claude: ClaudeConnection, call_id: str, name: str, arguments: Json) -> None:
    if name == "TodoWrite":
        todos = objects_at(arguments, "todos")
        entries = [_entry(text_at(todo, "content"), text_at(todo, "status")) for todo in todos]
        claude.state.plan_calls[call_id] = {"entries": entries}
    elif name in ("TaskCreate", "TaskUpdate"):
        change = {key: text_at(arguments, key) for key in ("taskId", "subject", "status")}
        claude.state.plan_calls[call_id] = change


def on_tool_result(claude: ClaudeConnection, call: Json, details: object) -> list[Json] | None:
    """The plan's entries, if the call that has just ended changed them."""
    state = claude.state
    change = state.plan_calls.pop(call["toolCallId"], None)
    if change is None or call["status"] == "failed":
        return None
    if "entries" in change:
        state.plan = {str(number): entry for number, entry in enumerate(change["entries"])}
        return list(state.plan.values())
    key = change["taskId"] or text_at(details, "task", "id")
    old = state.plan.get(key, {})
    subject = change["subject"] or old.get("content")
    if not subject:  # An item from before this process.
        return None
    state.plan[key] = _entry(subject, change["status"] or old.get("status", ""))
    if change["status"] == "deleted":
        del state.plan[key]
    return list(state.plan.values())
