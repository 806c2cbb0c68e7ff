"""The end of a prompted turn, and what becomes of each prompt that it carried."""

from acpmuxd.common.types import TurnStatus
from acpmuxd.core.access import permission_requests
from acpmuxd.core.access.authorization import Caller, not_allowed, person_required
from acpmuxd.core.agent.commands import Cancel
from acpmuxd.core.agent.events import Failure, TurnEnded
from acpmuxd.core.chat import Turn
from acpmuxd.core.queue import delivery, drain, editing, retries
from acpmuxd.core.queue.order import by_rank
from acpmuxd.core.queue.prompts import Done, Prompt, Running, Steering, Waiting
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes

CANCEL_GRACE_MS = 10_000


def steer_read(step: Step, delivery_id: str) -> None:
    turn = step.chat.turn
    if turn and (prompt_id := turn.steers.pop(delivery_id, None)):
        prompt = step.queue.unanswered[prompt_id]
        assert isinstance(prompt.state, Steering)
        step.place(prompt, Running(turn.id, prompt.state.from_seq))
        turn.carried.append(prompt_id)


def steer_refused(step: Step, delivery_id: str) -> None:
    turn = step.chat.turn
    if turn and (prompt_id := turn.steers.pop(delivery_id, None)):
        _return_steer(step, turn, step.queue.unanswered[prompt_id])


def _is_from_canceller(turn: Turn, prompt: Prompt) -> bool:
    """True for a prompt of whoever cancelled the turn. It is answered, and does not run again."""
    return turn.cancelled and prompt.sender.address in (None, turn.cancelled_by_chat)


def _return_steer(step: Step, turn: Turn, prompt: Prompt) -> None:
    if _is_from_canceller(turn, prompt):
        step.answer(prompt, Done(turn.id, "cancelled"))
    else:
        drain.requeue(step, prompt, None)


def cancel_as(step: Step, caller: Caller, prompt_id: str | None) -> bool:
    """Cancels the running turn, or only the named prompt. Returns whether anything was cancelled.

    An agent may cancel no prompt of the person's, and withdraw only its own messages.
    """
    queue, turn = step.queue, step.chat.turn
    if prompt_id is not None:
        if (named := queue.unanswered.get(prompt_id)) is None:
            return False
        if isinstance(named.state, Waiting):
            editing.check_editable(step.chat.name, named, caller.is_person)
            if caller.chat_id not in (None, named.sender.address):
                raise not_allowed("an agent may withdraw only its own messages to a child chat")
            editing.withdraw(step, named)
            return True
        if isinstance(queue.carrier_of(named).state, Waiting):
            return False
    affected = [*turn.carried, *turn.steers.values()] if turn else [p.id for p in queue.persons]
    if not caller.is_person and any(queue.unanswered[id].from_person for id in affected):
        raise person_required("cancel their own prompts")
    return cancel(step, caller.chat_id)


def cancel(step: Step, by_chat: str | None = None) -> bool:
    """Cancels the running turn, or the prompt that waits for a start. Returns whether it did.

    Only the person's cancel holds the waiting messages.
    """
    chat, queue = step.chat, step.queue
    if chat.turn or chat.background_turn:
        if (turn := chat.turn) and not (turn.cancelled and by_chat):
            turn.cancelled, turn.cancelled_by_chat = True, by_chat
        step.record("cancel", {}, "out")
        permission_requests.cancel_all(step)
        step.commands.append(Cancel())
        if "cancel" not in chat.timers:
            step.arm("cancel", CANCEL_GRACE_MS)
    elif chat.closed or not (queue.persons or queue.ready):
        return False
    elif head := next((prompt for prompt in queue if prompt.sender.address == by_chat), None):
        # The agent is still starting, and this is the prompt that its sender thinks is running.
        step.remove(head, Done(head.turn_id, "cancelled"))
    elif by_chat:
        return False
    if by_chat is None:
        _hold_after_cancel(step)
    return True


def _hold_after_cancel(step: Step) -> None:
    step.hold([*step.queue.ready, *step.queue.held], "cancelled")
    step.disarm("retry")


def end(step: Step, ended: TurnEnded, holds: bool = True) -> None:
    """Records the turn's result, and answers or requeues each of its prompts.

    With `holds`, the person's cancel makes the messages wait for the person.
    """
    chat, live = step.chat, step.queue.unanswered
    if (turn := chat.turn) is None:
        return
    chat.turn = None
    step.disarm("cancel", "cap")
    status, stop_reason, failure = _outcome(turn, ended)
    kept = {steer: turn.steers.pop(steer, steer) for steer in ended.kept_steers}
    carried = [live[prompt_id] for prompt_id in turn.carried]
    unread: list[Prompt] = []
    for steer in (live[prompt_id] for prompt_id in turn.steers.values()):
        # The agent may have acted on a steer of the person's, which must not run again unasked.
        counts_as_read = status == "completed" or (failure and steer.from_person)
        (carried if counts_as_read else unread).append(steer)
    end_seq, is_news = outcomes.record_result(step, turn, carried, status, stop_reason, failure)
    error = (retries.REASONS[failure.kind], failure.message) if failure else None
    lacks_login = failure is not None and failure.kind == "login"
    pings_before = len(step.pings)

    returned: list[Prompt] = []
    for prompt in carried:
        assert isinstance(prompt.state, Running | Steering)
        joined = None if prompt.id == turn.prompt_id else turn.prompt_id
        done = Done(
            turn.id, stop_reason, error, joined, reply_seqs=(prompt.state.from_seq, end_seq)
        )
        if prompt.from_person and lacks_login and _is_kept_for_login(step, turn, prompt):
            prompt.returns += 1
            drain.requeue(step, prompt, "failed")
        elif status == "completed" or prompt.from_person:
            step.answer(prompt, done)
        else:
            for message in drain.unpack(step, prompt, done) if prompt.parts else [prompt]:
                if _is_from_canceller(turn, message):
                    step.answer(message, done)
                else:
                    returned.append(message)
    for prompt in returned + unread:
        prompt.returns += 1
    for prompt in unread:
        _return_steer(step, turn, prompt)
    returned.sort(key=by_rank)

    if failure:
        by_person = any(prompt.from_person for prompt in carried)
        _after_failure(step, failure, returned, by_person, is_news)
    elif status == "cancelled":
        holds = holds and turn.cancelled_by_chat is None
        for prompt in returned:
            drain.requeue(step, prompt, "cancelled" if holds else None)
        if holds:
            _hold_after_cancel(step)
    else:
        chat.failure_streak = None
        step.disarm("retry")
        step.free("failed")
    if is_news:
        outcomes.mark_unread(step, pings=len(step.pings) == pings_before)
    if kept:
        delivery.adopt_steers(step, kept)


def _is_kept_for_login(step: Step, turn: Turn, prompt: Prompt) -> bool:
    """True if a prompt that met a missing login waits for one: nothing ran, and nobody waits."""
    may_return = prompt.is_awaited and turn.spans_restart
    is_awaited = may_return or step.context.sender_waits(step.chat.id, prompt.id)
    return not (turn.reply.has_begun or is_awaited)


def _after_failure(
    step: Step, failure: Failure, returned: list[Prompt], by_person: bool, is_news: bool
) -> None:
    """Sets up the retries, or tells the person of a failure that nothing will retry.

    `by_person`: the turn carried a prompt of the person's.
    """
    retries.note_failure(step, failure, at_start=False)
    retries.requeue_failed(step, returned, failure, only_messages=not by_person)
    streak = step.chat.failure_streak
    assert streak is not None
    if failure.kind == "login":
        retries.withdraw_awaited(step, retries.REASONS["login"], failure.message)
    if any(prompt.held for prompt in step.queue.persons):
        step.arm("restart", retries.delay_ms(step))
    if by_person and is_news and streak.pending_kind is None:
        outcomes.raise_alert(step, "failed", failure.message)


def _outcome(turn: Turn, ended: TurnEnded) -> tuple[TurnStatus, str | None, Failure | None]:
    if turn.cancelled:
        return "cancelled", "cancelled", None
    if ended.failure:
        return "failed", None, ended.failure
    if ended.stop_reason == "cancelled":
        return "cancelled", "cancelled", None
    return "completed", ended.stop_reason, None
