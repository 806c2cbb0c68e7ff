"""The commands that look at chats: `ls`, `last`, `wait` and `pending`."""

from argparse import Namespace

from acpmuxctl.failure import Failure
from acpmuxctl.output.chat_state import chat_error, chat_row, state_line
from acpmuxctl.output.console import console
from acpmuxctl.output.listing import print_listing
from acpmuxctl.output.table import Row, Table, age
from acpmuxctl.remedies import command_for_host, command_prefix, for_host
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json
from acpmuxd.common.wire import turn_error

# The hub times a wait out. Our own limit is for a hub that is away, and lets `--timeout 0` ask.
_TIMEOUT_SLACK_SECS = 1


def ls(args: Namespace) -> int:
    params = {"limit": 5000, "usage": True}
    host = args.host if len(args.hosts) == 1 else None  # Several hosts have a column of their own.
    return print_listing(
        args,
        lambda client: client.call_all_pages("_acpmux/sessions", params, "sessions"),
        Table(
            *("NAME", "STATE", "AGE", "QUEUE", "TASKS", "MEM", "HARNESS", "PREVIEW"),
            spare=("HARNESS", "TASKS", "MEM"),
        ),
        lambda result: [chat_row(chat, host) for chat in result["sessions"]],
        "No chats. `acpmuxctl new` makes one.",
    )


def last(args: Namespace) -> None:
    with Client(args.host) as client:
        result = client.call("_acpmux/last", {"sessionId": args.name})
    if args.json:
        console.json_line(result)
    elif result["lastTurn"] is None:
        console.note(f"{args.name} has not ended a turn yet.")
    else:
        console.write(result["text"])
        console.end_line()
    if error := chat_error(result):
        part = "last turn" if error == turn_error(result["lastTurn"]) else "agent"
        raise Failure(
            "agent.turn_failed",
            f"the {part} of {args.name} failed: {for_host(error, args.host)}",
            f"See what happened with: {command_prefix(args.host)} session tail {args.name}",
        )


def wait(args: Namespace) -> None:
    params = {"sessionIds": args.names, "all": args.all}
    limit = None
    if args.timeout is not None:
        params["timeoutMs"] = round(args.timeout * 1000)
        limit = args.timeout + _TIMEOUT_SLACK_SECS
    with Client(args.host, limit) as client:
        console.progress(f"waiting for {', '.join(args.names)}")
        result = client.call("_acpmux/wait", params)
    console.result(result, "\n".join(state_line(chat, args.host) for chat in result["sessions"]))


def _fetch_pending(client: Client) -> Json:
    result = client.call("_acpmux/pending", {})
    for item in result["pending"]:
        remedies = item.get("remedies") or [item["hint"]]
        item["remedies"] = [command_for_host(remedy, client.host) for remedy in remedies]
        item["hint"] = item["remedies"][0]
        if "request" not in item:
            item["title"] = for_host(item["title"], client.host)
    return result


def _pending_rows(result: Json) -> list[Row]:
    rows: list[Row] = []
    for item in result["pending"]:
        rows.append([item["name"], (item["kind"], "yellow"), age(item["since"]), item["title"]])
        rows += [["", "", "", (remedy, "dim")] for remedy in item["remedies"]]
    return rows


def pending(args: Namespace) -> int:
    return print_listing(
        args,
        _fetch_pending,
        # Whoever decides must see the whole command, and the whole remedy.
        Table("NAME", "KIND", "AGE", "WHAT", cut=False),
        _pending_rows,
        "Nothing needs you.",
    )
