"""Loops: the counters that each prompt carries, and the hold on a prompt that is past a limit."""

from collections.abc import Iterable
from dataclasses import replace

from acpmuxd.core.chat import Blocked, Chat
from acpmuxd.core.limits.counters import Hops
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import NOTICE_PREFIX, Prompt
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes

WORKING_TASK_MS = 60_000
CHAIN_NAMES = 8


def caused_by(chat: Chat) -> Hops:
    """Returns the counters of whatever the chat's running or last turn causes."""
    hops = chat.hops
    chain = (*(name for name in hops.chain if name != chat.name), chat.name)
    return Hops(hops.total + 1, hops.idle + 1, chain[-CHAIN_NAMES:])


def after_task(hops: Hops, ran_ms: int) -> Hops:
    """Returns a task's counters as of now. A task that has run for a minute counts as work."""
    return replace(hops, idle=0) if ran_ms >= WORKING_TASK_MS else hops


def note_work(step: Step) -> None:
    step.chat.hops, step.chat.worked_at = replace(step.chat.hops, idle=0), step.now


def carry(step: Step, prompts: Iterable[Prompt], begins_turn: bool) -> None:
    """Gives the chat's turn the largest counters of the prompts that it carries."""
    carried = [_current(step, message) for each in prompts for message in step.messages_in(each)]
    if not begins_turn:
        carried.append(step.chat.hops)
    furthest = max(carried, key=lambda hops: (hops.idle, hops.total))
    step.chat.hops = replace(furthest, total=max(hops.total for hops in carried))


def _current(step: Step, message: Prompt) -> Hops:
    """Counts work that the sender was seen to do only after it had sent the message.

    A tool call and a `send` reach the hub by different ways, and so in either order.
    """
    is_own = message.id.startswith(NOTICE_PREFIX)  # The chat's own task stands for the sender.
    sender = step.chat if is_own else step.context.host.chats.get(message.sender.address or "")
    if message.hops.idle > 1 and sender and sender.worked_at > message.queued_at:
        return replace(message.hops, idle=1)
    return message.hops


def is_past_limit(step: Step, prompt: Prompt) -> bool:
    limits, hops = step.context.limits, prompt.hops
    return 0 < limits.max_idle_hops < hops.idle or 0 < limits.max_hops < hops.total


def announce(step: Step) -> None:
    """Pings for the chat's first held prompt, unless another chat holds one of the same loop."""
    if not any(cause.startswith("loop ") for cause in step.chat.causes):
        chat, queue = step.chat, step.queue
        outcomes.ping_person(step, "loop", title(chat, queue), causes(chat, queue))


def blocking(step: Step) -> Blocked | None:
    if not step.queue.looped:
        return None
    return Blocked("loop", "loop", title(step.chat, step.queue), step.now)


def chain(chat: Chat, queue: Queue) -> list[str]:
    """Returns the names of the chats on the way of the first held prompt."""
    return list(dict.fromkeys((*queue.looped[0].hops.chain, chat.name)))


def causes(chat: Chat, queue: Queue) -> list[str]:
    return [f"loop {name}" for name in chain(chat, queue)] if queue.looped else []


def title(chat: Chat, queue: Queue) -> str:
    hops, names = queue.looped[0].hops, ", ".join(chain(chat, queue))
    idle = f", the last {hops.idle} with no work" if 1 < hops.idle < hops.total else ""
    how = " with no work" if hops.idle == hops.total else idle
    return f"A loop of {names} is held after {hops.total} turns{how}"
