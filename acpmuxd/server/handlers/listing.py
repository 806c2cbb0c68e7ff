"""Showing chats, and waiting for them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import orjson

from acpmuxd.core import summary
from acpmuxd.core.errors import Refusal
from acpmuxd.core.frames import Json
from acpmuxd.protocol import requests as ask
from acpmuxd.server.calls import Call, handles, invalid
from acpmuxd.server.handlers.records import attach

PAGE_BYTES = 16 * 2**20
ACP_PAGE = 200


def _hidden_from_peers(stored: bytes) -> Json:
    """Replaces every field of a summary that holds somebody's words."""
    if last_turn := orjson.loads(stored)["lastTurn"]:
        last_turn.pop("error", None)
    hidden: Json = {"preview": "", "lastMessage": None, "problem": None, "pendingPermissions": []}
    return hidden | {"lastTurn": last_turn}


def position_in(cursor: str | None) -> int | None:
    if cursor is not None and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 18):
        raise invalid("this cursor is not one of the hub's", "Pass `nextCursor` as it was given.")
    return int(cursor) if cursor else None


@asynccontextmanager
async def patience(timeout_ms: int | None, what: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(None if timeout_ms is None else timeout_ms / 1000):
            yield
    except TimeoutError:
        raise Refusal(
            "wait.timeout", f"timed out waiting for {what}", "Wait again, or for longer."
        ) from None


def _page(call: Call, cursor: str | None, limit: int) -> tuple[dict[str, bytes], Json]:
    call.hub.writer.flush()
    page: dict[str, bytes] = {}
    room = PAGE_BYTES
    for key, chat_id, stored in call.hub.database.chats.summaries(position_in(cursor), limit + 1):
        if len(page) == limit or room < 0:
            return page, {"nextCursor": str(key + 1)}
        page[chat_id] = stored
        room -= len(stored)
    return page, {}


@handles("_acpmux/sessions")
async def sessions(call: Call, params: ask.Sessions) -> Json:
    page, more = _page(call, params.cursor, params.limit)
    changes: dict[str, Json] = {}
    if call.caller.origin == "peer":
        changes = {chat_id: _hidden_from_peers(stored) for chat_id, stored in page.items()}
    elif params.usage:
        agents = {
            known.job.id: known.chat_id
            for known in call.hub.jobs.known.values()
            if known.job.kind == "agent" and known.chat_id in page
        }
        for job_id, (memory, cpu) in call.hub.jobs.supervisor.usage(list(agents)).items():
            changes[agents[job_id]] = {"memoryBytes": memory, "cpuSecs": cpu}
    listed = [
        orjson.loads(stored) | changes[chat_id] if chat_id in changes else orjson.Fragment(stored)
        for chat_id, stored in page.items()
    ]
    return {"sessions": listed, **more}


@handles("_acpmux/watch")
async def watch(call: Call, params: ask.Watch) -> object:
    attached: Json = {}
    if params.session_id:
        position_in(params.cursor)  # Refused before anything is attached.
        wish = params.model_dump(include={"session_id", "after_seq", "visible"})
        attached = await attach(call, ask.Attach.model_construct(**wish))
    listed = await sessions(call, params) | attached
    call.peer.subscriptions.watch()
    return listed


@handles("session/list")
async def acp_list(call: Call, params: ask.ListSessions) -> Json:
    page, more = _page(call, params.cursor, ACP_PAGE)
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
    return {"sessions": listed, **more}


@handles("_acpmux/info")
async def info(call: Call, params: ask.Info) -> Json:
    return chat_in_full(call, params.queue_limit)


def chat_in_full(call: Call, queue_limit: int | None) -> Json:
    opened, jobs = call.stored_chat(), call.hub.jobs
    known = jobs.agent_of(opened.chat)
    return summary.summarise(opened.chat, opened.queue) | {
        "queue": summary.list_queue(opened.queue, queue_limit),
        "pid": known and known.pid,
        "unit": known and jobs.supervisor.unit_name(known.job),
    }


@handles("_acpmux/wait")
async def wait(call: Call, params: ask.Wait) -> Json:
    hub = call.hub
    names = [*filter(None, [params.session_id]), *params.session_ids]
    chat_ids = list(dict.fromkeys(hub.directory.resolve(name).id for name in names))
    if not chat_ids:
        raise invalid("no chat is named", "Give sessionId or sessionIds.")
    with hub.audience.changes(chat_ids, call.caller.is_person) as changed:
        async with patience(params.timeout_ms, (" and " if params.all else " or ").join(names)):
            while True:
                hub.writer.flush()
                changed.clear()
                resting = [
                    opened.chat.id
                    for opened in map(hub.chats.get, chat_ids)
                    if summary.status(opened.chat, opened.queue) != "running"
                ]
                if len(resting) == len(chat_ids) or (resting and not params.all):
                    return {"sessions": [call.summary(chat_id) for chat_id in resting]}
                await changed.wait()
