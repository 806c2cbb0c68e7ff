"""Rest: a chat is idle, with no notify task, no question of its own open and no child at work."""

from collections.abc import Iterable

from acpmuxd.core.chat import Chat, Live, Unrest
from acpmuxd.core.limits.host import Host
from acpmuxd.core.step import Outgoing, Step


def _worst(causes: Iterable[Unrest | None]) -> Unrest | None:
    found = set(causes)
    return "work" if "work" in found else "tasks" if "tasks" in found else None


def _awaited_by_itself(chat: Chat) -> Unrest | None:
    has_own_work = isinstance(chat.agent, Live) and chat.agent.has_own_work
    has_tasks = chat.notify_tasks or has_own_work
    return "work" if chat.open_questions > 0 else "tasks" if has_tasks else None


def of_chats(host: Host, chat_ids: Iterable[str]) -> Unrest | None:
    """Returns what keeps these chats from rest. A chat that is not active is at rest."""
    return _worst(host.chats[id].unrest for id in chat_ids if id in host.chats)


def awaited_by(step: Step) -> Unrest | None:
    """Returns what the chat waits for, its own turns and mail aside."""
    below = (ref.id for ref in step.context.descendants(step.chat.id))
    return _worst([_awaited_by_itself(step.chat), of_chats(step.context.host, below)])


def update(step: Step) -> bool:
    """Stores what keeps the chat itself from rest. True if that is less than before."""
    chat, queue, before = step.chat, step.queue, step.chat.unrest
    # A parked message has been answered with that fact, and a rider needs no turn.
    has_mail = len(queue) > len(queue.parked) + len(queue.riders)
    if chat.closed:
        chat.unrest = None
    elif chat.turn or chat.background_turn or chat.requests or has_mail:
        chat.unrest = "work"
    else:
        chat.unrest = _awaited_by_itself(chat)
    return before not in (None, chat.unrest) and chat.unrest != "work"


def wake_ancestors(step: Step) -> None:
    """Gives a step to each ancestor whose result may have been waiting for this chat."""
    active = step.context.host.chats
    for ref in step.context.ancestors(step.chat):
        if ref.id in active and active[ref.id].is_assigned:
            step.outbox.append(Outgoing(ref.id))
