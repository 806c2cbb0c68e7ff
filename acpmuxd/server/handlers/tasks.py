"""Background tasks."""

import asyncio
import base64
import codecs

import orjson

from acpmuxd.core import tasks as rules
from acpmuxd.core.frames import Json
from acpmuxd.core.idempotency import request_key
from acpmuxd.core.request_title import shown_variables
from acpmuxd.core.text import as_last_seen
from acpmuxd.hub import clock
from acpmuxd.hub.tasks import command_line
from acpmuxd.process.task_output import read_output
from acpmuxd.protocol import requests as ask
from acpmuxd.server.calls import Call, handles
from acpmuxd.server.handlers.listing import patience, position_in
from acpmuxd.server.handlers.permissions import pass_gate
from acpmuxd.store.tasks import EndedRow

MAX_LISTED = 20_000
ENDED_LISTED = 50
_RUNNING_FIRST = 10**15
"""A cursor counts down through the running tasks, from above this, and then the ended ones."""


@handles("_acpmux/bg/start")
async def start(call: Call, params: ask.StartTask) -> Json:
    hub, chat_id = call.hub, call.target.id if call.target else None
    asked_for = params.model_dump(exclude={"session_id", "env", "wait_for_pid"})
    key = request_key(params.idempotency_key or clock.new_id(), chat_id, asked_for)
    if hub.database.tasks.started_with(key) is None:
        cwd = hub.tasks.check(chat_id, params)
        await hub.jobs.supervisor.check(params.memory_max)
        await _ask_if_agent(call, params, key.key, cwd)
    if first := hub.database.tasks.started_with(key):
        await hub.writer.stored()
        running = hub.tasks.running.get(first["id"])
        if running is None:
            return hub.tasks.find(first["id"])
    else:
        running = hub.tasks.start(chat_id, params, key, call.peer.umask())
        await hub.writer.stored()
    if params.wait_for_pid:
        await running.known.has_pid.wait()
    elif running.known.handed_over:
        await asyncio.shield(running.known.handed_over)
    return hub.tasks.current(running.task)


async def _ask_if_agent(call: Call, params: ask.StartTask, key: str, cwd: str) -> None:
    if call.caller.chat_id is None:
        return
    command = command_line(params.command).encode(errors="backslashreplace").decode()
    wish: Json = {"command": command, "cwd": cwd, "description": params.description}
    # A variable such as BASH_ENV could make a harmless command do anything.
    changed = call.hub.tasks.variables_changed(call.caller.chat_id, params.env)
    if shown := shown_variables(changed):
        wish |= {"changedVariables": list(shown), "env": shown}
    tool_call = {"kind": "execute", "title": command, "rawInput": wish}
    await pass_gate(call, params.grant or key, tool_call, command if params.grant else None)


def _page(call: Call, params: ask.ListTasks) -> tuple[list[Json], list[EndedRow], Json]:
    hub, chat_id = call.hub, call.target.id if call.target else None
    before, limit = position_in(params.cursor), MAX_LISTED if params.all else params.limit
    entries = [
        entry
        for entry in reversed(hub.tasks.running.values())
        if (before is None or _RUNNING_FIRST + entry.start_order < before)
        and params.state in (None, "running")
        and chat_id in (None, entry.task["sessionId"])
    ]
    running = [hub.tasks.current(entry.task) for entry in entries[:limit]]
    if len(entries) > len(running):
        after = _RUNNING_FIRST + entries[len(running)].start_order + 1
        return running, [], {"nextCursor": str(after)}
    room = ENDED_LISTED if limit is None else limit - len(running)
    ended = hub.database.tasks.ended(chat_id, params.state, before, room + 1)
    more = {"nextCursor": str(ended.pop().end_order + 1)} if len(ended) > room else {}
    return running, ended, more


@handles("_acpmux/bg/list")
async def list_tasks(call: Call, params: ask.ListTasks) -> Json:
    hub = call.hub
    hub.writer.flush()
    running, ended, more = _page(call, params)
    if params.usage:
        usage = hub.jobs.supervisor.usage([task["id"] for task in running])
        for task in running:
            task["memoryBytes"], task["cpuSecs"] = usage.get(task["id"], (None, None))
    line, status = rules.summarise_list(["running"] * len(running) + [row.status for row in ended])
    chat_ids = {task["sessionId"] for task in running} | {row.chat_id for row in ended}
    refs = (hub.database.chats.with_id(id) for id in chat_ids if id)
    return {
        "tasks": running + [orjson.Fragment(row.task) for row in ended],
        "sessionNames": {ref.id: ref.name for ref in refs if ref},
        "summary": line,
        "status": status,
        **more,
    }


def _stored_task(call: Call, prefix: str) -> Json:
    call.hub.writer.flush()
    return call.hub.tasks.find(prefix)


@handles("_acpmux/bg/wait")
async def wait(call: Call, params: ask.WaitTask) -> Json:
    task = _stored_task(call, params.id)
    if running := call.hub.tasks.running.get(task["id"]):
        async with patience(params.timeout_ms, f"the task {task['id']}"):
            await running.known.settled.wait()
        return running.task
    return task


@handles("_acpmux/bg/stop")
async def stop(call: Call, params: ask.OneTask) -> Json:
    task = _stored_task(call, params.id)
    if running := call.hub.tasks.running.get(task["id"]):
        await call.hub.jobs.stop_even_on_a_full_disk(task["id"])
        await running.known.settled.wait()
        return running.task
    return task


@handles("_acpmux/bg/output")
async def output(call: Call, params: ask.TaskOutput) -> Json:
    hub, task = call.hub, _stored_task(call, params.id)
    if params.wait and (running := hub.tasks.running.get(task["id"])):
        await hub.jobs.supervisor.wait_for_output(task["id"], params.from_byte)
        if hub.tasks.current(task)["totalBytes"] <= params.from_byte:
            await running.known.settled.wait()
        task = running.task
    folder = hub.places.folder(task["sessionId"], task["id"])
    piece = read_output(folder, params.from_byte, params.max_bytes)
    task = hub.tasks.current(task)
    data = piece.data
    if params.text and piece.next_byte < task["totalBytes"]:
        data = _whole_characters(data)
    return task | {
        "text": as_last_seen(data) if params.text else "",
        "data": base64.b64encode(data).decode(),
        "fromByte": piece.from_byte,
        "nextByte": piece.from_byte + len(data),
        "skippedBytes": piece.skipped_bytes,
    }


def _whole_characters(data: bytes) -> bytes:
    """A character that the page would cut in two goes to the next page."""
    _, used = codecs.utf_8_decode(data[-3:], "replace", False)
    return data[: len(data) - len(data[-3:]) + used] or data
