"""Whether Claude Code has a shell, subagent, hook or schedule that sleep would destroy."""

from collections.abc import Iterator
from contextlib import contextmanager

from acpmuxd.agents.claude.access.hooks import HOOKS
from acpmuxd.agents.claude.connection import ClaudeConnection, ClaudeState, error_in
from acpmuxd.common.json_access import at, objects_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import OwnWorkChanged

SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
_MAX_HOOKS = 1000


def _is_pending(state: ClaudeState) -> bool:
    return bool(state.tasks or state.scheduled or state.running_hooks)


@contextmanager
def _changing(claude: ClaudeConnection) -> Iterator[ClaudeState]:
    was_pending = _is_pending(claude.state)
    yield claude.state
    if claude.state.ready and _is_pending(claude.state) != was_pending:
        claude.events.append(OwnWorkChanged(not was_pending))


def on_tasks_changed(claude: ClaudeConnection, frame: Json) -> None:
    tasks = [task for task in objects_at(frame, "tasks") if not task.get("ambient")]
    with _changing(claude) as state:
        state.tasks = [text_at(task, "task_id") for task in tasks]


def on_tool_call(claude: ClaudeConnection, name: str) -> None:
    if name in SCHEDULING_TOOLS:
        with _changing(claude) as state:
            state.scheduled = True


def on_hook_started(claude: ClaudeConnection, frame: Json) -> None:
    with _changing(claude) as state:
        state.running_hooks = [*state.running_hooks[-_MAX_HOOKS:], text_at(frame, "hook_id")]


def on_hook_ended(claude: ClaudeConnection, frame: Json) -> None:
    ended = text_at(frame, "hook_id")
    with _changing(claude) as state:
        state.running_hooks = [hook for hook in state.running_hooks if hook != ended]


def on_ready(claude: ClaudeConnection) -> None:
    """Announces a restored schedule or a SessionStart hook, which the hub ignores before now."""
    if _is_pending(claude.state):
        claude.events.append(OwnWorkChanged(True))


def after_run(claude: ClaudeConnection) -> None:
    """Nothing announces that the last schedule is gone, but a repeated `initialize` counts them."""
    if claude.state.scheduled:
        claude.request("initialize", {"hooks": HOOKS}, "report")


def on_report(claude: ClaudeConnection, call: Json, response: Json) -> None:
    count = at(response, "response", "work_in_flight", "session_crons")
    # A run that has begun since we asked may have added one. It is counted when that run ends.
    if not error_in(response) and (count or claude.state.run == "none"):
        with _changing(claude) as state:
            state.scheduled = bool(count)
