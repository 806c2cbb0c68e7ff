"""Whether Claude Code has a shell, subagent, hook or schedule that sleep would destroy."""

from collections.abc import Iterator
from contextlib import contextmanager

from acpmuxd.agents.claude.hooks import HOOKS
from acpmuxd.agents.claude.link import ClaudeState, Link, error_in
from acpmuxd.common.json_access import at, objects_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import OwnWorkChanged

SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
_MAX_HOOKS = 1000


def _is_pending(state: ClaudeState) -> bool:
    return bool(state.tasks or state.scheduled or state.running_hooks)


@contextmanager
def _changing(link: Link) -> Iterator[ClaudeState]:
    was_pending = _is_pending(link.state)
    yield link.state
    if link.state.ready and _is_pending(link.state) != was_pending:
        link.events.append(OwnWorkChanged(not was_pending))


def on_tasks_changed(link: Link, frame: Json) -> None:
    tasks = [task for task in objects_at(frame, "tasks") if not task.get("ambient")]
    with _changing(link) as state:
        state.tasks = [text_at(task, "task_id") for task in tasks]


def on_tool_call(link: Link, name: str) -> None:
    if name in SCHEDULING_TOOLS:
        with _changing(link) as state:
            state.scheduled = True


def on_hook_started(link: Link, frame: Json) -> None:
    with _changing(link) as state:
        state.running_hooks = [*state.running_hooks[-_MAX_HOOKS:], text_at(frame, "hook_id")]


def on_hook_ended(link: Link, frame: Json) -> None:
    ended = text_at(frame, "hook_id")
    with _changing(link) as state:
        state.running_hooks = [hook for hook in state.running_hooks if hook != ended]


def on_ready(link: Link) -> None:
    """Announces a restored schedule or a SessionStart hook, which the hub ignores before now."""
    if _is_pending(link.state):
        link.events.append(OwnWorkChanged(True))


def after_run(link: Link) -> None:
    """Nothing announces that the last schedule is gone, but a repeated `initialize` counts them."""
    if link.state.scheduled:
        link.request("initialize", {"hooks": HOOKS}, "report")


def on_report(link: Link, call: Json, response: Json) -> None:
    count = at(response, "response", "work_in_flight", "session_crons")
    # A run that has begun since we asked may have added one. It is counted when that run ends.
    if not error_in(response) and (count or link.state.run == "none"):
        with _changing(link) as state:
            state.scheduled = bool(count)
