"""After a failure: when to try again, and how to find the message that is to blame."""

from acpmuxd.common.errors import Reason, Refusal
from acpmuxd.core.agent.events import Failure, FailureKind
from acpmuxd.core.chat import Chat, FailureStreak
from acpmuxd.core.queue import drain
from acpmuxd.core.queue.prompts import Done, Prompt
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes

DELAYS_MS = (10_000, 60_000, 300_000, 1_200_000)
STRIKES_TO_SPLIT = 2
STRIKES_TO_PARK = 3

REASONS: dict[FailureKind, Reason] = {
    "login": "agent.login_required",
    "rate_limit": "agent.rate_limited",
    "unavailable": "agent.turn_failed",
    "startup": "agent.start_failed",
    "died": "agent.died",
    "error": "agent.turn_failed",
}
_HINTS: dict[Reason, str] = {
    "agent.login_required": "Log in with the agent's own program on the hub's host. A chat keeps "
    "the variables that it was made with; to give it yours, with a new key say: "
    "acpmuxctl session start {name} --new-env",
    "agent.rate_limited": "Other chats of this account succeed, so try a shorter prompt.",
    "agent.start_failed": "Fix the cause, then: acpmuxctl session start {name}",
    "inbox_digest.dropped": "Its messages are back in the queue; drain again.",
}


def hint_for(reason: Reason, name: str) -> str:
    return _HINTS.get(reason, "See what happened with: acpmuxctl session tail {name}").format(
        name=name
    )


def refusal_for(reason: Reason, message: str, name: str, **details: object) -> Refusal:
    return Refusal(reason, message, hint_for(reason, name), **details)


def withdraw_awaited(step: Step, reason: Reason, message: str) -> None:
    """Fails each waiting prompt whose sender waits, so that it will not run later."""
    queue = step.queue
    digested = (id for digest in queue.cut.values() for id in digest.parts)
    if any(step.context.sender_waits(step.chat.id, id) for id in digested):
        drain.drop_waiting_digests(step, reason, message)
    for prompt in [*queue.persons, *queue.ready, *queue.held]:
        is_free = prompt.held != "cancelled" and prompt.kind != "digest"
        if is_free and step.context.sender_waits(step.chat.id, prompt.id):
            step.remove(prompt, Done(prompt.turn_id, None, (reason, message), withdrawn=True))


def note_failure(step: Step, failure: Failure, at_start: bool, after_ready: bool = False) -> None:
    """Adds a failed turn or start to the chat's streak."""
    chat = step.chat
    streak = chat.failure_streak or FailureStreak("error", "", step.now, at_start)
    was_pending = streak.pending_kind is not None
    streak.kind, streak.message, streak.at_start = failure.kind, failure.message, at_start
    streak.failures, streak.after_ready = streak.failures + 1, after_ready
    chat.failure_streak = streak
    update_pending(step, was_pending)


def note_missing_login(step: Step, failure: Failure, at_start: bool) -> None:
    """Shows the failure on the chat, withdraws awaited prompts, and holds the person's others."""
    step.chat.failure_streak = FailureStreak("login", failure.message, step.now, at_start)
    withdraw_awaited(step, REASONS["login"], failure.message)
    step.hold(step.queue.persons, "failed")


def update_pending(step: Step, was_pending: bool) -> None:
    """Notes whether the failures keep a prompt waiting, and pings if they now need the person."""
    streak, queue = step.chat.failure_streak, step.queue
    assert streak is not None
    blocks_messages = streak.at_start and bool(queue.ready)
    if not (streak.after_ready and step.chat.turn):  # Such a turn is one more try at the start.
        streak.holds_prompt = blocks_messages or any(prompt.held for prompt in queue.persons)
    if streak.pending_kind:
        if not streak.at_start:  # The new row is about the same failed turn.
            step.chat.alerts.pop("failed", None)
        if not was_pending:
            title, shared = failure_title(streak), causes(step.chat)
            outcomes.ping_person(step, streak.pending_kind, title, shared)


def causes(chat: Chat) -> list[str]:
    """Returns what a pending failure to start has in common with that of other chats."""
    streak = chat.failure_streak
    is_shared = streak and streak.at_start and streak.pending_kind
    return [f"start {chat.harness} {streak.message}"] if streak and is_shared else []


def failure_title(streak: FailureStreak) -> str:
    return (
        f"A prompt is held: {streak.message}" if streak.pending_kind == "held" else streak.message
    )


def delay_ms(step: Step) -> int:
    """Returns the wait before the next try, which grows with the streak."""
    failures = step.chat.failure_streak.failures if step.chat.failure_streak else 1
    return DELAYS_MS[min(failures, len(DELAYS_MS)) - 1]


def arm_retry(step: Step) -> None:
    # A stream of new messages that fail must not put the retry off for ever.
    if "retry" not in step.chat.timers and any(p.held == "failed" for p in step.queue.held):
        step.arm("retry", delay_ms(step))


def requeue_failed(
    step: Step, messages: list[Prompt], failure: Failure, only_messages: bool
) -> None:
    """Puts a failed turn's messages back, held or parked.

    `only_messages`: the turn carried no prompt of the person's.
    """
    if not failure.by_shutdown:
        _blame(step, messages, only_messages)
    for message in messages:
        parked = message.lone_strikes >= STRIKES_TO_PARK
        drain.requeue(step, message, "parked" if parked else "failed")
        if parked:
            outcomes.ping_person(step, "parked", parked_title(message))
    arm_retry(step)


def parked_title(message: Prompt) -> str:
    return f"A message from {message.sender.name} failed {STRIKES_TO_PARK} times and is parked"


def _blame(step: Step, messages: list[Prompt], only_messages: bool) -> None:
    """Counts a failure against its messages, and splits a batch that keeps failing in two."""
    for message in messages:
        message.strikes += 1
    if len(messages) == 1:
        if only_messages:
            messages[0].lone_strikes += 1
    elif any(message.strikes >= STRIKES_TO_SPLIT for message in messages):
        middle = len(messages) // 2
        for half in (messages[:middle], messages[middle:]):
            name = step.context.new_id()
            for message in half:
                message.half = name
