"""Sending a prompt and following it to its answer; cancelling it."""

from contextlib import ExitStack

from acpmuxd.core import admission, delivery, editing, retries, turns
from acpmuxd.core.errors import Refusal
from acpmuxd.core.frames import Json
from acpmuxd.core.prompts import (
    NOTICE_PREFIX,
    Digested,
    Done,
    Prompt,
    Running,
    Sender,
    State,
    Steering,
    Waiting,
)
from acpmuxd.core.queue import Queue
from acpmuxd.core.rights import not_allowed, person_required
from acpmuxd.core.senders import sender_of
from acpmuxd.hub import clock
from acpmuxd.hub.audience import PromptWaiter
from acpmuxd.protocol import requests as ask
from acpmuxd.server.calls import Call, handles


def content_of(blocks: list[ask.ContentBlock]) -> list[Json]:
    return [block.model_dump(exclude_none=True) for block in blocks]


def _sender(call: Call, from_agent: str | None) -> Sender:
    chats, own_id = call.hub.chats, call.caller.chat_id
    own = chats.get(own_id).chat if own_id else None
    return sender_of(call.caller, own, chats.get(call.ref.id).chat, from_agent)


def _acceptance(chat_id: str, queue: Queue, prompt: Prompt) -> Json:
    carrier = queue.carrier_of(prompt)
    state = carrier.state
    ids = {"sessionId": chat_id, "promptId": prompt.id}
    if isinstance(state, Waiting | Digested):
        return ids | {
            "turnId": carrier.turn_id,
            "state": "queued",
            "position": queue.position(carrier),
        }
    how = "steered" if isinstance(state, Steering) else "started"
    return ids | {"turnId": state.turn_id, "state": how}


@handles("session/prompt")
async def prompt(call: Call, params: ask.Prompt) -> Json:
    hub, chat_id = call.hub, call.ref.id
    options = (params.meta and params.meta.acpmux) or ask.PromptOptions.model_construct()
    if (options.prompt_id or "").startswith(NOTICE_PREFIX):
        message = f"promptIds that start with {NOTICE_PREFIX} are the hub's"
        raise Refusal("prompt.reserved", message, "Use another promptId.")
    sent = Prompt(
        options.prompt_id or clock.new_id(),
        clock.new_id(),
        _sender(call, options.from_agent),
        content_of(params.prompt),
        message_class=options.message_class,
        supersede=options.supersede,
    )
    waiter, key = PromptWaiter(call.caller.is_person), (chat_id, sent.id)
    own_prompts = call.peer.subscriptions.own_prompts
    duplicate = options.prompt_id is not None and _repeat(call, sent, waiter, options.wait)
    own_prompts[key] += 1
    if options.wait:
        hub.audience.waiters.add(key, waiter)
    try:
        turn_id = sent.turn_id if duplicate else await _accept(call, sent, bool(options.steer))
        if not options.wait:
            outcome = {"promptId": sent.id, "turnId": turn_id, "duplicate": duplicate}
            return _answer(None, outcome)
        after = options.after_seq if duplicate else 0
        done = await _follow(call, waiter, after)
    finally:
        hub.audience.waiters.discard(key, waiter)
        own_prompts[key] -= 1
        if not own_prompts[key]:
            del own_prompts[key]
    return _final_answer(call, sent.id, done, duplicate)


async def _accept(call: Call, sent: Prompt, steer: bool) -> str:
    """Returns the id of the turn that carries it, or else of the one that it would lead."""
    hub = call.hub
    with hub.chats.step(call.ref.id) as step:
        admission.accept(step, sent)
        if steer:
            delivery.try_steer(step, sent)
    accepted = _acceptance(call.ref.id, step.queue, sent)
    await hub.writer.stored()
    call.peer.notify("_acpmux/prompt_accepted", accepted)
    return str(accepted["turnId"])


def _repeat(call: Call, sent: Prompt, waiter: PromptWaiter, will_wait: bool) -> bool:
    """If the chat knows this promptId, acknowledges it again and tells the waiter where it is."""
    chats, chat_id = call.hub.chats, call.ref.id
    if chats.find_prompt(chat_id, sent.id) is None:
        return False
    # The first may not be on disk yet, and may then fail to get there.
    opened = call.stored_chat()
    if (first := chats.find_prompt(chat_id, sent.id)) is None:
        return False
    admission.check_repeat(first, sent)
    accepted = _acceptance(chat_id, opened.queue, first)
    call.peer.notify("_acpmux/prompt_accepted", accepted | {"duplicate": True})
    sent.turn_id, chat = accepted["turnId"], opened.chat
    if will_wait and chat.closed and not isinstance(first.state, Done):
        raise admission.closed(chat.name, kept=True)
    waiter.news.put_nowait(opened.queue.carrier_of(first).state)
    return True


async def _follow(call: Call, waiter: PromptWaiter, after: int | None) -> Done:
    """Sends the updates of each turn that carries the prompt. `after` None: no earlier ones."""
    subscriptions, feed, followed = call.peer.subscriptions, None, None
    with ExitStack() as following:
        while True:
            news = await waiter.news.get()
            if isinstance(news, Refusal):
                raise news
            if (turn := _turn_in(news)) and turn[0] != followed and call.caller.origin != "peer":
                if feed:
                    await feed.reach()
                    after = 0
                following.close()
                followed, start = turn[0], None if after is None else max(after, turn[1])
                feed = following.enter_context(subscriptions.follow_turn(call.ref, followed, start))
            if isinstance(news, Done):
                if feed:
                    await feed.reach(news.reply_seqs and news.reply_seqs[1])
                return news
            if not turn:
                after = after or 0


def _turn_in(state: State) -> tuple[str, int] | None:
    if isinstance(state, Running | Steering):
        return state.turn_id, state.from_seq
    if isinstance(state, Done) and state.reply_seqs:
        return state.turn_id, state.reply_seqs[0]
    return None


def _answer(stop_reason: str | None, outcome: Json) -> Json:
    return {"stopReason": stop_reason, "_meta": {"acpmux": {k: v for k, v in outcome.items() if v}}}


def _final_answer(call: Call, prompt_id: str, done: Done, duplicate: bool) -> Json:
    outcome = {
        "promptId": prompt_id,
        "turnId": done.turn_id,
        "joinedPromptId": done.joined_prompt_id,
        "duplicate": duplicate,
        "withdrawn": done.withdrawn,
        "supersededBy": done.superseded_by,
    }
    if done.error:
        reason, message = done.error
        if done.withdrawn:
            message += "; the prompt is withdrawn, so send it again once that is fixed"
        details = {name: value for name, value in outcome.items() if value}
        raise retries.refusal_for(reason, message, call.ref.name, **details)
    return _answer(done.stop_reason, outcome)


@handles("session/cancel")
async def cancel(call: Call, params: ask.Cancel) -> Json:
    options = params.meta and params.meta.acpmux
    with call.hub.chats.step(call.ref.id) as step:
        queue, turn = step.queue, step.chat.turn
        named = queue.live.get(options.prompt_id or "") if options else None
        if options and options.prompt_id and not named:
            cancelled = False
        elif named and isinstance(named.state, Waiting):
            editing.check_editable(call.ref.name, named, call.caller.is_person)
            if call.caller.chat_id not in (None, named.sender.address):
                raise not_allowed("an agent may withdraw only its own messages to a child chat")
            editing.withdraw(step, named)
            cancelled = True
        elif named and isinstance(queue.carrier_of(named).state, Waiting):
            cancelled = False
        else:
            hit = [*turn.carried, *turn.steers.values()] if turn else [p.id for p in queue.persons]
            if not call.caller.is_person and any(queue.live[id].from_person for id in hit):
                raise person_required("cancel their own prompts")
            cancelled = turns.cancel(step, call.caller.chat_id)
    await call.hub.writer.stored()
    return {"cancelled": cancelled}
