"""Reading, editing and draining a chat's queue."""

from acpmuxd.core import admission, delivery, editing, retries
from acpmuxd.core.errors import Refusal
from acpmuxd.core.frames import Json
from acpmuxd.core.prompts import Digested, Done, Prompt, Running, Steering
from acpmuxd.core.rights import person_required
from acpmuxd.hub import environment
from acpmuxd.protocol import requests as ask
from acpmuxd.server.calls import Call, handles, invalid
from acpmuxd.server.handlers.listing import chat_in_full
from acpmuxd.server.handlers.prompts import content_of

LISTED_AFTER_EDIT = 1000


def _find(call: Call, prompt_id: str) -> Prompt:
    if found := call.hub.chats.find_prompt(call.ref.id, prompt_id):
        return found
    raise Refusal(
        "prompt.not_found",
        f"the chat {call.ref.name} has no prompt {prompt_id}",
        f"List those that wait with: acpmuxctl session queue {call.ref.name}",
    )


@handles("_acpmux/message")
async def message(call: Call, params: ask.OnePrompt) -> Json:
    queue = call.stored_chat().queue
    prompt = _find(call, params.prompt_id)
    state = prompt.state
    carrier = queue.carrier_of(prompt)
    done = state if isinstance(state, Done) else None
    place = carrier.state
    delivered = isinstance(place, Running | Steering) or bool(done and done.reply_seqs)
    names = {"waiting": "held" if prompt.held else "queued", "steering": "running"}
    return {
        "sessionId": call.ref.id,
        "promptId": prompt.id,
        "state": names.get(state.tag, state.tag),
        "held": prompt.held,
        "fromAgent": prompt.sender.name,
        "class": None if prompt.from_person else prompt.class_or_default,
        "attempts": prompt.returns + delivered,
        "queuedAt": prompt.queued_at,
        "turnId": place.turn_id
        if isinstance(place, Running | Steering | Done)
        else carrier.turn_id,
        "joinedPromptId": state.by
        if isinstance(state, Digested)
        else done and done.joined_prompt_id,
        "stopReason": done and done.stop_reason,
        "error": done and done.error and done.error[1],
        "text": prompt.text,
        "prompt": prompt.content,
    }


def _editable(call: Call, prompt_id: str | None) -> Prompt:
    if prompt_id is None:
        raise invalid("this needs a promptId")
    prompt = _find(call, prompt_id)
    editing.check_editable(call.ref.name, prompt, call.caller.is_person)
    return prompt


@handles("_acpmux/queue_remove")
async def remove(call: Call, params: ask.OnePrompt) -> object:
    with call.hub.chats.step(call.ref.id) as step:
        editing.withdraw(step, _editable(call, params.prompt_id))
    await call.hub.writer.stored()
    return chat_in_full(call, LISTED_AFTER_EDIT)


@handles("_acpmux/queue_edit")
async def edit(call: Call, params: ask.QueueEdit) -> object:
    by_person = call.caller.is_person
    with call.hub.chats.step(call.ref.id) as step:
        if params.op == "resume" and params.prompt_id is None:
            editing.resume_all(step, by_person)
        elif params.op == "resume":
            editing.resume(step, [_editable(call, params.prompt_id)], by_person)
        elif params.op == "send_now":
            editing.send_now(step, _editable(call, params.prompt_id), by_person)
        elif params.op == "move" and params.position is not None:
            editing.move(step, _editable(call, params.prompt_id), params.position)
        elif params.op == "update" and params.prompt is not None:
            prompt = _editable(call, params.prompt_id)
            # Or an agent could put its own words, or a command, in another sender's mouth.
            if not by_person and prompt.sender.address != call.caller.chat_id:
                raise person_required("rewrite another sender's message, or a digest")
            editing.update(step, prompt, content_of(params.prompt))
        else:
            raise invalid(f"{params.op} needs `{'position' if params.op == 'move' else 'prompt'}`")
    await call.hub.writer.stored()
    return chat_in_full(call, LISTED_AFTER_EDIT)


@handles("_acpmux/inbox_digest")
async def inbox_digest(call: Call, params: ask.InboxDigest) -> Json:
    hub, opened = call.hub, call.stored_chat()
    if not params.dry_run:
        if opened.chat.closed:
            raise admission.closed(opened.chat.name, kept=True)
        environment.check_chat_folder(opened.chat.cwd)
    digest = delivery.plan_drain(hub.chats.draft(opened), call.caller.is_person)
    result = {
        "sessionId": call.ref.id,
        "dryRun": params.dry_run,
        "digested": len(digest.messages),
        "remaining": digest.remaining,
        "text": digest.text,
        "provenance": digest.provenance,
    }
    if params.dry_run or not digest.messages:
        return result
    with hub.chats.step(call.ref.id) as step:
        prompt = delivery.drain_now(step, digest)
        if isinstance(prompt.state, Steering):
            result |= {"turnId": prompt.state.turn_id, "position": 0, "delivery": "steer"}
        else:
            position = step.queue.position(prompt)
            result |= {"turnId": prompt.turn_id, "position": position, "delivery": "queued"}
    await hub.writer.stored()
    if isinstance(prompt.state, Done) and prompt.state.error:
        raise retries.refusal_for(*prompt.state.error, call.ref.name, kept=True)
    return result | {"promptId": prompt.id}
