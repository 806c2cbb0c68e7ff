"""Accepting a prompt into a chat's queue, within the queue's limits."""

from hashlib import blake2b

import orjson

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Json
from acpmuxd.core.limits import loops
from acpmuxd.core.queue.prompts import HUB, NOTICE_PREFIX, ORDINARY, Done, Prompt, Waiting
from acpmuxd.core.step import Step

MAX_WAITING = 100_000
MAX_WAITING_BYTES = 256 * 2**20


def closed(name: str, **details: object) -> Refusal:
    """Returns the refusal for a chat that is closed."""
    return Refusal(
        "session.closed",
        f"the chat {name} is closed",
        f"Open it again with: acpmuxctl session start {name}",
        **details,
    )


def measure(prompt: Prompt) -> None:
    """Sets a prompt's size, and its fingerprint unless an earlier text has set that."""
    encoded = orjson.dumps(prompt.content, option=orjson.OPT_SORT_KEYS)
    prompt.size = len(encoded)
    if not prompt.fingerprint:
        digest = blake2b(orjson.dumps(prompt.sender.address), digest_size=12)
        digest.update(encoded)
        prompt.fingerprint = digest.hexdigest()


def check_id(prompt_id: str) -> None:
    """Refuses a client's promptId that could take the place of a task's notice."""
    if prompt_id.startswith(NOTICE_PREFIX):
        message = f"promptIds that start with {NOTICE_PREFIX} are the hub's"
        raise Refusal("prompt.reserved", message, "Use another promptId.")


def check_repeat(first: Prompt, repeat: Prompt) -> None:
    """Refuses a known promptId that comes with another sender or text."""
    measure(repeat)
    if first.fingerprint != repeat.fingerprint:
        raise Refusal(
            "prompt.id_conflict",
            f"the promptId {first.id} is taken by another sender or text",
            "Use a fresh promptId for each message, and the same one only to repeat it.",
        )


def check_room(step: Step, prompt: Prompt, more_prompts: int, more_bytes: int) -> None:
    """Refuses what does not fit. The person's prompts have room that no messages can take."""

    def fits(waiting: int, size: int) -> bool:
        return waiting + more_prompts <= MAX_WAITING and size + more_bytes <= MAX_WAITING_BYTES

    queue = step.queue
    if not fits(len(queue), queue.size) and not (
        prompt.from_person and fits(len(queue.persons), sum(p.size for p in queue.persons))
    ):
        raise Refusal(
            "limit.queue_full",
            f"the queue of {step.chat.name} is full: it holds at most {MAX_WAITING:,} messages "
            f"and {MAX_WAITING_BYTES >> 20} MiB",
            f"See why it does not move with: acpmuxctl session info {step.chat.name}",
        )


def describe(prompt: Prompt) -> Json:
    """Returns the fields that the `queued` and `user_message` records have in common."""
    msg = {"promptId": prompt.id, "prompt": prompt.content, "fromAgent": prompt.sender.name}
    return msg | {"_meta": {"provenance": prompt.provenance}} if prompt.provenance else msg


def record_text(step: Step, prompt: Prompt, **more: object) -> None:
    msg = describe(prompt) | {"turnId": prompt.turn_id, "class": prompt.message_class, **more}
    prompt.text_seq = step.record_in(None, "queued", msg)


def accept(step: Step, prompt: Prompt) -> None:
    """Queues a prompt whose id is new to this chat, in place of any that it supersedes."""
    if step.chat.closed and prompt.kind != "reply":
        raise closed(step.chat.name)
    measure(prompt)
    replaced = step.queue.superseded_by(prompt)
    if prompt.sender is not HUB and prompt.kind != "reply":
        more_bytes = prompt.size - sum(old.size for old in replaced)
        check_room(step, prompt, 1 - len(replaced), more_bytes)
    if prompt.from_person or prompt.is_awaited:
        step.disarm("restart")
    if prompt.from_person:
        prompt.message_class = None
        # A second prompt makes a chat of the run, which a later one may not take the name of.
        step.chat.is_run &= step.chat.last_turn is None
    elif prompt.provenance is None:
        prompt.provenance = {
            "kind": "agent_message",
            "from": prompt.sender.address,
            "fromName": prompt.sender.name,
            "class": prompt.class_or_default,
        }
    for old in replaced:
        step.remove(old, Done(old.turn_id, "cancelled", superseded_by=prompt.id))
    prompt.queued_at = step.now
    record_text(step, prompt)
    step.place(prompt, Waiting(), replaced[-1].rank if replaced else (ORDINARY, prompt.text_seq))
    if prompt.from_person:
        step.free("loop")
    elif loops.is_past_limit(step, prompt):
        step.hold([prompt], "loop")
        loops.announce(step)
