"""Showing chats, and waiting for them."""

from datetime import UTC, datetime

import orjson

from acpmuxd.common.errors import invalid_params
from acpmuxd.common.types import Json
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles, next_cursor, parse_cursor
from acpmuxd.server.handlers.records import attach

ACP_PAGE = 200


@handles("_acpmux/sessions")
async def sessions(call: Call, params: requests.Sessions) -> Json:
    listed, before = call.services.queries.summaries(
        call.caller, parse_cursor(params.cursor), params.limit, params.usage
    )
    return {"sessions": listed, **next_cursor(before)}


@handles("_acpmux/watch")
async def watch(call: Call, params: requests.Watch) -> Json:
    attached: Json = {}
    if params.session_id:
        parse_cursor(params.cursor)  # Refused before anything is attached.
        wanted = params.model_dump(include={"session_id", "after_seq", "visible"})
        attached = await attach(call, requests.Attach.model_construct(**wanted))
    listed: Json = await sessions(call, params) | attached
    call.peer.subscriptions.watch()
    return listed


@handles("session/list")
async def acp_list(call: Call, params: requests.ListSessions) -> Json:
    page, before = call.services.queries.stored_summaries(parse_cursor(params.cursor), ACP_PAGE)
    listed = [
        {
            "sessionId": chat["sessionId"],
            "cwd": chat["cwd"],
            "title": chat["name"],
            "updatedAt": datetime.fromtimestamp(chat["updatedAt"] / 1000, UTC).isoformat(),
        }
        for chat in map(orjson.loads, page.values())
        if params.cwd in (None, chat["cwd"])
    ]
    return {"sessions": listed, **next_cursor(before)}


@handles("_acpmux/info")
async def info(call: Call, params: requests.Info) -> Json:
    return call.services.queries.info(call.ref.id, params.queue_limit)


@handles("_acpmux/wait")
async def wait(call: Call, params: requests.Wait) -> Json:
    queries, names = (
        call.services.queries,
        [*filter(None, [params.session_id]), *params.session_ids],
    )
    if not names:
        raise invalid_params("no chat is named", "Give sessionId or sessionIds.")
    chat_ids = await queries.wait(call.caller, names, params.all, params.settled, params.timeout_ms)
    for chat_id in chat_ids:
        if queries.chat(chat_id).problem:
            call.services.records.mark_failure_seen(call.caller, chat_id)
    return {"sessions": [queries.summary(chat_id) for chat_id in chat_ids]}
