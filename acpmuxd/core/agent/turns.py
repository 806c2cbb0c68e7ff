"""The end of a prompted turn, and what becomes of each prompt that it carried."""

from functools import partial

from acpmuxd.common.types import Brake, TurnStatus
from acpmuxd.core.agent import cancels
from acpmuxd.core.agent.events import Failure, TurnEnded
from acpmuxd.core.agent.turn_state import Turn
from acpmuxd.core.chat import Live
from acpmuxd.core.limits import budgets, outages, usage
from acpmuxd.core.queue import continuation, delivery, drain, retries, riders
from acpmuxd.core.queue.order import by_rank
from acpmuxd.core.queue.prompts import Cut, Done, Prompt, Running, Steering
from acpmuxd.core.step import Step
from acpmuxd.core.team import briefing, replies
from acpmuxd.core.view import outcomes
from acpmuxd.core.view.outcomes import Outcome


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
    elif turn:
        briefing.steer_refused(step, turn, delivery_id)


def _is_from_canceller(turn: Turn, prompt: Prompt) -> bool:
    """True for a prompt of whoever cancelled the turn. It is answered, and not run again."""
    return (
        turn.cancelled
        and not turn.cut_by
        and prompt.sender.address in (None, turn.cancelled_by_chat)
    )


def _return_steer(step: Step, turn: Turn, prompt: Prompt) -> None:
    if _is_from_canceller(turn, prompt):
        step.answer(prompt, Done(turn.id, "cancelled"))
    else:
        drain.requeue(step, prompt, None)


def end(step: Step, ended: TurnEnded, holds: bool = True) -> None:
    """Records the turn's result, and answers or requeues each of its prompts.

    With `holds`, the person's cancel makes the messages wait for the person.
    """
    chat = step.chat
    if (turn := chat.turn) is None:
        return
    chat.turn, chat.stall = None, None
    step.disarm("cancel", "cap", "wrap_up")
    outcome = _outcome(step, turn, ended)
    kept = {steer: turn.steers.pop(steer, steer) for steer in ended.kept_steers}
    riders.turn_ended(step, turn, outcome.is_read)
    briefing.turn_ended(step, turn, outcome.status == "completed", outcome.is_read)
    if outcome.cut_by:
        _end_cut(step, turn, outcome, outcome.cut_by, outcomes.record_cut(step, turn, outcome))
    elif outcome.failure and outcome.failure.kind == "startup":
        # An unknown model is no prompt's fault. `lifecycle.start_failed` holds them.
        end_seq, _ = outcomes.record_result(step, turn, [], outcome)
        _end_cut(step, turn, outcome, "outage", end_seq)
    else:
        _end_for_good(step, turn, outcome, holds)
    if kept:
        delivery.adopt_steers(step, kept)


def _outcome(step: Step, turn: Turn, ended: TurnEnded) -> Outcome:
    """Judges how the turn ended, and tells the brakes."""
    failure, cut_by = ended.failure, None
    status: TurnStatus = "completed"
    has_ended_well = not failure and ended.stop_reason != "cancelled"
    # A turn that finished before a brake's cancel reached it has nothing to continue.
    if turn.cancelled and not (turn.cut_by and has_ended_well):
        status, failure, cut_by = "cancelled", None, turn.cut_by
    elif failure:
        status = "failed"
        has_only_messages = not any(prompt.from_person for prompt in step.prompts_in(turn))
        cut_by = "outage" if outages.note_failure(step, failure, has_only_messages) else None
    elif not has_ended_well:
        status = "cancelled"
    elif not _is_slash_command(step, turn):
        outages.note_answer(step, has_ended_well=True)
        budgets.note_uncounted(step, usage.unreported_units(step.chat.usage))
    stop_reason = {"completed": ended.stop_reason, "cancelled": "cancelled"}.get(status)
    counts = cut_by != "outage" or turn.reply.has_begun
    used = usage.end_turn(step, turn.meter, isinstance(step.chat.agent, Live), counts)
    is_kept = ended.prompt_in_context or bool(ended.failure and ended.failure.prompt_in_context)
    has_output = turn.reply.has_begun or turn.reply.has_thought
    is_read = status == "completed" or has_output or (is_kept and turn.taken)
    return Outcome(status, stop_reason, failure, cut_by, used, is_read)


def _is_slash_command(step: Step, turn: Turn) -> bool:
    """True for a turn that may not have called the model."""
    lead = step.queue.unanswered.get(turn.prompt_id)
    return lead is not None and lead.is_slash_command


def _done(turn: Turn, prompt: Prompt, outcome: Outcome, end_seq: int) -> Done:
    assert isinstance(prompt.state, Running | Steering)
    failure, seqs = outcome.failure, (prompt.state.from_seq, end_seq)
    error = (retries.REASONS[failure.kind], failure.message) if failure else None
    joined = None if prompt.id == turn.prompt_id else turn.prompt_id
    return Done(turn.id, outcome.stop_reason, error, joined, reply_seqs=seqs)


def _end_cut(step: Step, turn: Turn, outcome: Outcome, by: Brake, end_seq: int) -> None:
    """Puts the prompts back to be continued. A sender does not wait through a missing login."""
    live, failure = step.queue.unanswered, outcome.failure
    lacks_login = failure is not None and failure.kind == "login"
    for prompt in [live[prompt_id] for prompt_id in turn.carried]:
        if lacks_login and prompt.from_person and _is_awaited(step, turn, prompt):
            step.answer(prompt, _done(turn, prompt, outcome, end_seq))
        else:
            if turn.reply.has_begun:
                prompt.cut_replies = [*prompt.cut_replies[-19:], (turn.id, turn.from_seq, end_seq)]
            continuation.requeue(step, prompt, Cut(turn.id, by, outcome.is_read))
    for steer in [live[prompt_id] for prompt_id in turn.steers.values()]:
        steer.returns += 1
        drain.requeue(step, steer, None)
    if failure and lacks_login:
        retries.note_missing_login(step, failure, at_start=False)


def _is_awaited(step: Step, turn: Turn, prompt: Prompt) -> bool:
    may_return = prompt.is_awaited and turn.spans_restart
    return may_return or step.context.sender_waits(step.chat.id, prompt.id)


def _end_for_good(step: Step, turn: Turn, outcome: Outcome, holds: bool) -> None:
    chat, live, status, failure = step.chat, step.queue.unanswered, outcome.status, outcome.failure
    carried = [live[prompt_id] for prompt_id in turn.carried]
    unread: list[Prompt] = []
    for steer in (live[prompt_id] for prompt_id in turn.steers.values()):
        # The agent may have acted on a steer of the person's, which must not run again unasked.
        counts_as_read = status == "completed" or (failure and steer.from_person)
        (carried if counts_as_read else unread).append(steer)

    end_seq, is_news = outcomes.record_result(step, turn, carried, outcome)
    if not failure:
        # Of a cancelled turn's prompts, the others run again.
        is_over = partial(_is_from_canceller, turn) if status == "cancelled" else bool
        messages = [message for prompt in carried for message in step.all_in(prompt)]
        replies.turn_ended(step, turn, list(filter(is_over, messages)), status == "cancelled")
    pings_before = len(step.pings)
    returned: list[Prompt] = []
    for prompt in carried:
        done, prompt.cut = _done(turn, prompt, outcome, end_seq), None
        if status == "completed" or prompt.from_person:
            step.answer(prompt, done)
            continue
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
            cancels.hold_messages(step)
    else:
        chat.failure_streak = None
        step.disarm("retry")
        step.free("failed")
    if is_news:
        has_pinged = len(step.pings) > pings_before or bool(failure and "failed" in chat.alerts)
        outcomes.mark_unread(step, pings=not has_pinged)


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
    if any(prompt.held for prompt in step.queue.persons):
        step.arm("restart", retries.delay_ms(step))
    if by_person and is_news and streak.pending_kind is None:
        cause = "shutdown" if failure.by_shutdown else None
        outcomes.raise_alert(step, "failed", failure.message, cause)
