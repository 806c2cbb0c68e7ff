"""What a step means for the other chats of its team, and what a chat does with their messages."""

from acpmuxd.core.queue import intake
from acpmuxd.core.step import Outgoing, Step
from acpmuxd.core.team import news, replies, rest


def after_step(step: Step) -> None:
    """Adds the replies and news that the chat now owes to the outbox. It starts nothing."""
    chat = step.chat
    replies.answer_removed(step)
    if step.queue.parked:
        replies.excuse(step, step.queue.parked, "the question failed three times, and is parked")
    has_calmed = rest.update(step)
    unrest = chat.unrest
    if chat.is_assigned and unrest != "work":
        unrest = rest.awaited_by(step)
        if unrest is None:
            replies.report_at_rest(step)
    if chat.is_assigned and unrest == "tasks" and "tasks" not in chat.told:
        if "tell_tasks" not in chat.timers:
            step.arm("tell_tasks", news.TASKS_MS)
    elif not (chat.is_assigned and chat.background_turn):  # A schedule must not put it off.
        step.disarm("tell_tasks")
    if chat.parent or chat.told:
        news.update(step)
    # Last, or a parent would come to rest just before its child's result reached it.
    if has_calmed:
        rest.wake_ancestors(step)


def receive(step: Step, outgoing: Outgoing) -> None:
    """Takes another chat's message. A reply waits in a closed chat; news would be stale by then."""
    chat, prompt = step.chat, outgoing.prompt
    chat.open_questions -= len(outgoing.answers)
    for key in outgoing.answers:
        chat.questions.pop(key, None)
    if prompt and not (chat.is_finished_run or (chat.closed and prompt.kind != "reply")):
        intake.accept(step, prompt)
