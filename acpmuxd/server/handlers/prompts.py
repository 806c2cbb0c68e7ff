"""Sending a prompt and following it to its answer; cancelling it."""

from contextlib import ExitStack

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Json
from acpmuxd.core.chat import Blocked
from acpmuxd.core.queue import retries
from acpmuxd.core.queue.prompts import Done, Running, State, Steering
from acpmuxd.hub import clock
from acpmuxd.hub.services.messages import SentPrompt
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles


@handles("session/prompt")
async def prompt(call: Call, params: requests.Prompt) -> Json:
    options = (params.meta and params.meta.acpmux) or requests.PromptOptions.model_construct()
    chat_id, prompt_id = call.ref.id, options.prompt_id or clock.new_id()
    content = requests.as_blocks(params.prompt)
    with call.peer.subscriptions.sending(chat_id, prompt_id):
        sending = call.services.messages.send(call.caller, chat_id, prompt_id, content, options)
        async with sending as sent:
            repeat = {"duplicate": True} if sent.is_duplicate else {}
            call.peer.notify("_acpmux/prompt_accepted", sent.acceptance | repeat)
            if not options.wait:
                outcome = {"promptId": prompt_id, "turnId": sent.acceptance["turnId"]}
                return _answer(None, outcome | repeat)
            done = await _follow(call, sent, options.after_seq if sent.is_duplicate else 0)
    return _final_answer(call, prompt_id, done, sent.is_duplicate)


async def _follow(call: Call, sent: SentPrompt, after: int | None) -> Done:
    """Sends the updates of each turn that carries the prompt. `after` None: no earlier ones."""
    subscriptions, feed, followed = call.peer.subscriptions, None, None
    told: Blocked | None = None
    for turn_id, from_seq, end_seq in sent.cut_replies if call.caller.may_read_content else ():
        if after is not None and after < end_seq:
            with subscriptions.follow_turn(call.ref, turn_id, max(after, from_seq)) as earlier:
                await earlier.reach(end_seq)
    with ExitStack() as following:
        while True:
            state = await sent.next_state()
            if isinstance(state, Refusal):
                raise state
            if isinstance(state, Blocked):
                if feed:
                    await feed.reach()
                if state != told:
                    call.peer.notify("_acpmux/warning", _warning(call, told := state))
                continue
            if (turn := _turn_in(state)) and turn[0] != followed and call.caller.may_read_content:
                if feed:
                    await feed.reach()
                    after = 0
                following.close()
                followed, start = turn[0], None if after is None else max(after, turn[1])
                feed = following.enter_context(subscriptions.follow_turn(call.ref, followed, start))
            if isinstance(state, Done):
                if feed:
                    await feed.reach(state.reply_seqs and state.reply_seqs[1])
                return state
            if not turn:
                after = after or 0


def _warning(call: Call, blocked: Blocked) -> Json:
    return {
        "sessionId": call.ref.id,
        "seq": call.services.queries.chat(call.ref.id).last_seq,
        "text": blocked.text if call.caller.may_read_content else f"Blocked: {blocked.by}",
        "blockedBy": blocked.by,
        "blockedUntil": blocked.until,
    }


def _turn_in(state: State) -> tuple[str, int] | None:
    """Returns the turn that carries a prompt, and the seq after which its reply begins."""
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
async def cancel(call: Call, params: requests.Cancel) -> Json:
    options = params.meta and params.meta.acpmux
    prompt_id = options.prompt_id if options else None
    return {"cancelled": await call.services.messages.cancel(call.caller, call.ref.id, prompt_id)}
