"""Draining: putting one digest in place of the waiting agent messages, and undoing that."""

from collections.abc import Iterator

from acpmuxd.common.errors import Reason
from acpmuxd.common.types import Hold
from acpmuxd.core.queue import intake
from acpmuxd.core.queue.digest import Digest, render
from acpmuxd.core.queue.order import by_rank
from acpmuxd.core.queue.prompts import (
    DIGESTS,
    HUB,
    ORDINARY,
    RETURNED,
    Digested,
    Done,
    Prompt,
    Waiting,
    text_content,
)
from acpmuxd.core.step import Step


def contains_notice(step: Step, prompt: Prompt) -> bool:
    return any(message.kind == "notice" for message in step.messages_in(prompt))


def free_to_run(step: Step) -> Iterator[Prompt]:
    """Yields the ready messages, but no notice during a background turn."""
    for prompt in step.queue.ready:
        if step.chat.background_turn is None or not contains_notice(step, prompt):
            yield prompt
        elif prompt.kind == "digest":
            return  # Later messages must not overtake the others in it.


def _is_digestible(prompt: Prompt, with_notices: bool) -> bool:
    return (
        (prompt.kind in ("prompt", "reply", "news") or (prompt.kind == "notice" and with_notices))
        and prompt.sender.origin != "web"
        and prompt.is_joinable
        and prompt.cut is None
    )


def _candidates(step: Step, holds: tuple[Hold | None, ...], with_notices: bool) -> list[Prompt]:
    return [
        prompt
        for prompt in step.queue.messages()
        if prompt.held in holds and _is_digestible(prompt, with_notices)
    ]


def _new_digest_id(step: Step) -> str:
    return f"digest-{step.context.new_id()}"


def on_request(step: Step, by_person: bool, steering: bool) -> Digest:
    """Returns the digest that a drain would make now. Nothing changes."""
    holds: tuple[Hold | None, ...] = (None, "failed", "cancelled" if by_person else None)
    with_notices = not steering and step.chat.background_turn is None
    return render(_new_digest_id(step), _candidates(step, holds, with_notices), automatic=False)


def auto_drain(step: Step, head: Prompt) -> None:
    """Drains if enough messages wait. A turn is about to start on the agent message `head`."""
    queue, threshold = step.queue, step.context.auto_digest_at
    if not threshold or head.kind == "digest" or len(queue.ready) + len(queue.held) < threshold:
        return
    holds: tuple[Hold | None, ...] = (None,) if head.half else (None, "failed")
    candidates = _candidates(step, holds, with_notices=step.chat.background_turn is None)
    candidates = [prompt for prompt in candidates if prompt.half == head.half]
    # Held messages ride along, but bring about no turn before their time.
    if len(candidates) >= threshold and not all(prompt.held for prompt in candidates):
        enqueue(step, render(_new_digest_id(step), candidates, automatic=True))


def enqueue(step: Step, digest: Digest) -> Prompt:
    """Queues a digest ahead of all agent messages, and marks its messages as digested."""
    assert digest.provenance is not None
    prompt = Prompt(
        id=digest.provenance["digestId"],
        turn_id=step.context.new_id(),
        sender=HUB,
        content=text_content(digest.text),
        kind="digest",
        provenance=digest.provenance,
        queued_at=step.now,
        parts=[message.id for message in digest.messages],
    )
    intake.measure(prompt)
    digested = Digested(prompt.id)
    for message in reversed(digest.messages):
        step.place(message, digested)
    _rank_in_front(step, digest.messages)
    step.place(prompt, Waiting(), (DIGESTS, step.chat.last_seq + 1))
    order = [waiting.id for waiting in step.queue]
    intake.record_text(step, prompt, digestedPromptIds=prompt.parts, order=order)
    ids = {"digestPromptId": prompt.id, "digestTurnId": prompt.turn_id}
    for part in prompt.parts:
        step.record_in(None, "dequeued", {"promptId": part, **ids})
    return prompt


def _rank_in_front(step: Step, messages: list[Prompt]) -> None:
    """Gives a digest's messages its place, for the case that they come back.

    They do not overtake the running turn's messages, should those come back too. A message that is
    in front already stays where it is.
    """
    carried = [step.queue.unanswered[id] for id in step.chat.turn.carried] if step.chat.turn else []
    running = [prompt for prompt in carried if not prompt.from_person]
    for index, message in enumerate(sorted(running + messages, key=by_rank)):
        if message.rank[0] == ORDINARY:
            message.rank = (RETURNED, step.chat.last_seq, index)
            step.changed_prompts[message.id] = message


def unpack(step: Step, digest: Prompt, done: Done) -> list[Prompt]:
    """Answers a digest, but not its messages. Returns those, for the caller to requeue."""
    messages, was_moved = step.parts_of(digest), digest.rank[0] != DIGESTS
    for index, message in enumerate(messages):
        if was_moved:
            message.rank = (*digest.rank, index)
        message.returns += digest.returns
        message.cut = digest.cut if digest.cut and digest.cut.is_read else None
    step.place(digest, done)
    return messages


def requeue(step: Step, prompt: Prompt, held: Hold | None) -> None:
    step.place(prompt, Waiting(held))
    msg = {"promptId": prompt.id, "turnId": prompt.turn_id, "requeued": True, "held": held}
    step.record_in(None, "queued", msg)


def drop_waiting_digests(step: Step, reason: Reason, why: str, keeps_cut: bool = False) -> None:
    """Fails each waiting digest, and puts its messages back in its place."""
    for digest in [prompt for prompt in step.queue.messages() if prompt.kind == "digest"]:
        if keeps_cut and digest.cut:
            continue
        held = digest.held
        step.record_in(None, "queue_removed", {"promptId": digest.id, "reason": "dropped"})
        for message in unpack(step, digest, Done(digest.turn_id, None, (reason, why))):
            requeue(step, message, held)
