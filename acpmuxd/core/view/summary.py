"""A chat as clients see it."""

from itertools import islice

from acpmuxd.common.types import ChatStatus, Json
from acpmuxd.core.access import permission_requests
from acpmuxd.core.agent import lifecycle
from acpmuxd.core.chat import Chat
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.view.attention import needs_person

LISTED_CHARACTERS = 400


def status(chat: Chat, queue: Queue) -> ChatStatus:
    if chat.closed:
        return "closed"
    if chat.requests:
        return "waiting"
    if chat.turn or chat.background_turn:
        return "running"
    if chat.blocked:
        return "blocked"
    is_next = "restart" not in chat.timers or (queue.cut and not chat.failure_streak)
    return "running" if (queue.persons or queue.ready) and is_next else "idle"


def is_at_work(chat: Chat, queue: Queue) -> bool:
    """True if the chat runs, or will again with nobody's help."""
    now = status(chat, queue)
    return now == "running" or (now == "blocked" and bool(chat.blocked and chat.blocked.is_passing))


def summarise(chat: Chat, queue: Queue) -> Json:
    now, own = status(chat, queue), chat.turn or chat.background_turn
    blocked = chat.blocked if now == "blocked" else None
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
        "status": now,
        "blockedBy": blocked and blocked.by,
        "blockedUntil": blocked and blocked.until,
        "blockedReason": blocked and blocked.text,
        "paused": chat.paused,
        "stalled": chat.stall is not None,
        "turnStartedAt": own and own.started_at,
        "lastActivityAt": chat.last_activity_at,
        "usage": chat.usage.to_json(),
        "contextUsed": chat.context_used,
        "contextSize": chat.context_size,
        "budget": chat.budget,
        "agent": chat.agent.tag,
        "unread": chat.unread or chat.calling,
        "needsPerson": needs_person(chat, queue),
        "problem": chat.problem,
        "preview": chat.preview,
        "lastMessage": chat.last_message,
        "lastTurn": chat.last_turn,
        "turnId": chat.turn and chat.turn.id,
        "queued": len(queue),
        "pendingPermissions": [
            permission_requests.describe(request) for request in chat.requests.values()
        ],
        "runningTasks": chat.running_tasks,
        "lastSeq": chat.last_seq,
        "createdAt": chat.created_at,
        "updatedAt": chat.updated_at,
    }


def without_content(summary: Json) -> Json:
    """Returns a summary with every field emptied that holds somebody's words."""
    last_turn = summary["lastTurn"]
    emptied: Json = {"preview": "", "lastMessage": None, "problem": None, "pendingPermissions": []}
    emptied["blockedReason"] = None
    kept_of_turn = last_turn and {name: last_turn[name] for name in last_turn if name != "error"}
    return summary | emptied | {"lastTurn": kept_of_turn}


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
