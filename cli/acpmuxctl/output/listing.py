"""The commands that list things, on one host or on many at once."""

from argparse import Namespace
from collections.abc import Callable

from acpmuxctl.output.console import console
from acpmuxctl.output.table import Row, Table
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json

Fetch = Callable[[Client], Json]
Rows = Callable[[Json], list[Row]]


def print_listing(args: Namespace, fetch: Fetch, table: Table, rows: Rows, if_empty: str) -> int:
    if len(args.hosts) > 1:
        from acpmuxctl.rpc.fleet import print_fleet

        return print_fleet(args.hosts, fetch, table, rows, if_empty)
    with Client(args.host) as client:
        console.progress("asking the hub")
        result = fetch(client)
    if args.json:
        console.json_line(result)
    elif found := rows(result):
        table.print(found)
    else:
        console.note(if_empty)
    return 0


def all_pages(client: Client, method: str, params: Json, key: str) -> Json:
    """One result that holds the `key` items of every page."""
    result = client.call(method, params)
    while cursor := result.pop("nextCursor", None):
        page = client.call(method, {**params, "cursor": cursor})
        result[key] += page[key]
        result["nextCursor"] = page.get("nextCursor")
        if "sessionNames" in page:
            result["sessionNames"] |= page["sessionNames"]
    return result
