"""Pause and resume, and cutting short the turns that a pause or a spent budget does not allow."""

from acpmuxd.common.types import Brake
from acpmuxd.core.agent import cancels
from acpmuxd.core.limits import budgets, outages
from acpmuxd.core.limits.usage import REPORTED_UNITS
from acpmuxd.core.queue import delivery, editing
from acpmuxd.core.step import Step

WRAP_UP_MS = 300_000


def pause(step: Step, now: bool) -> None:
    _set_paused(step, True)
    if now:
        _cut(step, "paused")


def resume(step: Step) -> int:
    """Ends the pause, and frees held prompts. Returns how many those were."""
    _set_paused(step, False)
    if step.chat.closed:
        return 0
    # A backup's prompts may have run, which only a look at each can tell.
    held = [prompt for prompt in step.queue if prompt.held not in (None, "restored", "next_turn")]
    editing.resume(step, held, by_person=True)
    outages.trust_login(step.chat)
    return len(held)


def _set_paused(step: Step, paused: bool) -> None:
    if step.chat.paused != paused:
        step.chat.paused = paused
        step.record_in(None, "chat_changed", {"paused": paused})


def enforce(step: Step) -> None:
    """Cuts a turn that the agent began against a brake, and winds down one that is over budget."""
    chat = step.chat
    if (own := chat.background_turn) and own.barred_by and chat.turn is None:
        _cut(step, own.barred_by)
    if not _is_over_budget(step):
        step.disarm("wrap_up")
    elif "wrap_up" not in chat.timers and "cancel" not in chat.timers:
        step.arm("wrap_up", WRAP_UP_MS)
        delivery.steer_to_wrap_up(step, "The budget is spent, so this turn ends in five minutes.")


def _is_over_budget(step: Step) -> bool:
    """True for a running turn that spends on, past a budget, with no prompt of the person's.

    A budget of turns has paid for each turn that it let start.
    """
    turn = step.chat.turn
    if not (step.context.host.spent and (turn or step.chat.background_turn)):
        return False
    is_persons = any(prompt.from_person for prompt in step.prompts_in(turn))
    return not is_persons and budgets.blocking(step, REPORTED_UNITS) is not None


def on_wrap_up_timer(step: Step) -> None:
    if _is_over_budget(step):
        _cut(step, "budget")


def _cut(step: Step, by: Brake) -> None:
    """Cancels the running turn in such a way that it continues once the brake is off."""
    turn, own = step.chat.turn, step.chat.background_turn
    cuts_turn, cuts_own = bool(turn and not turn.cancelled), bool(own and not own.cut_by)
    if turn and cuts_turn:
        turn.cancelled, turn.cut_by = True, by
    if own and cuts_own:
        own.cut_by = by
    if cuts_turn or cuts_own:
        cancels.interrupt(step)
