"""A task as clients see it, and the notice of its end."""

from collections import Counter
from collections.abc import Iterable

from acpmuxd.core.exits import LOGOUT, Exit
from acpmuxd.core.frames import Json
from acpmuxd.core.prompts import HUB, HUB_NAME, NOTICE_PREFIX, Prompt, text_content
from acpmuxd.core.text import as_last_seen, count, one_line, printable
from acpmuxd.core.words import TaskState, TaskStatus

MAX_RUNNING_PER_CHAT = 256
MAX_RUNNING = 2000
KEPT_MS = 30 * 86_400_000
LABEL_CHARACTERS = 120
COMMAND_CHARACTERS = 8192
"""Of the command as it is listed; the one that runs is whole."""
TAIL_LINES = 20
TAIL_BYTES = 4096
TAIL_WINDOW = 64 * 1024
"""How much raw output is cleaned to find those lines."""


def _label(task: Json) -> str:
    described = one_line(task["description"] or "", LABEL_CHARACTERS)
    return described or one_line(task["command"], LABEL_CHARACTERS)


def running(task: Json) -> Json:
    """Adds the rest to the fields that are known at the start."""
    command = task["command"]
    if len(command) > COMMAND_CHARACTERS:
        command = command[: COMMAND_CHARACTERS - 1] + "…"
    return task | {
        "command": command.encode(errors="surrogateescape").decode(errors="replace"),
        "cwd": task["cwd"].encode(errors="replace").decode(),
        "state": "running",
        "exitCode": None,
        "signal": None,
        "reason": None,
        "detail": None,
        "pid": None,
        "endedAt": None,
        "totalBytes": 0,
        "keptFromByte": 0,
        "summary": f"Background command running: {_label(task)}",
        "status": "running",
    }


def _ending(exit: Exit) -> tuple[TaskState, str, str]:
    match exit.reason:
        case None | "start_failed":
            return "exited", "finished", f" (exit {exit.code})"
        case "signal":
            return "killed", "killed", f" (signal {exit.signal})"
        case "timeout":
            return "killed", "killed", " (timed out)"
        case "oom":
            return "killed", "killed", " (out of memory)"
        case "stopped":
            return "stopped", "stopped", ""
        case "runner_died" | "reboot" | "logout":
            return "lost", "lost", ""


def _explanation(exit: Exit) -> str | None:
    """A sentence on what the summary leaves out."""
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


def ended(task: Json, exit: Exit) -> Json:
    state, verb, detail = _ending(exit)
    return task | {
        "state": state,
        "exitCode": exit.code,
        "signal": exit.signal,
        "reason": None if state == "stopped" else exit.reason,
        "detail": _explanation(exit),
        "endedAt": exit.ended_at,
        "summary": f"Background command {verb}: {_label(task)}{detail}",
        "status": "ok" if state == "exited" and exit.code == 0 else "failed",
    }


def owes_notice(task: Json) -> bool:
    wanted = task["notify"] is True or (task["notify"] == "failure" and task["status"] != "ok")
    return wanted and task["sessionId"] is not None


def summarise_list(statuses: Iterable[str]) -> tuple[str, TaskStatus]:
    tally = Counter(statuses)
    order: tuple[TaskStatus, ...] = ("running", "ok", "failed")
    parts = ", ".join(f"{tally[status]} {status}" for status in order if tally[status])
    line = count(tally.total(), "background task") + (f": {parts}" if parts else "")
    return line, "running" if tally["running"] else "failed" if tally["failed"] else "ok"


def last_lines(output: bytes) -> str:
    """No long line may crowd out the others, so each gets a share of the room."""
    lines = as_last_seen(output).rstrip().splitlines()[-TAIL_LINES:]
    encoded = [line.encode() for line in lines]
    room = TAIL_BYTES - len(lines)
    for place, index in enumerate(sorted(range(len(lines)), key=lambda i: len(encoded[i]))):
        share = min(room // (len(lines) - place), TAIL_BYTES // 2)
        if len(encoded[index]) > share:
            lines[index] = "…" + encoded[index][3 - share :].decode(errors="ignore")
        room -= len(lines[index].encode())
    return "\n".join(lines)


def notice(task: Json, turn_id: str, output: bytes) -> Prompt:
    lines = [
        task["summary"],
        f"Task id: {task['id']}",
        f"Command: {one_line(task['command'], 500)}",
    ]
    if task["reason"] == "start_failed":
        lines.append(f"It could not start: {one_line(task['detail'] or '', 500)}")
    elif task["detail"]:
        lines.append(task["detail"])
    elif task["state"] == "lost":
        cause = "the host rebooted" if task["reason"] == "reboot" else "its runner was killed"
        lines.append(f"How it ended is unknown: {cause}.")
    tail = last_lines(output)
    lines.append(f"Last lines of output (bg_output has more):\n{tail}" if tail else "No output.")
    return Prompt(
        id=NOTICE_PREFIX + task["id"],
        turn_id=turn_id,
        sender=HUB,
        content=text_content("\n".join(lines)),
        kind="notice",
        provenance={
            "kind": "notice",
            "from": HUB_NAME,
            "title": task["summary"],
            "taskId": task["id"],
            "status": task["status"],
        },
    )


def word_of_child(prompt_id: str, turn_id: str, child_name: str, what: str) -> Prompt:
    text = printable(f"The agent of your child chat {child_name} {what}")
    provenance = {"kind": "notice", "from": HUB_NAME, "title": one_line(text, 160)}
    return Prompt(prompt_id, turn_id, HUB, text_content(text), "child_died", provenance=provenance)
