"""`acpmuxctl bg`."""

import os
from argparse import Namespace

from acpmuxctl.caller_env import environment, folder, os_string
from acpmuxctl.output.console import console
from acpmuxctl.output.listing import print_listing
from acpmuxctl.output.table import Row, Table, age, memory
from acpmuxctl.remedies import for_host
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json, given, new_key
from acpmuxd.common.text import one_line

_STYLES = {"running": "green", "queued": "yellow", "failed": "red"}
_OUTPUT_PAGE_BYTES = 2**20
_LABEL_CHARACTERS = 120


def _exit_status(task: Json) -> int:
    if task["state"] == "exited":
        return int(task["exitCode"])
    if task["reason"] == "timeout":
        return 124
    return 128 + task["signal"] if task["state"] == "killed" and task["signal"] else 125


def _summary(task: Json, host: str | None) -> str:
    detail = task.get("detail")
    return f"{task['summary']}\n  {for_host(detail, host)}" if detail else str(task["summary"])


def _wait_for(client: Client, task_id: str) -> Json:
    console.progress(f"waiting for task {task_id}")
    return client.call("_acpmux/bg/wait", {"id": task_id})


def start(args: Namespace) -> int:
    words = [os_string(word) for word in args.command]
    params = given(
        sessionId=args.session,
        command=words[0] if len(words) == 1 else words,
        # On another host, the bridge there supplies its login's folder and environment.
        cwd=args.cwd if args.host else folder(args.cwd),
        env=None if args.host else environment(),
        description=args.description,
        notify="failure" if args.notify_failure else not args.no_notify,
        pool=args.pool,
        timeoutSecs=args.timeout,
        memoryMax=args.memory_max,
        waitForPid=args.json,
        grant=args.grant,
        idempotencyKey=args.grant or new_key(),
    )
    with Client(args.host) as client:
        console.progress("starting the task")
        task = client.call("_acpmux/bg/start", params)
        if not args.json:
            console.line(task["id"])
            if task["state"] == "queued":
                console.note(_summary(task, args.host))
        if args.wait:
            task = _wait_for(client, task["id"])
            console.note(_summary(task, args.host))
    if args.json:
        console.json_line(task)
    return _exit_status(task) if args.wait else 0


def _outcome(task: Json) -> str:
    if task["state"] == "queued":
        return "queued: paused" if task["blockedBy"] == "paused" else f"queued: pool {task['pool']}"
    if task["state"] == "exited":
        return f"exited {task['exitCode']}"
    if task["state"] == "killed":
        return f"killed {task['signal'] if task['reason'] == 'signal' else task['reason']}"
    return str(task["state"])


def _label(text: str) -> str:
    return text if len(text) <= _LABEL_CHARACTERS else one_line(text, _LABEL_CHARACTERS)


def _task_rows(result: Json) -> list[Row]:
    names = result["sessionNames"]
    return [
        [
            task["id"],
            names.get(task["sessionId"], "-"),
            (_outcome(task), _STYLES.get(task["state"]) or _STYLES.get(task["status"])),
            age(task.get("queuedAt") or task["startedAt"]),
            "-" if task["state"] == "queued" else age(task["startedAt"], task["endedAt"]),
            memory(task.get("memoryBytes")),
            _label(task["description"] or task["command"]),
        ]
        for task in result["tasks"]
    ]


def show(args: Namespace) -> int:
    params = given(sessionId=args.session, state=args.state, all=args.all, usage=True)

    def fetch(client: Client) -> Json:
        if args.all:
            return client.call_all_pages("_acpmux/bg/list", params, "tasks")
        return client.call("_acpmux/bg/list", params)

    table = Table("ID", "CHAT", "STATE", "AGE", "RAN", "MEM", "TASK", spare=("RAN", "MEM"))
    return print_listing(args, fetch, table, _task_rows, "No tasks.")


def output(args: Namespace) -> None:
    from binascii import a2b_base64

    as_text = args.json or os.isatty(1)
    params = {
        "id": args.id,
        "fromByte": args.from_byte,
        "maxBytes": _OUTPUT_PAGE_BYTES,
        "wait": args.follow,
        "text": as_text,
    }
    end = None
    with Client(args.host) as client:
        while True:
            page = client.call("_acpmux/bg/output", params)
            if page["skippedBytes"]:
                console.note(f"acpmuxctl: {page['skippedBytes']} bytes were not kept")
            if args.json:
                console.json_line(page)
            elif as_text:
                console.write(page["text"])
            else:
                console.write_raw(a2b_base64(page["data"]))
            # Without -f, a task that prints without end must not keep us reading.
            end = page["totalBytes"] if args.follow or end is None else end
            caught_up = page["nextByte"] >= end or page["nextByte"] == params["fromByte"]
            if caught_up and not (args.follow and page["status"] == "running"):
                break
            params |= {"id": page["id"], "fromByte": page["nextByte"]}
    console.end_line()


def wait(args: Namespace) -> int:
    with Client(args.host) as client:
        task = _wait_for(client, args.id)
    console.result(task, _summary(task, args.host))
    return _exit_status(task)


def stop(args: Namespace) -> None:
    with Client(args.host) as client:
        console.progress(f"stopping task {args.id}")
        task = client.call("_acpmux/bg/stop", {"id": args.id})
    console.result(task, _summary(task, args.host))
