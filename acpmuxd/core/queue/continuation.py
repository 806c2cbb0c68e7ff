"""Continuing a turn that a brake cut short. What the model has read is not sent again."""

from acpmuxd.common.types import Brake, Json
from acpmuxd.core.queue import drain, intake
from acpmuxd.core.queue.prompts import (
    HUB,
    HUB_NAME,
    Cut,
    Prompt,
    notice_provenance,
    text_content,
)
from acpmuxd.core.step import Step

NAMED_MESSAGES = 10
_CAUSES = {"outage": "an outage of the model's API", "paused": "a pause", "budget": "a budget"}


def requeue(step: Step, prompt: Prompt, cut: Cut) -> None:
    """Puts back a prompt or a whole digest, and counts no attempt."""
    was_read = prompt.cut is not None and prompt.cut.is_read
    prompt.cut = Cut(cut.turn_id, cut.by, cut.is_read or was_read)
    prompt.turn_id = step.context.new_id()
    drain.requeue(step, prompt, None)


def queue_for_background_turn(step: Step, turn_id: str, by: Brake) -> None:
    """Queues the word to go on with a turn that has no prompt. One stands for several."""
    title = f"Your last turn was cut short by {_CAUSES[by]}."
    content, new_id = text_content(f"{title} Go on with it."), step.context.new_id
    prompt = Prompt(f"continue-{turn_id}", new_id(), HUB, content, "continuation", "fyi")
    prompt.supersede, prompt.provenance = "continuation", notice_provenance(title)
    prompt.hops = step.chat.hops
    intake.accept(step, prompt)


def next_batch(step: Step) -> list[Prompt]:
    """Returns the prompts of the cut turn that is next to go on, if one is."""
    queue = step.queue
    waiting = [prompt for prompt in queue.cut.values() if not prompt.held]
    waiting.sort(key=lambda prompt: (not prompt.from_person, prompt.rank))
    head = queue.persons[0] if queue.persons else next(iter(waiting), None)
    if head is None or head.cut is None:
        return []
    return [
        head,
        *(p for p in waiting if p is not head and p.cut and p.cut.turn_id == head.cut.turn_id),
    ]


def go_on(lead: Prompt, read: list[Prompt]) -> tuple[str, list[Json]]:
    """Returns the title and the content that stand for the prompts in the model's context.

    With none there, the content is only for the transcript.
    """
    assert lead.cut is not None
    title = f"Your turn was cut short by {_CAUSES[lead.cut.by]}."
    if not read:
        return title, text_content(f"{title} Its prompt is sent again.")
    named = dict.fromkeys(
        "the person's prompt"
        if prompt.from_person
        else "the inbox digest"
        if prompt.kind == "digest"
        else f"message {prompt.id}"
        for prompt in read[:NAMED_MESSAGES]
    )
    more = f" and {len(read) - NAMED_MESSAGES} more" if len(read) > NAMED_MESSAGES else ""
    text = f"{title} Go on with {', '.join(named)}{more} above; repeat nothing that is done."
    text += f" If that is not in your context: message_read {read[0].id}"
    return title, text_content(f"[message from {HUB_NAME}]\n{text}")


def forget(step: Step) -> None:
    """Has cut prompts sent whole, since the context that held them is gone."""
    for prompt in list(step.queue.cut.values()):
        prompt.cut = None
        step.place(prompt, prompt.state)
