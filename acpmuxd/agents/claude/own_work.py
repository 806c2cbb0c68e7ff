"""Tracks Claude Code's own shells, subagents, hooks and schedules, which sleep would destroy."""

from collections.abc import Iterator
from contextlib import contextmanager

from acpmuxd.agents.claude.access.hooks import HOOKS
from acpmuxd.agents.claude.connection import ClaudeConnection, ClaudeState
from acpmuxd.agents.claude.frames import Response, System
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import OwnWorkChanged

SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
_MAX_HOOKS = 1000


def _is_pending(state: ClaudeState) -> bool:
    return bool(state.tasks or state.scheduled or state.running_hooks)


@contextmanager
def _reporting_change(claude: ClaudeConnection) -> Iterator[ClaudeState]:
    """Yields the state, and then emits an event if own work has begun or ended."""
    was_pending = _is_pending(claude.state)
    yield claude.state
    if claude.state.ready and _is_pending(claude.state) != was_pending:
        claude.events.append(OwnWorkChanged(not was_pending))


def on_tasks_changed(claude: ClaudeConnection, frame: System) -> None:
    tasks = [task for task in frame.tasks if not task.ambient]
    with _reporting_change(claude) as state:
        state.tasks = [task.task_id for task in tasks]


def on_tool_call(claude: ClaudeConnection, name: str) -> None:
    if name in SCHEDULING_TOOLS:
        with _reporting_change(claude) as state:
            state.scheduled = True


def on_hook_started(claude: ClaudeConnection, frame: System) -> None:
    with _reporting_change(claude) as state:
        state.running_hooks = [*state.running_hooks[-_MAX_HOOKS:], frame.hook_id]


def on_hook_ended(claude: ClaudeConnection, frame: System) -> None:
    ended = frame.hook_id
    with _reporting_change(claude) as state:
        state.running_hooks = [hook for hook in state.running_hooks if hook != ended]


def on_ready(claude: ClaudeConnection) -> None:
    """Announces a restored schedule or a SessionStart hook, which the hub ignores before now."""
    if _is_pending(claude.state):
        claude.events.append(OwnWorkChanged(True))


def after_run(claude: ClaudeConnection) -> None:
    """Counts the schedules with another `initialize`, since no frame says that the last is gone."""
    if claude.state.scheduled:
        claude.request("initialize", {"hooks": HOOKS}, "report")


def on_work_counted(claude: ClaudeConnection, call: Json, response: Response) -> None:
    has_schedules = response.answer.work_in_flight.has_schedules
    # A run that has begun since the request may have added a schedule, which its end will count.
    if not response.failure and (has_schedules or claude.state.run == "none"):
        with _reporting_change(claude) as state:
            state.scheduled = has_schedules
