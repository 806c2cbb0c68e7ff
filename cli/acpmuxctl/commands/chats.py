"""The commands that look at chats: `ls`, `last` and `pending`."""

import time
from argparse import Namespace

from acpmuxctl.failure import Failure
from acpmuxctl.output.chat_state import chat_row, cut_note
from acpmuxctl.output.console import console
from acpmuxctl.output.listing import print_listing
from acpmuxctl.output.table import Cell, Row, Table, age, name_list
from acpmuxctl.remedies import command_for_host, command_prefix, for_host
from acpmuxctl.rpc.client import Client
from acpmuxctl.transcript.records import local_time
from acpmuxctl.wire import Json
from acpmuxd.common.wire import chat_error, turn_error

_REMEDIES_FOR_MANY = 3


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
        is_cut = (result["lastTurn"] or {}).get("cutBy")
        cut = cut_note(client.chat(result["sessionId"])) if is_cut else None
    if args.json:
        console.json_line(result)
    elif result["lastTurn"] is None:
        console.note(f"{args.name} has not ended a turn yet.")
    else:
        console.write(result["text"])
        console.end_line()
    if cut:
        earlier = " The reply above is an earlier turn's." if result["text"] else ""
        console.note(f"The last turn of {args.name} was {cut}.{earlier}")
    if error := chat_error(result):
        part = "last turn" if error == turn_error(result["lastTurn"]) else "agent"
        raise Failure(
            "agent.turn_failed",
            f"the {part} of {args.name} failed: {for_host(error, args.host)}",
            f"See what happened with: {command_prefix(args.host)} session tail {args.name}",
        )


def _fetch_pending(client: Client) -> Json:
    result = client.call("_acpmux/pending", {})
    for item in result["pending"]:
        remedies = item.get("remedies") or [item["hint"]]
        item["remedies"] = [command_for_host(remedy, client.host) for remedy in remedies]
        item["hint"] = item["remedies"][0]
        if "request" not in item and item["kind"] != "stalled":  # Those quote an agent's call.
            item["title"] = for_host(item["title"], client.host)
    return result


def _pending_rows(result: Json) -> list[Row]:
    rows: list[Row] = []
    for item in result["pending"]:
        others = len(item.get("names", ())) - 1
        name = f"{item['name']} +{others}" if others > 0 else item["name"]
        rows.append([name, (item["kind"], "yellow"), age(item["since"]), item["title"]])
        rows += [["", "", "", detail] for detail in _pending_details(item)]
    return rows


def _pending_details(item: Json) -> list[Cell]:
    """Returns the lines under a row's title. However many chats it covers, they are few."""
    details: list[Cell] = []
    names, remedies = item.get("names", []), item["remedies"]
    if len(names) > 1:
        details.append(f"chats: {name_list(names)}")
        if len(remedies) > _REMEDIES_FOR_MANY + 1:
            rest = f"and {len(remedies) - _REMEDIES_FOR_MANY} more, which --json lists"
            remedies = [*remedies[:_REMEDIES_FOR_MANY], rest]
    times = []
    if until := item.get("until"):
        times.append(f"until {local_time(until)}")
    elif item["kind"] == "outage":
        times.append("reset time unknown")
    if probe_at := item.get("probeAt"):
        times.append(f"next try in {age(int(time.time() * 1000), probe_at)}")
    if times:
        details.append("; ".join(times))
    return details + [(remedy, "dim") for remedy in remedies]


def pending(args: Namespace) -> int:
    return print_listing(
        args,
        _fetch_pending,
        # Whoever decides must see the whole command, and the whole remedy.
        Table("NAME", "KIND", "AGE", "WHAT", cut=False),
        _pending_rows,
        "Nothing needs you.",
    )
