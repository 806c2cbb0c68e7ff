"""Reading and attaching to a chat's records."""

from acpmuxd.common.types import Json
from acpmuxd.core.view.records import describe
from acpmuxd.hub.services.records import RecordPage
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles


def _as_result(call: Call, page: RecordPage) -> Json:
    described = [describe(call.ref.id, record) for record in page.records]
    return {"events": described, "hasMore": page.has_more, "lastSeq": page.last_seq}


def _events(call: Call, params: requests.Events, abridged: bool) -> Json:
    page = call.services.records.page(
        call.ref, params.after_seq, params.before_seq, params.limit, params.kinds, abridged
    )
    return _as_result(call, page)


@handles("_acpmux/events")
async def events(call: Call, params: requests.Events) -> Json:
    return _events(call, params, abridged=False)


@handles("_acpmux/transcript")
async def transcript(call: Call, params: requests.Events) -> Json:
    if params.after_seq is None and params.before_seq is None:
        call.services.records.mark_seen(call.caller, call.ref.id)
    return _events(call, params, abridged=True)


@handles("_acpmux/view")
async def view(call: Call, params: requests.View) -> Json:
    call.peer.subscriptions.view(call.ref.id, params.visible)
    return {}


@handles("_acpmux/attach")
async def attach(call: Call, params: requests.Attach) -> Json:
    call.peer.subscriptions.view(call.ref.id, params.visible)
    page = call.services.records.page(call.ref, params.after_seq, None, params.limit, params.kinds)
    sent_through = page.last_seq
    if params.after_seq is not None and page.has_more:
        sent_through = page.records[-1][0] if page.records else params.after_seq
    call.peer.subscriptions.attach(call.ref, sent_through, params.kinds)
    return _as_result(call, page) | {"session": call.services.queries.summary(call.ref.id)}


@handles("_acpmux/detach")
async def detach(call: Call, params: requests.View) -> Json:
    call.peer.subscriptions.detach(call.ref.id)
    return {}


@handles("_acpmux/last")
async def last(call: Call, params: requests.InChat) -> Json:
    chat, text = call.services.records.last_reply(call.caller, call.ref)
    return {"sessionId": chat.id, "text": text, "lastTurn": chat.last_turn, "problem": chat.problem}
