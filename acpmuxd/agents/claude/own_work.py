"""Whether Claude Code has a shell, subagent or schedule of its own, which sleep would destroy."""

from acpmuxd.agents.claude.link import Link, error_in
from acpmuxd.agents.claude.shells import HOOKS
from acpmuxd.agents.loose import at, objects_at, text_at
from acpmuxd.core.events import OwnWorkChanged
from acpmuxd.core.frames import Json

SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")


def _note(link: Link, tasks: list[str], scheduled: bool) -> None:
    state = link.state
    was_pending = bool(state.tasks or state.scheduled)
    state.tasks, state.scheduled = tasks, scheduled
    if bool(tasks or scheduled) != was_pending:
        link.events.append(OwnWorkChanged(not was_pending))


def on_tasks_changed(link: Link, frame: Json) -> None:
    tasks = [task for task in objects_at(frame, "tasks") if not task.get("ambient")]
    _note(link, [text_at(task, "task_id") for task in tasks], link.state.scheduled)


def on_tool_call(link: Link, name: str) -> None:
    if name in SCHEDULING_TOOLS:
        _note(link, link.state.tasks, scheduled=True)


def after_run(link: Link) -> None:
    """Nothing announces that the last schedule is gone, but a repeated `initialize` counts them."""
    if link.state.scheduled:
        link.request("initialize", {"hooks": HOOKS}, "report")


def on_report(link: Link, call: Json, response: Json) -> None:
    count = at(response, "response", "work_in_flight", "session_crons")
    # A run that has begun since we asked may have added one. It is counted when that run ends.
    if not error_in(response) and (count or link.state.run == "none"):
        _note(link, link.state.tasks, bool(count))
