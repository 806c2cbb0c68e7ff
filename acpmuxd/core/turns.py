"""The end of the hub's turn, and what becomes of each prompt that it carried."""

from acpmuxd.core import delivery, drain, outcomes, permissions, retries
from acpmuxd.core.chat import Turn
from acpmuxd.core.events import Failure, TurnEnded
from acpmuxd.core.orders import Cancel
from acpmuxd.core.prompts import Done, Prompt, Running, Steering
from acpmuxd.core.queue import by_rank
from acpmuxd.core.step import Step
from acpmuxd.core.words import TurnStatus

CANCEL_GRACE_MS = 10_000


def steer_read(step: Step, delivery_id: str) -> None:
    turn = step.chat.turn
    if turn and (prompt_id := turn.steers.pop(delivery_id, None)):
        prompt = step.queue.live[prompt_id]
        assert isinstance(prompt.state, Steering)
        step.place(prompt, Running(turn.id, prompt.state.from_seq))
        turn.carried.append(prompt_id)


def steer_refused(step: Step, delivery_id: str) -> None:
    turn = step.chat.turn
    if turn and (prompt_id := turn.steers.pop(delivery_id, None)):
        _return_steer(step, turn, step.queue.live[prompt_id])


def _return_steer(step: Step, turn: Turn, prompt: Prompt) -> None:
    if turn.cancelled and prompt.from_person:
        step.answer(prompt, Done(turn.id, "cancelled"))
    else:
        drain.requeue(step, prompt, None)


def cancel(step: Step) -> bool:
    """Returns whether there was anything to cancel."""
    chat, queue = step.chat, step.queue
    if chat.turn or chat.bracket:
        if chat.turn:
            chat.turn.cancelled = True
        step.record("cancel", {}, "out")
        permissions.cancel_all(step)
        step.orders.append(Cancel())
        if "cancel" not in chat.timers:
            step.arm("cancel", CANCEL_GRACE_MS)
    elif chat.closed or not (queue.persons or queue.ready):
        return False
    elif queue.persons:
        # The agent is still starting, and this is the prompt that the person thinks is running.
        head = queue.persons[0]
        step.record_in(None, "queue_removed", {"promptId": head.id, "reason": "withdrawn"})
        step.answer(head, Done(head.turn_id, "cancelled"))
    _hold_after_cancel(step)
    return True


def _hold_after_cancel(step: Step) -> None:
    step.hold([*step.queue.ready, *step.queue.held], "cancelled")
    step.disarm("retry")


def end(step: Step, ended: TurnEnded, holds: bool = True) -> None:
    """`holds`: if it ends cancelled, the agent messages then wait for the person."""
    chat, live = step.chat, step.queue.live
    if (turn := chat.turn) is None:
        return
    chat.turn = None
    step.disarm("cancel", "cap")
    status, stop_reason, failure = _outcome(turn, ended)
    kept = {steer: turn.steers.pop(steer, steer) for steer in ended.kept_steers}
    carried = [live[prompt_id] for prompt_id in turn.carried]
    unread = [live[prompt_id] for prompt_id in turn.steers.values()]
    if status == "completed":
        carried, unread = carried + unread, []
    end_seq = outcomes.show_end(step, turn, carried, status, stop_reason, failure)
    error = (retries.REASONS[failure.kind], failure.message) if failure else None

    returned: list[Prompt] = []
    for prompt in carried:
        assert isinstance(prompt.state, Running | Steering)
        joined = None if prompt.id == turn.prompt_id else turn.prompt_id
        done = Done(
            turn.id, stop_reason, error, joined, reply_seqs=(prompt.state.from_seq, end_seq)
        )
        if status == "completed" or prompt.from_person:
            step.answer(prompt, done)
        else:
            returned += drain.take_apart(step, prompt, done) if prompt.parts else [prompt]
    for prompt in returned + unread:
        prompt.returns += 1
    for prompt in unread:
        _return_steer(step, turn, prompt)
    returned.sort(key=by_rank)

    if failure:
        retries.note_failure(step, failure, at_start=False)
        alone = not any(prompt.from_person for prompt in carried)
        retries.requeue_failed(step, returned, failure, alone)
    elif status == "cancelled":
        for prompt in returned:
            drain.requeue(step, prompt, "cancelled" if holds else None)
        if holds:
            _hold_after_cancel(step)
    else:
        chat.trouble = None
        step.disarm("retry")
        step.free("failed")
    if kept:
        delivery.adopt_steers(step, kept)


def _outcome(turn: Turn, ended: TurnEnded) -> tuple[TurnStatus, str | None, Failure | None]:
    if turn.cancelled:
        return "cancelled", "cancelled", None
    if ended.failure:
        return "failed", None, ended.failure
    if ended.stop_reason == "cancelled":
        return "cancelled", "cancelled", None
    return "completed", ended.stop_reason, None
