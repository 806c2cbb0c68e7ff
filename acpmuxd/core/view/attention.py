"""What needs the person: the rows of `pending`, each with commands that can be pasted."""

import shlex

from acpmuxd.common.text import count
from acpmuxd.common.types import Json
from acpmuxd.core.access import permission_requests
from acpmuxd.core.chat import Chat, FailureStreak, PermissionRequest
from acpmuxd.core.queue import restore, retries
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes


def needs_person(chat: Chat, queue: Queue) -> bool:
    is_failing = chat.failure_streak is not None and chat.failure_streak.pending_kind is not None
    is_held = chat.held_since is not None or queue.restored
    return not chat.closed and bool(
        chat.requests or queue.parked or chat.alerts or is_failing or is_held
    )


def update(step: Step) -> None:
    """Adds and removes the rows that follow from the queue."""
    chat, queue = step.chat, step.queue
    streak = chat.failure_streak
    # While a start is being tried for the waiting prompts, its outcome decides their row.
    is_trying = queue.persons or (queue.ready and "restart" not in chat.timers)
    if streak and not is_trying:
        retries.update_pending(step, was_pending=streak.pending_kind is not None)
    # The person's next prompt frees them, and a cancelled turn is about to add its own.
    is_settled = not (queue.persons or (chat.turn and chat.turn.cancelled))
    if chat.closed or not queue.held_by_cancel:
        chat.held_since = None
    elif chat.held_since is None and is_settled:
        chat.held_since = step.now
        outcomes.ping_person(step, "held", _held_title(queue))
    if chat.calling and not needs_person(chat, queue):
        chat.calling = False


def pending_rows(chat: Chat, queue: Queue) -> list[Json]:
    def row(kind: str, title: str, since: int, remedies: list[str], **more: object) -> Json:
        commands = [f"acpmuxctl {remedy}" for remedy in remedies]
        about = {"sessionId": chat.id, "name": chat.name, "kind": kind, "title": title}
        return {**about, "hint": commands[0], "remedies": commands, "since": since, **more}

    if not needs_person(chat, queue):
        return []
    name, resume = chat.name, f"session queue {chat.name} resume"
    rows = [
        row(
            "question" if request.questions else "permission",
            request.title,
            request.asked_at,
            _answers_to(name, request),
            request=permission_requests.describe(request),
        )
        for request in chat.requests.values()
    ]
    if (streak := chat.failure_streak) and streak.pending_kind:
        title = retries.failure_title(streak)
        rows.append(row(streak.pending_kind, title, streak.since, _remedies_for(name, streak)))
    for kind, alert in chat.alerts.items():
        read = f"last {name}" if kind == "failed" else f"session tail {name}"
        rows.append(row(kind, alert.text, alert.since, [read]))
    if chat.held_since is not None:
        remedies = [resume, f"session queue {name}"]
        rows.append(row("held", _held_title(queue), chat.held_since, remedies))
    if queue.restored:
        title, since = restore.held_title(queue), queue.restored[0].queued_at
        rows.append(row("held", title, since, [f"session queue {name}", resume]))
    for message in queue.parked:
        remedies = [resume, f"session queue {name} remove -- {shlex.quote(message.id)}"]
        title = retries.parked_title(message)
        rows.append(row("parked", title, message.queued_at, remedies, promptId=message.id))
    return rows


def _held_title(queue: Queue) -> str:
    return f"A cancelled turn left {count(queue.held_by_cancel, 'message')} held"


def _answers_to(name: str, request: PermissionRequest) -> list[str]:
    """Returns the commands that answer a request.

    Several questions get one command, with the first option of each to be edited.
    """
    allow = f"session allow {name} {request.id}"
    choices = [
        [f" --answer={shlex.quote(option['label'])}" for option in question["options"]]
        or [" --answer=''"]
        for question in request.questions
    ]
    answers = choices[0] if len(choices) == 1 else ["".join(each[0] for each in choices)]
    rest = [f"session deny {name} {request.id}", f"session info {name}"]
    return [allow + answer for answer in answers] + rest


def _remedies_for(name: str, streak: FailureStreak) -> list[str]:
    if streak.kind == "login":
        return [f"session start {name} --new-env"]
    return [f"session start {name}" if streak.at_start else f"session tail {name}"]
