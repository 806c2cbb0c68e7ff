"""Admission: whether a chat may start a turn, an agent or a child now, and if not, why.

Work that may not start stays in its queue. `Host.take_wakes` names the chats to ask again.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

from acpmuxd.common.errors import Refusal
from acpmuxd.common.text import count
from acpmuxd.core.chat import Asleep, Blocked, Timer
from acpmuxd.core.limits import budgets, loops, outages
from acpmuxd.core.limits.host import Limits
from acpmuxd.core.queue.drain import free_to_run
from acpmuxd.core.step import Step

Verdict = Literal["go", "stagger"] | Blocked
"""`stagger`: the chat's agent starts once others have. That is short, and not shown."""


class Demand(NamedTuple):
    """What a chat would start now if nothing held it up."""

    turn: Literal["person", "message"] | None
    agent: bool


def demand_of(step: Step) -> Demand:
    chat, queue = step.chat, step.queue
    # With these timers a new prompt would be caught by the cancel of a background turn, run in a
    # mode that is too wide, or meet the same failure.
    must_wait = chat.timers.keys() & ("cancel", "mode", "restart")
    if chat.turn or chat.closed or chat.from_backup or must_wait:
        return Demand(None, False)
    is_needed = isinstance(chat.agent, Asleep) and bool(
        queue.persons or queue.ready or chat.wants_agent
    )
    has_message = next(free_to_run(step), None) is not None
    return Demand("person" if queue.persons else "message" if has_message else None, is_needed)


def admit(step: Step, demand: Demand) -> Verdict:
    """Returns "go", or the first brake that holds the demand up. Nothing changes."""
    chat, host, limits = step.chat, step.context.host, step.context.limits
    if chat.closed or chat.turn:
        return "go"
    if chat.paused:
        return Blocked("paused", "paused", "Paused", step.now)
    if demand.turn == "message" and (blocked := budgets.blocking(step)):
        return blocked
    if demand.turn and (blocked := outages.blocking(step)):
        return blocked
    if _needs_slot(step, demand) and not host.has_slot_for(chat, limits):
        text = f"Waiting for a slot: max_running_turns is {limits.max_running_turns}"
        return Blocked("slot", "slot", text, step.now, is_passing=True)
    if demand.agent and not host.has_start_for(chat, _start_priority(demand), limits):
        return "stagger"
    return "go"


def _needs_slot(step: Step, demand: Demand) -> bool:
    return step.context.limits.max_running_turns > 0 and demand.turn == "message"


def _start_priority(demand: Demand) -> int:
    """The person's prompt goes first, and a start that no prompt waits for goes last."""
    return ("person", "message", None).index(demand.turn)


def apply(step: Step, demand: Demand, verdict: Verdict) -> None:
    """Keeps the chat's place in each line, and shows the verdict."""
    chat, host = step.chat, step.context.host
    blocked = verdict if isinstance(verdict, Blocked) else None
    is_next = blocked is None or blocked.by == "slot"
    # A chat keeps its ticket while its agent starts, so that the slot is still there afterwards.
    in_slot_line = is_next and _needs_slot(step, demand)
    chat.slot_ticket = (chat.slot_ticket or host.new_ticket()) if in_slot_line else None
    if verdict == "stagger":
        ticket = chat.start_ticket[1] if chat.start_ticket else host.new_ticket()
        chat.start_ticket = _start_priority(demand), ticket
    else:
        chat.start_ticket = None
    outages.follow(step, blocked, is_next and demand.turn is not None)
    if blocked and blocked.by == "budget":
        budgets.announce(step)
    is_busy = demand.turn or chat.turn or chat.background_turn or chat.closed
    _show(step, blocked or (None if is_busy else loops.blocking(step)))


def _show(step: Step, blocked: Blocked | None) -> None:
    """Stores and records why the chat is blocked, and times the next look."""
    chat, before = step.chat, step.chat.blocked
    if blocked is None and before is None:
        return
    if blocked and before and blocked.key == before.key:
        blocked = replace(blocked, since=before.since)
    chat.blocked = blocked
    if _as_shown(blocked) != _as_shown(before):
        by, until, text = _as_shown(blocked)
        step.record_in(None, "blocked", {"blockedBy": by, "blockedUntil": until, "text": text})
        step.blocked_news = blocked if blocked and blocked.is_news else None
    due, timer = blocked and blocked.retry_at, chat.timers.get("unblock")
    if not due:
        step.disarm("unblock")
    elif timer is None or timer.due != due:
        chat.timers["unblock"] = Timer(due, max(0, due - step.now))


def _as_shown(blocked: Blocked | None) -> tuple[str | None, int | None, str]:
    return (blocked.by, blocked.until, blocked.text) if blocked else (None, None, "Going on")


def may_steer(step: Step) -> bool:
    """True if an agent message may join the running turn, which it would otherwise prolong."""
    return not (step.chat.paused or budgets.blocking(step))


def check_depth(limits: Limits, depth: int) -> None:
    """Refuses an agent's child that would lie `depth` generations below a chat of the person's."""
    if depth > limits.max_depth:
        raise Refusal(
            "limit.family_too_deep",
            f"agents may start at most {count(limits.max_depth, 'generation')} of chats",
            "Do the work in this chat, or ask the person to raise max_depth in the config.",
        )


def check_family_size(limits: Limits, open_chats: int) -> None:
    """Refuses an agent that would open another chat in a family that has `open_chats`."""
    if open_chats >= limits.max_family_chats:
        raise Refusal(
            "limit.family_too_large",
            f"this family has {count(open_chats, 'open chat')}, "
            f"and agents may have at most {limits.max_family_chats} in one",
            "Reuse or stop a child, or ask the person to raise max_family_chats in the config.",
        )
