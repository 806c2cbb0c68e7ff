"""One prompt as clients see it: where it is when accepted, and its state in full."""

from acpmuxd.common.types import Json
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import Digested, Done, Prompt, Running, Steering, Waiting


def acceptance(chat_id: str, queue: Queue, prompt: Prompt) -> Json:
    """Returns the params of `_acpmux/prompt_accepted`."""
    carrier = queue.carrier_of(prompt)
    state = carrier.state
    ids = {"sessionId": chat_id, "promptId": prompt.id}
    if isinstance(state, Waiting | Digested):
        position = queue.position(carrier)
        return ids | {"turnId": carrier.turn_id, "state": "queued", "position": position}
    how = "steered" if isinstance(state, Steering) else "started"
    return ids | {"turnId": state.turn_id, "state": how}


def in_full(chat_id: str, queue: Queue, prompt: Prompt) -> Json:
    """Returns the result of `_acpmux/message`."""
    state, carrier = prompt.state, queue.carrier_of(prompt)
    done = state if isinstance(state, Done) else None
    place = carrier.state
    is_delivered = isinstance(place, Running | Steering) or bool(done and done.reply_seqs)
    names = {"waiting": "held" if prompt.held else "queued", "steering": "running"}
    turn_id = place.turn_id if isinstance(place, Running | Steering | Done) else carrier.turn_id
    joined = state.by if isinstance(state, Digested) else done and done.joined_prompt_id
    return {
        "sessionId": chat_id,
        "promptId": prompt.id,
        "state": names.get(state.tag, state.tag),
        "held": prompt.held,
        "fromAgent": prompt.sender.name,
        "class": None if prompt.from_person else prompt.class_or_default,
        "attempts": prompt.returns + is_delivered,
        "queuedAt": prompt.queued_at,
        "turnId": turn_id,
        "joinedPromptId": joined,
        "stopReason": done and done.stop_reason,
        "error": done and done.error and done.error[1],
        "text": prompt.text,
        "prompt": prompt.content,
    }


def digest_placement(queue: Queue, digest: Prompt) -> Json:
    """Returns where a new digest went: into the running turn, or into the queue."""
    if isinstance(digest.state, Steering):
        return {"turnId": digest.state.turn_id, "position": 0, "delivery": "steer"}
    return {"turnId": digest.turn_id, "position": queue.position(digest), "delivery": "queued"}
