"""Cancelling a turn or a prompt, and who may."""

from acpmuxd.core.access import permission_requests
from acpmuxd.core.access.authorization import Caller, not_allowed, person_required
from acpmuxd.core.agent.commands import Cancel
from acpmuxd.core.queue import editing
from acpmuxd.core.queue.prompts import Done, Waiting
from acpmuxd.core.step import Step
from acpmuxd.core.team import replies

CANCEL_GRACE_MS = 10_000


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
            if caller.chat_id:
                replies.withdrawn_by_sender(step, named)
            editing.withdraw(step, named)
            return True
        if isinstance(queue.carrier_of(named).state, Waiting):
            return False
    affected = step.prompts_in(turn) if turn else queue.persons
    if not caller.is_person and any(prompt.from_person for prompt in affected):
        raise person_required("cancel their own prompts")
    return cancel(step, caller.chat_id)


def cancel(step: Step, by_chat: str | None = None) -> bool:
    """Cancels the running turn, or the prompt that waits for a start. Returns whether it did.

    Only the person's cancel holds the waiting messages.
    """
    chat, queue = step.chat, step.queue
    if chat.turn or chat.background_turn:
        if (turn := chat.turn) and not (turn.cancelled and by_chat and not turn.cut_by):
            turn.cancelled, turn.cancelled_by_chat, turn.cut_by = True, by_chat, None
        if own := chat.background_turn:
            own.barred_by = own.cut_by = None
        interrupt(step)
    elif chat.closed or not (queue.persons or queue.ready):
        return False
    elif head := next((prompt for prompt in queue if prompt.sender.address == by_chat), None):
        # The agent is still starting, and this is the prompt that its sender thinks is running.
        step.remove(head, Done(head.turn_id, "cancelled"))
    elif by_chat:
        return False
    if by_chat is None:
        hold_messages(step)
    return True


def interrupt(step: Step) -> None:
    """Tells the agent to end whatever turn runs, and times its answer."""
    step.record("cancel", {}, "out")
    permission_requests.cancel_all(step)
    step.commands.append(Cancel())
    if "cancel" not in step.chat.timers:
        step.arm("cancel", CANCEL_GRACE_MS)


def hold_messages(step: Step) -> None:
    step.hold([*step.queue.ready, *step.queue.held], "cancelled")
    step.disarm("retry")
