"""`acpmuxctl session tail` and `export`: a chat's records."""

import json
import os
from argparse import Namespace
from collections.abc import Callable

from acpmuxctl.failure import Failure
from acpmuxctl.output.console import console
from acpmuxctl.output.tail import TailPrinter
from acpmuxctl.rpc.client import Client, ConnectionLost
from acpmuxctl.transcript.records import clock
from acpmuxctl.wire import Json, given

_PAGE = 5000


def _print_record(record: Json) -> None:
    if console.json:
        console.json_line(record)
    else:
        msg = json.dumps(record["msg"], ensure_ascii=False)
        console.line(f"{clock(record)} {record['seq']} {record['kind']} {msg}")


def _history(client: Client, args: Namespace, session_id: str, method: str) -> Json:
    """Returns the newest records, as one page."""
    params = given(sessionId=session_id, kinds=args.kinds)
    page = client.call(method, {**params, "limit": min(args.records, _PAGE)})
    while page["hasMore"] and 0 < len(page["events"]) < args.records:
        limit = min(args.records - len(page["events"]), _PAGE)
        before = page["events"][0]["seq"]
        older = client.call(method, {**params, "limit": limit, "beforeSeq": before})
        page["events"][:0] = older["events"]
        page["hasMore"] = older["hasMore"]
    return page


def _abridged_history(client: Client, args: Namespace, session_id: str) -> Json:
    """Like `_history`, without the bulk of tool output, which a transcript does not print."""
    try:
        return _history(client, args, session_id, "_acpmux/transcript")
    except Failure as failure:
        if failure.reason != "request.method_not_found":
            raise
    return _history(client, args, session_id, "_acpmux/events")  # A hub of version 0.1.0.


def _chunks_before(client: Client, session_id: str, page: Json) -> list[Json]:
    if not (page["hasMore"] and page["events"]):
        return []
    params = {"sessionId": session_id, "kinds": ["agent_message_chunk"], "limit": 1}
    earlier = client.call("_acpmux/events", {**params, "beforeSeq": page["events"][0]["seq"]})
    return list(earlier["events"])


def _follow(client: Client, params: Json, show: Callable[[Json], None]) -> None:
    """Shows each new record, across lost connections, until the chat is purged."""

    def take(record: Json) -> None:
        params["afterSeq"] = record["seq"]
        show(record)

    while True:
        try:
            client.call_once("_acpmux/watch", {"limit": 1})
            for record in client.call_once("_acpmux/attach", params)["events"]:
                take(record)
            while True:
                message = client.receive()
                if message.get("method") == "_acpmux/event":
                    take(message["params"])
                elif message.get("params") == {"sessionId": params["sessionId"], "session": None}:
                    return
        except ConnectionLost:
            continue


def tail(args: Namespace) -> None:
    transcript = TailPrinter(args.host)
    one_a_line = args.json or args.kinds
    with Client(args.host) as client:
        session_id = client.chat(args.name)["sessionId"]
        if one_a_line:
            page = _history(client, args, session_id, "_acpmux/events")
        else:
            page = _abridged_history(client, args, session_id)
        if args.json and not args.follow:
            console.json_line(page)
        elif one_a_line:
            for record in page["events"]:
                _print_record(record)
        else:
            transcript.add_history(page["events"], _chunks_before(client, session_id, page))
        try:
            if args.follow:
                params = given(
                    sessionId=session_id,
                    afterSeq=page["lastSeq"],
                    kinds=args.kinds,
                    visible=os.isatty(1) and not args.kinds,
                )
                _follow(client, params, _print_record if one_a_line else transcript.add)
        finally:
            transcript.finish()


def export(args: Namespace) -> None:
    import orjson  # Too slow to import for other commands, and several times faster here.

    params = {"sessionId": args.name, "afterSeq": 0, "limit": _PAGE}
    with Client(args.host) as client:
        client.loads = orjson.loads
        page = client.call("_acpmux/events", params)
        end = page["lastSeq"]  # A busy chat must not keep the export going for ever.
        while page["events"]:
            if os.isatty(1):
                for record in page["events"]:
                    console.json_line(record)
            else:
                console.write_raw(b"\n".join(map(orjson.dumps, page["events"])) + b"\n")
            last = page["events"][-1]
            if last["seq"] >= end:
                break
            console.progress(f"exported {last['seq']} of {end} records")
            console.draw_progress()
            params |= {"sessionId": last["sessionId"], "afterSeq": last["seq"]}
            page = client.call("_acpmux/events", params)
