"""A background task: its limits, how it ended, its form on the wire, and the notice of its end."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from acpmuxd.common.errors import Refusal
from acpmuxd.common.text import count, one_line, terminal_text
from acpmuxd.common.types import DEFAULT_POOL, Json, Notify, TaskBrake, TaskState, TaskStatus
from acpmuxd.core.chat import Chat
from acpmuxd.core.exits import LOGOUT, Exit, ExitReason
from acpmuxd.core.limits import loops
from acpmuxd.core.limits.counters import Hops
from acpmuxd.core.queue.prompts import (
    HUB,
    NOTICE_PREFIX,
    Prompt,
    notice_provenance,
    text_content,
)
from acpmuxd.core.step import Step

MAX_RUNNING_PER_CHAT = 256
MAX_RUNNING = 2000
"""Both count queued tasks too."""
KEPT_MS = 30 * 86_400_000
LABEL_CHARACTERS = 120
COMMAND_CHARACTERS = 8192
"""Of the command as it is listed; the one that runs is whole."""
TAIL_LINES = 20
TAIL_BYTES = 4096
TAIL_WINDOW = 64 * 1024
"""How much raw output is cleaned to find those lines."""

_STATES: dict[ExitReason | None, TaskState] = {
    None: "exited",
    "start_failed": "exited",
    "signal": "killed",
    "timeout": "killed",
    "oom": "killed",
    "stopped": "stopped",
    "runner_died": "lost",
    "reboot": "lost",
    "logout": "lost",
}


@dataclass(slots=True, frozen=True)
class TaskEnd:
    state: TaskState
    exit_code: int | None
    signal: int | None
    reason: ExitReason | None
    detail: str | None
    """A sentence on what the task's summary leaves out."""
    at: int

    @classmethod
    def of(cls, exit: Exit) -> Self:
        state = _STATES[exit.reason]
        reason = None if state == "stopped" else exit.reason
        return cls(state, exit.code, exit.signal, reason, _explanation(exit), exit.ended_at)


@dataclass(slots=True, frozen=True)
class Task:
    id: str
    chat_id: str | None
    command: str
    cwd: str
    description: str | None
    notify: Notify
    unit: str | None
    started_at: int
    """Never None, which released clients cannot read: see `queued` and `_never_ran`."""
    pid: int | None = None
    total_bytes: int = 0
    kept_from_byte: int = 0
    """With `pid` and `total_bytes`, this is stored only once the task has ended."""
    end: TaskEnd | None = None
    pool: str = DEFAULT_POOL
    queued_at: int | None = None
    """None for a task that started at once."""
    blocked_by: TaskBrake | None = None
    """Set exactly while the task is queued."""
    hops: Hops = field(default_factory=Hops)
    """The loop counters of what started it. They are stored beside its JSON."""

    def queued(self, blocked_by: TaskBrake) -> Self:
        """Returns a new task as queued. Until it starts, `started_at` is when it was asked for."""
        return replace(self, queued_at=self.started_at, blocked_by=blocked_by)

    def started(self, now: int) -> Self:
        return replace(self, started_at=now, blocked_by=None)

    @property
    def is_queued(self) -> bool:
        return self.blocked_by is not None

    @property
    def asked_at(self) -> int:
        return self.started_at if self.queued_at is None else self.queued_at

    @property
    def state(self) -> TaskState:
        return self.end.state if self.end else "queued" if self.is_queued else "running"

    @property
    def status(self) -> TaskStatus:
        if self.end is None:
            return "running"
        return "ok" if (self.end.state, self.end.exit_code) == ("exited", 0) else "failed"

    @property
    def summary(self) -> str:
        described = one_line(self.description or "", LABEL_CHARACTERS)
        label = described or one_line(self.command, LABEL_CHARACTERS)
        if self.blocked_by:
            why = "paused" if self.blocked_by == "paused" else f"the pool {self.pool} is full"
            return f"Background command queued: {label} ({why})"
        match self.end:
            case TaskEnd(state="exited", exit_code=code):
                return f"Background command finished: {label} (exit {code})"
            case TaskEnd(state="killed", reason=reason, signal=signal):
                causes = {"timeout": "timed out", "oom": "out of memory"}
                cause = causes.get(reason or "", f"signal {signal}")
                return f"Background command killed: {label} ({cause})"
        return f"Background command {self.state}: {label}"

    def to_json(self) -> Json:
        """Returns the task as clients get it, which is also how it is stored."""
        end = self.end
        return {
            "id": self.id,
            "sessionId": self.chat_id,
            "command": self.command,
            "cwd": self.cwd,
            "description": self.description,
            "notify": self.notify,
            "unit": self.unit,
            "pool": self.pool,
            "queuedAt": self.queued_at,
            "blockedBy": self.blocked_by,
            "startedAt": self.started_at,
            "state": self.state,
            "exitCode": end and end.exit_code,
            "signal": end and end.signal,
            "reason": end and end.reason,
            "detail": end and end.detail,
            "pid": self.pid,
            "endedAt": end and end.at,
            "totalBytes": self.total_bytes,
            "keptFromByte": self.kept_from_byte,
            "summary": self.summary,
            "status": self.status,
        }

    @classmethod
    def from_json(cls, task: Json, hops: Hops) -> Self:
        end = None
        if task["state"] not in ("queued", "running"):
            end_fields = ("state", "exitCode", "signal", "reason", "detail", "endedAt")
            end = TaskEnd(*(task[name] for name in end_fields))
        return cls(
            id=task["id"],
            chat_id=task["sessionId"],
            command=task["command"],
            cwd=task["cwd"],
            description=task["description"],
            notify=task["notify"],
            unit=task["unit"],
            started_at=task["startedAt"],
            pid=task["pid"],
            total_bytes=task["totalBytes"],
            kept_from_byte=task["keptFromByte"],
            end=end,
            pool=task["pool"],
            queued_at=task["queuedAt"],
            blocked_by=task["blockedBy"],
            hops=hops,
        )


def _never_ran(task: Task, end: TaskEnd) -> Task:
    """Ends a queued task. It starts as it ends, so that its wait does not pass for work."""
    return replace(task.started(end.at), end=end)


def stopped_in_queue(task: Task, now: int) -> Task:
    detail = "It was still queued, and never ran."
    return _never_ran(task, TaskEnd("stopped", None, None, None, detail, now))


def folder_gone(task: Task, now: int) -> Task:
    detail = f"its folder went away while it was queued: {task.cwd}"
    return _never_ran(task, TaskEnd.of(Exit(127, None, "start_failed", now, detail)))


def lost_in_restore(task: Task, now: int) -> Task:
    detail = "It was queued in a backup and may have run since, so the restore did not start it."
    return _never_ran(task, TaskEnd("lost", None, None, "reboot", detail, now))


def listed_command(command: str) -> str:
    """Returns a command as a task shows it: cut to its limit, and with no raw bytes."""
    if len(command) > COMMAND_CHARACTERS:
        command = command[: COMMAND_CHARACTERS - 1] + "…"
    return command.encode(errors="surrogateescape").decode(errors="replace")


def check_room(running_in_chat: int, running_in_hub: int) -> None:
    if running_in_chat >= MAX_RUNNING_PER_CHAT or running_in_hub >= MAX_RUNNING:
        raise Refusal(
            "limit.too_many_tasks",
            f"at most {MAX_RUNNING_PER_CHAT} tasks run or are queued at once in a chat, "
            f"and {MAX_RUNNING:,} in a hub",
            "Wait for some to end, or find some to stop with: acpmuxctl bg list",
        )


def record_change(step: Step, task: Task) -> None:
    """Records that one of the chat's tasks is queued, has started or has ended."""
    is_new = task.is_queued or task.queued_at is None
    change = -1 if task.end else 1 if is_new else 0
    step.chat.running_tasks += change
    step.chat.notify_tasks += change if task.notify else 0
    step.record_in(None, "task_update", task.to_json())


def _explanation(exit: Exit) -> str | None:
    """Returns a sentence on what the task's summary leaves out, if there is anything."""
    detail = one_line(exit.detail, 500)
    match exit.reason:
        case "start_failed":
            return detail
        case "stopped" if detail:
            return f"It was stopped {detail}."
        case "runner_died" if detail:
            return f"Its runner failed: {detail}"
        case "logout":
            return f"It was ended when {LOGOUT}. To prevent that: loginctl enable-linger"
        case "oom" if exit.code is not None:
            return (
                "One of its processes was killed for lack of memory. "
                f"The command itself went on, and exited with {exit.code}."
            )
        case None if exit.leftovers:
            return (
                f"What it left running was killed ({exit.leftovers} in all). "
                "To keep a server, run it in the foreground of a task of its own."
            )
    return None


def owes_notice(task: Task, chat: Chat) -> bool:
    is_wanted = task.notify is True or (task.notify == "failure" and task.status != "ok")
    return is_wanted and not chat.is_finished_run


def summarise_list(statuses: Iterable[str]) -> tuple[str, TaskStatus]:
    """Returns the summary line and the status of a list, from each task's status or `queued`."""
    tally = Counter(statuses)
    order = ("running", "queued", "ok", "failed")
    parts = ", ".join(f"{tally[status]} {status}" for status in order if tally[status])
    line = count(tally.total(), "background task") + (f": {parts}" if parts else "")
    is_unfinished = tally["running"] or tally["queued"]
    return line, "running" if is_unfinished else "failed" if tally["failed"] else "ok"


def last_lines(output: bytes) -> str:
    """Returns the end of a task's output. Each line gets a share, so none crowds out the others."""
    lines = terminal_text(output).rstrip().splitlines()[-TAIL_LINES:]
    encoded = [line.encode() for line in lines]
    room = TAIL_BYTES - len(lines)
    for place, index in enumerate(sorted(range(len(lines)), key=lambda i: len(encoded[i]))):
        share = min(room // (len(lines) - place), TAIL_BYTES // 2)
        if len(encoded[index]) > share:
            lines[index] = "…" + encoded[index][3 - share :].decode(errors="ignore")
        room -= len(lines[index].encode())
    return "\n".join(lines)


def notice_hops(task: Task, chat: Chat) -> Hops:
    """Returns the loop counters of an ended task's notice.

    Work that the agent did after it had asked for the task counts as well as work before.
    """
    assert task.end is not None
    hops = loops.after_task(task.hops, task.end.at - task.started_at)
    return replace(hops, idle=min(hops.idle, 1)) if chat.worked_at > task.asked_at else hops


def notice(task: Task, turn_id: str, output: bytes) -> Prompt:
    """Returns the message that tells an ended task's chat. Its id is the same for every try."""
    assert task.end is not None
    end = task.end
    lines = [task.summary, f"Task id: {task.id}", f"Command: {one_line(task.command, 500)}"]
    if end.reason == "start_failed":
        lines.append(f"It could not start: {one_line(end.detail or '', 500)}")
    elif end.detail:
        lines.append(end.detail)
    elif end.state == "lost":
        cause = "the host rebooted" if end.reason == "reboot" else "its runner was killed"
        lines.append(f"How it ended is unknown: {cause}.")
    tail = last_lines(output)
    lines.append(f"Last lines of output (bg_output has more):\n{tail}" if tail else "No output.")
    return Prompt(
        id=NOTICE_PREFIX + task.id,
        turn_id=turn_id,
        sender=HUB,
        content=text_content("\n".join(lines)),
        kind="notice",
        provenance=notice_provenance(task.summary, taskId=task.id, status=task.status),
    )
