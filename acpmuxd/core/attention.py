"""What needs the person: the rows of `pending`, each with commands that can be pasted."""

import shlex

from acpmuxd.core import outcomes, permissions, restore, retries
from acpmuxd.core.chat import Ask, Chat, Trouble
from acpmuxd.core.frames import Json
from acpmuxd.core.queue import Queue
from acpmuxd.core.step import Step
from acpmuxd.core.text import count


def needs_person(chat: Chat, queue: Queue) -> bool:
    in_trouble = chat.trouble is not None and chat.trouble.need is not None
    is_held = chat.held_since is not None or queue.restored
    return not chat.closed and bool(
        chat.asks or queue.parked or chat.alerts or in_trouble or is_held
    )


def update(step: Step) -> None:
    """Adds and removes the rows that follow from the queue."""
    chat, queue = step.chat, step.queue
    if chat.trouble and not queue.persons:
        chat.trouble.holds_prompt = False
    # The person's next prompt frees them, and a cancelled turn is about to add its own.
    is_settled = not (queue.persons or (chat.turn and chat.turn.cancelled))
    if chat.closed or not queue.held_by_cancel:
        chat.held_since = None
    elif chat.held_since is None and is_settled:
        chat.held_since = step.now
        outcomes.call_person(step, "held", _held_title(queue))
    if chat.calling and not needs_person(chat, queue):
        chat.calling = False


def list_needs(chat: Chat, queue: Queue) -> list[Json]:
    def need(kind: str, title: str, since: int, remedies: list[str], **more: object) -> Json:
        commands = [f"acpmuxctl {remedy}" for remedy in remedies]
        about = {"sessionId": chat.id, "name": chat.name, "kind": kind, "title": title}
        return {**about, "hint": commands[0], "remedies": commands, "since": since, **more}

    if not needs_person(chat, queue):
        return []
    name, resume = chat.name, f"session queue {chat.name} resume"
    needs = [
        need(
            "question" if ask.questions else "permission",
            ask.title,
            ask.asked_at,
            _answers_to(name, ask),
            request=permissions.describe(ask),
        )
        for ask in chat.asks.values()
    ]
    if (trouble := chat.trouble) and trouble.need:
        title = retries.trouble_title(trouble)
        needs.append(need(trouble.need, title, trouble.since, _remedies_for(name, trouble)))
    for kind, alert in chat.alerts.items():
        read = f"last {name}" if kind == "failed" else f"session tail {name}"
        needs.append(need(kind, alert.text, alert.since, [read]))
    if chat.held_since is not None:
        remedies = [resume, f"session queue {name}"]
        needs.append(need("held", _held_title(queue), chat.held_since, remedies))
    if queue.restored:
        title, since = restore.held_title(queue), queue.restored[0].queued_at
        needs.append(need("held", title, since, [f"session queue {name}", resume]))
    for message in queue.parked:
        remedies = [resume, f"session queue {name} remove -- {shlex.quote(message.id)}"]
        title = retries.parked_title(message)
        needs.append(need("parked", title, message.queued_at, remedies, promptId=message.id))
    return needs


def _held_title(queue: Queue) -> str:
    return f"A cancelled turn left {count(queue.held_by_cancel, 'message')} held"


def _answers_to(name: str, ask: Ask) -> list[str]:
    """Several questions get one command, with the first option of each to be edited."""
    allow = f"session allow {name} {ask.id}"
    choices = [
        [f" --answer={shlex.quote(option['label'])}" for option in question["options"]]
        or [" --answer=''"]
        for question in ask.questions
    ]
    answers = choices[0] if len(choices) == 1 else ["".join(each[0] for each in choices)]
    rest = [f"session deny {name} {ask.id}", f"session info {name}"]
    return [allow + answer for answer in answers] + rest


def _remedies_for(name: str, trouble: Trouble) -> list[str]:
    if trouble.kind == "login":
        return [f"session start {name} --new-env"]
    return [f"session start {name}" if trouble.at_start else f"session tail {name}"]
