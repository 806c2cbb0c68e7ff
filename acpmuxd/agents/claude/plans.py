"""Shows the model's to-do list as an ACP plan. TodoWrite gives it whole, a Task tool one item."""

from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import ToolDetails, ToolInput
from acpmuxd.common.types import Json

_STATUSES = ("pending", "in_progress", "completed")


def _entry(content: str, status: str) -> Json:
    status = status if status in _STATUSES else "pending"
    return {"content": content, "status": status, "priority": "medium"}


def on_tool_call(claude: ClaudeConnection, call_id: str, name: str, arguments: Json) -> None:
    if name == "TodoWrite":
        entries = [_entry(todo.content, todo.status) for todo in ToolInput.parse(arguments).todos]
        claude.state.plan_calls[call_id] = {"entries": entries}
    elif name in ("TaskCreate", "TaskUpdate"):
        task = ToolInput.parse(arguments)
        change = {"taskId": task.task_id, "subject": task.subject, "status": task.status}
        claude.state.plan_calls[call_id] = change


def on_tool_result(claude: ClaudeConnection, call: Json, details: ToolDetails) -> list[Json] | None:
    """Returns the plan's entries, if the call that has just ended changed them."""
    state = claude.state
    change = state.plan_calls.pop(call["toolCallId"], None)
    if change is None or call["status"] == "failed":
        return None
    if "entries" in change:
        state.plan = {str(number): entry for number, entry in enumerate(change["entries"])}
        return list(state.plan.values())
    key = change["taskId"] or details.task.id
    old = state.plan.get(key, {})
    subject = change["subject"] or old.get("content")
    if not subject:  # An item from before this process.
        return None
    state.plan[key] = _entry(subject, change["status"] or old.get("status", ""))
    if change["status"] == "deleted":
        del state.plan[key]
    return list(state.plan.values())
