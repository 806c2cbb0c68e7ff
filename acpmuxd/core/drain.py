"""Putting one digest in place of the waiting agent messages, and taking it apart again."""

from acpmuxd.core import admission
from acpmuxd.core.digest import Digest, render
from acpmuxd.core.errors import Reason
from acpmuxd.core.prompts import (
    DIGESTS,
    HUB,
    RETURNED,
    Digested,
    Done,
    Prompt,
    Rank,
    Waiting,
    text_content,
)
from acpmuxd.core.queue import by_rank
from acpmuxd.core.step import Step
from acpmuxd.core.words import Hold


def _is_digestible(prompt: Prompt, with_notices: bool) -> bool:
    return (
        (prompt.kind == "prompt" or (prompt.kind == "notice" and with_notices))
        and prompt.sender.origin != "web"
        and prompt.is_joinable
    )


def _candidates(step: Step, holds: tuple[Hold | None, ...], with_notices: bool) -> list[Prompt]:
    return [
        prompt
        for prompt in step.queue.messages()
        if prompt.held in holds and _is_digestible(prompt, with_notices)
    ]


def _new_digest_id(step: Step) -> str:
    return f"digest-{step.around.new_id()}"


def on_request(step: Step, by_person: bool, steering: bool) -> Digest:
    """The digest that a drain would make now. Nothing changes."""
    holds: tuple[Hold | None, ...] = (None, "failed", "cancelled" if by_person else None)
    with_notices = not steering and step.chat.bracket is None
    return render(_new_digest_id(step), _candidates(step, holds, with_notices), automatic=False)


def by_itself(step: Step) -> None:
    """Drains if enough could be digested. A turn is about to start on an agent message."""
    queue, threshold = step.queue, step.around.auto_digest_at
    head = queue.ready[0]
    if not threshold or head.kind == "digest" or len(queue.ready) + len(queue.held) < threshold:
        return
    holds: tuple[Hold | None, ...] = (None,) if head.half else (None, "failed")
    candidates = _candidates(step, holds, with_notices=step.chat.bracket is None)
    candidates = [prompt for prompt in candidates if prompt.half == head.half]
    # Held messages ride along, but bring about no turn before their time.
    if len(candidates) >= threshold and not all(prompt.held for prompt in candidates):
        enqueue(step, render(_new_digest_id(step), candidates, automatic=True))


def enqueue(step: Step, digest: Digest) -> Prompt:
    assert digest.provenance is not None
    prompt = Prompt(
        id=digest.provenance["digestId"],
        turn_id=step.around.new_id(),
        sender=HUB,
        content=text_content(digest.text),
        kind="digest",
        provenance=digest.provenance,
        queued_at=step.now,
        parts=[message.id for message in digest.messages],
    )
    admission.measure(prompt)
    _keep_running_messages_ahead(step)
    digested = Digested(prompt.id)
    for message in reversed(digest.messages):
        step.place(message, digested)
    step.place(prompt, Waiting(), (DIGESTS, step.chat.last_seq + 1))
    order = [waiting.id for waiting in step.queue]
    admission.record_text(step, prompt, digestedPromptIds=prompt.parts, order=order)
    ids = {"digestPromptId": prompt.id, "digestTurnId": prompt.turn_id}
    for part in prompt.parts:
        step.record_in(None, "dequeued", {"promptId": part, **ids})
    return prompt


def _ranks_in_front(messages: list[Prompt]) -> list[Rank]:
    """Their own numbers keep them in order with others that came to the front."""
    return sorted((RETURNED, *message.rank[1:]) for message in messages)


def _keep_running_messages_ahead(step: Step) -> None:
    """Should both they and a digest's messages come back, the digest's must not overtake them."""
    carried = [step.queue.live[id] for id in step.chat.turn.carried] if step.chat.turn else []
    running = sorted((p for p in carried if not p.from_person and p.kind != "digest"), key=by_rank)
    for message, rank in zip(running, _ranks_in_front(running), strict=True):
        step.place(message, message.state, rank)


def take_apart(step: Step, digest: Prompt, done: Done) -> list[Prompt]:
    """Answers a digest alone. The caller requeues its messages, which now have its place."""
    messages = step.parts_of(digest)
    if digest.rank[0] == DIGESTS:
        ranks = _ranks_in_front(messages)
    else:  # It was moved.
        ranks = [(*digest.rank, index) for index in range(len(messages))]
    for message, rank in zip(messages, ranks, strict=True):
        message.rank = rank
        message.returns += digest.returns
    step.place(digest, done)
    return messages


def requeue(step: Step, prompt: Prompt, held: Hold | None) -> None:
    step.place(prompt, Waiting(held))
    msg = {"promptId": prompt.id, "turnId": prompt.turn_id, "requeued": True, "held": held}
    step.record_in(None, "queued", msg)


def drop_waiting_digests(step: Step, reason: Reason, why: str) -> None:
    for digest in [prompt for prompt in step.queue.messages() if prompt.kind == "digest"]:
        held = digest.held
        step.record_in(None, "queue_removed", {"promptId": digest.id, "reason": "dropped"})
        for message in take_apart(step, digest, Done(digest.turn_id, None, (reason, why))):
            requeue(step, message, held)
