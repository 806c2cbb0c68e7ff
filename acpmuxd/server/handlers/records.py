"""Reading a chat's log."""

from contextlib import suppress

import orjson

from acpmuxd.core import outcomes
from acpmuxd.core.errors import Refusal
from acpmuxd.core.frames import Json
from acpmuxd.protocol import requests as ask
from acpmuxd.server import feeds
from acpmuxd.server.calls import Call, handles

MAX_REPLY_CHARACTERS = 4 * 2**20


def _page(
    call: Call,
    after: int | None,
    before: int | None,
    limit: int,
    kinds: list[str] | None,
    abridged: bool = False,
) -> Json:
    last_seq = call.stored_chat().chat.last_seq
    through = last_seq if before is None else before - 1
    records, more = call.hub.database.records.page(
        call.ref.key, after or 0, through, limit, kinds, from_end=after is None, abridged=abridged
    )
    events = [feeds.describe(call.ref.id, record) for record in records]
    return {"events": events, "hasMore": more, "lastSeq": last_seq}


@handles("_acpmux/events")
async def events(call: Call, params: ask.Events) -> Json:
    return _page(call, params.after_seq, params.before_seq, params.limit, params.kinds)


@handles("_acpmux/transcript")
async def transcript(call: Call, params: ask.Events) -> Json:
    after, before = params.after_seq, params.before_seq
    if after is None and before is None:
        _mark_seen(call)
    return _page(call, after, before, params.limit, params.kinds, abridged=True)


def _mark_seen(call: Call) -> None:
    chat = call.hub.chats.get(call.ref.id).chat
    if call.caller.is_person and (chat.unread or chat.calling or chat.alerts):
        # A full disk is no reason not to show a chat.
        with suppress(Refusal), call.hub.chats.step(chat.id) as step:
            outcomes.mark_seen(step)


@handles("_acpmux/view")
async def view(call: Call, params: ask.View | ask.Attach) -> Json:
    call.peer.subscriptions.view(call.ref.id, params.visible and call.caller.is_person)
    if params.visible:
        _mark_seen(call)
        call.hub.writer.flush()
    return {}


@handles("_acpmux/attach")
async def attach(call: Call, params: ask.Attach) -> Json:
    await view(call, params)
    page = _page(call, params.after_seq, None, params.limit, params.kinds)
    sent_through = page["lastSeq"]
    if params.after_seq is not None and page["hasMore"]:
        sent_through = page["events"][-1]["seq"] if page["events"] else params.after_seq
    call.peer.subscriptions.attach(call.ref, sent_through, params.kinds)
    return page | {"session": call.summary(call.ref.id)}


@handles("_acpmux/detach")
async def detach(call: Call, params: ask.View) -> Json:
    call.peer.subscriptions.detach(call.ref.id)
    return {}


@handles("_acpmux/last")
async def last(call: Call, params: ask.InChat) -> Json:
    _mark_seen(call)
    chat = call.stored_chat().chat
    messages: list[list[str]] = [[]]
    room = MAX_REPLY_CHARACTERS
    turn_id, after, through = chat.last_reply or ("", 0, 0)
    while after < through and room > 0:
        records, more = call.hub.database.records.page(
            call.ref.key, after, through, 20_000, ["agent_message_chunk"]
        )
        after = records[-1][0] if more else through
        for *_, turn, msg in records:
            update = orjson.loads(msg)
            marks = _marks(update)
            if turn == turn_id and not isinstance(marks.get("parentToolCallId"), str):
                if marks.get("newMessage"):
                    messages.append([])
                messages[-1].append(chunk := update["content"].get("text", ""))
                room -= len(chunk)
    text = outcomes.as_paragraphs(["".join(chunks) for chunks in messages])
    if after < through:
        text += "\n[The rest is in `session export`.]"
    return {"sessionId": chat.id, "text": text, "lastTurn": chat.last_turn}


def _marks(update: Json) -> Json:
    match update:
        case {"_meta": {"acpmux": dict() as marks}}:
            return marks
    return {}
