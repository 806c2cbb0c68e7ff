"""Prints the table or JSON of a listing command, from one host or from many."""

from argparse import Namespace
from collections.abc import Callable

from acpmuxctl.failure import Failure
from acpmuxctl.output.console import console
from acpmuxctl.output.table import Row, Table
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json

Fetch = Callable[[Client], Json]
Rows = Callable[[Json], list[Row]]


def print_listing(args: Namespace, fetch: Fetch, table: Table, rows: Rows, if_empty: str) -> int:
    if len(args.hosts) > 1:
        return _print_hosts(args.hosts, fetch, table, rows, if_empty)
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


def _print_hosts(hosts: list[str], fetch: Fetch, table: Table, rows: Rows, if_empty: str) -> int:
    from acpmuxctl.rpc.fleet import ask_hosts

    table.headings.insert(0, "HOST")
    results: dict[str, Json] = {}
    errors: dict[str, Json] = {}
    printed = 0
    for batch in ask_hosts(hosts, fetch):
        answered = {host: got for host, got in batch.items() if not isinstance(got, Failure)}
        results |= answered
        if not console.json:
            found = [[host, *row] for host, result in answered.items() for row in rows(result)]
            printed += len(found)
            table.print(found)
            console.flush()
        for host, got in batch.items():
            if isinstance(got, Failure):
                errors[host] = got.as_error()
                console.note(f"acpmuxctl: {host}: {got.message.removeprefix(f'{host}: ')}")
    if console.json:
        console.json_line({"hosts": results, "errors": errors})
    elif results and not printed:
        console.note(if_empty)
    return 1 if errors else 0
