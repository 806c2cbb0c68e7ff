"""Background tasks."""

import base64
import codecs

import orjson

from acpmuxd.common.text import terminal_text
from acpmuxd.common.types import Json
from acpmuxd.core.tasks import summarise_list
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles, next_cursor, parse_cursor


@handles("_acpmux/bg/start")
async def start(call: Call, params: requests.StartTask) -> Json:
    chat_id = call.target.id if call.target else None
    task = await call.services.tasks.start(call.caller, chat_id, params, call.peer.umask())
    return task.to_json()


@handles("_acpmux/bg/list")
async def list_tasks(call: Call, params: requests.ListTasks) -> Json:
    tasks, chat_id = call.services.tasks, call.target.id if call.target else None
    unfinished, ended, before = tasks.page(chat_id, parse_cursor(params.cursor), params)
    listed = [task.to_json() for task in unfinished]
    if params.usage:
        usage = tasks.usage(unfinished)
        for each in listed:
            each["memoryBytes"], each["cpuSecs"] = usage.get(each["id"], (None, None))
    states = [task.state for task in unfinished]
    line, status = summarise_list([*states, *(row.status for row in ended)])
    chat_ids = {task.chat_id for task in unfinished} | {row.chat_id for row in ended}
    refs = map(call.services.queries.with_id, chat_ids)
    return {
        "tasks": listed + [orjson.Fragment(row.task) for row in ended],
        "sessionNames": {ref.id: ref.name for ref in refs if ref},
        "summary": line,
        "status": status,
        **next_cursor(before),
    }


@handles("_acpmux/bg/wait")
async def wait(call: Call, params: requests.WaitTask) -> Json:
    return (await call.services.tasks.wait(call.caller, params.id, params.timeout_ms)).to_json()


@handles("_acpmux/bg/stop")
async def stop(call: Call, params: requests.OneTask) -> Json:
    return (await call.services.tasks.stop(call.caller, params.id)).to_json()


@handles("_acpmux/bg/output")
async def output(call: Call, params: requests.TaskOutput) -> Json:
    task, piece = await call.services.tasks.output(
        call.caller, params.id, params.from_byte, params.max_bytes, params.wait
    )
    data = piece.data
    if params.text and piece.next_byte < task.total_bytes:
        data = _whole_characters(data)
    return task.to_json() | {
        "text": terminal_text(data) if params.text else "",
        "data": base64.b64encode(data).decode(),
        "fromByte": piece.from_byte,
        "nextByte": piece.from_byte + len(data),
        "skippedBytes": piece.skipped_bytes,
    }


def _whole_characters(data: bytes) -> bytes:
    """Leaves a character that the page would cut in two for the next page."""
    _, used = codecs.utf_8_decode(data[-3:], "replace", False)
    return data[: len(data) - len(data[-3:]) + used] or data
