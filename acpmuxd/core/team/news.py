"""Telling a parent of its child's trouble, once for each cause."""

from collections.abc import Iterator

from acpmuxd.common.text import one_line, printable
from acpmuxd.core.chat import Timer
from acpmuxd.core.limits import loops, outages
from acpmuxd.core.queue.prompts import HUB, Kind, Prompt, notice_provenance, text_content
from acpmuxd.core.step import Outgoing, Step
from acpmuxd.core.team import closing

REQUEST_MS = 300_000
TASKS_MS = 600_000
FAILURE = "failure"
OWN_FAILURE = "background turn"


def tell(step: Step, what: str, cause: str | None = None, kind: Kind = "news") -> None:
    """Sends the parent a sentence about this chat, unless it knows of the lasting `cause`."""
    chat, new_id = step.chat, step.context.new_id
    if chat.parent is None or cause in chat.told:
        return
    chat.told += [cause] if cause else []
    subject = "The agent of your child chat" if kind == "child_died" else "Your child chat"
    text = printable(f"{subject} {chat.name} {what}")
    prefix = "child-died" if kind == "child_died" else "child-news"
    notice = Prompt(f"{prefix}-{new_id()}", new_id(), HUB, text_content(text), kind)
    notice.provenance, notice.hops = notice_provenance(one_line(text, 160)), loops.caused_by(chat)
    step.outbox.append(Outgoing(chat.parent, notice))


def update(step: Step) -> None:
    """Tells of each new cause, forgets those that have passed, and times a waiting request."""
    chat = step.chat
    causes = dict(_causes(step)) if chat.parent and not chat.closed else {}
    for cause, what in causes.items():
        tell(step, what, cause)
    lasting = {
        "request": bool(chat.requests),
        "tasks": chat.is_assigned,
        OWN_FAILURE: chat.is_assigned,
    }
    chat.told = [cause for cause in chat.told if cause in causes or lasting.get(cause)]
    if chat.parent and chat.requests and "request" not in chat.told:
        due = next(iter(chat.requests.values())).asked_at + REQUEST_MS
        chat.timers["tell_request"] = Timer(due, REQUEST_MS)
    else:
        step.disarm("tell_request")


def _causes(step: Step) -> Iterator[tuple[str, str]]:
    chat = step.chat
    if (streak := chat.failure_streak) and not chat.needs_login:
        retried = " It is tried again." if chat.timers.keys() & ("retry", "restart") else ""
        yield FAILURE, f"failed: {one_line(streak.message, 600)}.{retried}"
    for message in step.queue.parked:
        if not (message.is_question and message.sender.address == chat.parent):
            what = f"has parked the message {message.id} from {message.sender.name}"
            yield f"parked {message.id}", f"{what}, which failed three times. It will not run."
    if chat.stall:
        yield "stall", f"has stalled. {chat.stall.text}. You may `cancel` its turn."
    if chat.outage and (outage := outages.of_child_only(step)):
        yield "outage", f"is held up by an outage, and will go on by itself. {outage.title}"
    if chat.blocked and chat.blocked.key == chat.id:
        yield "budget", f"is blocked until the person raises its budget. {chat.blocked.text}."


def on_request_timer(step: Step) -> None:
    if request := next(iter(step.chat.requests.values()), None):
        what = f"has waited five minutes for the person's answer to: {request.title}"
        tell(step, what, "request")


def on_tasks_timer(step: Step) -> None:
    what = "has waited ten minutes for background work. Its result follows when that has ended."
    if closings := step.chat.closings:
        what += f" It last said: {one_line(closing.text_of(step, closings[-1]), 2000)}"
    tell(step, what, "tasks")
