"""A chat as clients see it."""

from itertools import islice

from acpmuxd.core import lifecycle, permissions
from acpmuxd.core.attention import needs_person
from acpmuxd.core.chat import Chat
from acpmuxd.core.frames import Json
from acpmuxd.core.queue import Queue
from acpmuxd.core.words import ChatStatus

LISTED_CHARACTERS = 400


def status(chat: Chat, queue: Queue) -> ChatStatus:
    if chat.closed:
        return "closed"
    if chat.asks:
        return "waiting"
    about_to_run = (queue.persons or queue.ready) and "restart" not in chat.timers
    return "running" if chat.turn or chat.bracket or about_to_run else "idle"


def summarise(chat: Chat, queue: Queue) -> Json:
    return {
        "sessionId": chat.id,
        "name": chat.name,
        "harness": chat.harness,
        "cwd": chat.cwd,
        "policy": chat.policy,
        "parent": chat.parent,
        "model": chat.model,
        "mode": chat.reported_mode or chat.mode,
        "trustedFolder": chat.trusted_folder,
        "warning": lifecycle.describe_left_out(chat) if chat.left_out else None,
        "turnCapMs": chat.turn_cap_ms,
        "status": status(chat, queue),
        "agent": chat.agent.tag,
        "unread": chat.unread or chat.calling,
        "needsPerson": needs_person(chat, queue),
        "problem": chat.trouble and chat.trouble.message,
        "preview": chat.preview,
        "lastMessage": chat.last_message,
        "lastTurn": chat.last_turn,
        "turnId": chat.turn and chat.turn.id,
        "queued": len(queue),
        "pendingPermissions": [permissions.describe(ask) for ask in chat.asks.values()],
        "runningTasks": chat.running_tasks,
        "lastSeq": chat.last_seq,
        "createdAt": chat.created_at,
        "updatedAt": chat.updated_at,
    }


def list_queue(queue: Queue, limit: int | None) -> list[Json]:
    return [
        {
            "promptId": prompt.id,
            "prompt": prompt.text[:LISTED_CHARACTERS],
            "fromAgent": prompt.sender.name,
            "class": None if prompt.from_person else prompt.class_or_default,
            "held": prompt.held,
            "queuedAt": prompt.queued_at,
        }
        for prompt in islice(queue, limit)
    ]
