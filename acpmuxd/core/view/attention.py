"""What one chat needs of the person: its rows in `pending`, with commands that can be pasted."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from acpmuxd.common.text import count
from acpmuxd.common.types import Json, PendingKind
from acpmuxd.core.access import permission_requests
from acpmuxd.core.chat import Chat, PermissionRequest
from acpmuxd.core.limits import loops
from acpmuxd.core.queue import restore, retries
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes


def needs_person(chat: Chat, queue: Queue) -> bool:
    is_failing = chat.failure_streak is not None and chat.failure_streak.pending_kind is not None
    is_held = chat.held_since is not None or queue.restored or queue.looped or queue.parked
    is_braked = chat.stall or (chat.blocked and chat.blocked.by in ("outage", "budget"))
    return not chat.closed and bool(
        chat.requests or chat.alerts or is_failing or chat.needs_login or is_held or is_braked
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
    if chat.causes:
        chat.causes = [cause for row in rows_of(chat, queue) for cause in row.causes]


class Row(NamedTuple):
    chats: Sequence[Chat]
    kind: PendingKind
    title: str
    since: int
    remedies: list[str]
    """Arguments for `acpmuxctl`."""
    causes: Sequence[str] = ()
    """Rows that have one of these in common are shown as one."""
    more: Json | None = None


def rows_of(chat: Chat, queue: Queue) -> Iterator[Row]:
    """Yields a chat's own rows. Those of outages and budgets are the host's."""
    if not needs_person(chat, queue):
        return
    name, resume, row = chat.name, f"session queue {chat.name} resume", partial(Row, (chat,))
    tail, listing = f"session tail {name}", f"session queue {name}"
    for request in chat.requests.values():
        kind: PendingKind = "question" if request.questions else "permission"
        more = {"request": permission_requests.describe(request)}
        yield row(kind, request.title, request.asked_at, _answers_to(name, request), more=more)
    if (streak := chat.failure_streak) and streak.pending_kind:
        title, remedy = retries.failure_title(streak), f"session start {name}"
        remedies = [remedy if streak.at_start else tail]
        yield row(streak.pending_kind, title, streak.since, remedies, retries.causes(chat))
    for kind, alert in chat.alerts.items():
        read = f"last {name}" if kind == "failed" else tail
        yield row(kind, alert.text, alert.since, [read], [alert.cause] if alert.cause else [])
    if chat.stall:
        yield row("stalled", chat.stall.text, chat.stall.since, [tail, f"session cancel {name}"])
    if chat.held_since is not None:
        yield row("held", _held_title(queue), chat.held_since, [resume, listing])
    if queue.restored:
        title, since = restore.TITLE, queue.restored[0].queued_at
        yield row("held", title, since, [listing, resume], [restore.CAUSE])
    if queue.looped:
        title, since = loops.title(chat, queue), queue.looped[0].queued_at
        yield row("loop", title, since, [f"resume {name}", tail], loops.causes(chat, queue))
    for message in queue.parked:
        remedies = [resume, f"{listing} remove -- {shlex.quote(message.id)}"]
        title = retries.parked_title(message)
        yield row("parked", title, message.queued_at, remedies, more={"promptId": message.id})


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
