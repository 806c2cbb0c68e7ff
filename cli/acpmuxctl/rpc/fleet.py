"""One question to many hosts at once, and one table of their answers."""

import threading
import time
from collections.abc import Iterator
from queue import Empty, SimpleQueue

from acpmuxctl.failure import Failure
from acpmuxctl.output.console import console
from acpmuxctl.output.listing import Fetch, Rows
from acpmuxctl.output.table import Table
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json

Answer = Json | Failure

_HOST_TIMEOUT_SECS = 30
# Hosts that answer about together are printed together, in order and aligned.
_BATCH_SECS = 0.5


def _ask(host: str, fetch: Fetch) -> Answer:
    try:
        with Client(host, _HOST_TIMEOUT_SECS) as client:
            return fetch(client)
    except Failure as failure:
        return failure
    except Exception as error:  # One host's nonsense must not leave the others waiting.
        return Failure("host.unreachable", f"its answer makes no sense: {error!r}")


def _batches(hosts: list[str], fetch: Fetch) -> Iterator[dict[str, Answer]]:
    arrived: SimpleQueue[tuple[str, Answer]] = SimpleQueue()
    for host in hosts:
        threading.Thread(
            target=lambda name: arrived.put((name, _ask(name, fetch))), args=(host,), daemon=True
        ).start()
    missing = list(hosts)
    batch: dict[str, Answer] = {}
    due = 0.0
    while missing:
        try:
            host, answer = arrived.get(timeout=0.1)
        except Empty:
            console.progress(f"waiting for {', '.join(missing)}")
            console.draw_progress()
        else:
            due = due if batch else time.monotonic() + _BATCH_SECS
            batch[host] = answer
            missing.remove(host)
        if batch and (not missing or time.monotonic() > due):
            yield {host: batch[host] for host in hosts if host in batch}
            batch = {}


def print_fleet(hosts: list[str], fetch: Fetch, table: Table, rows: Rows, if_empty: str) -> int:
    table.headings.insert(0, "HOST")
    results: dict[str, Json] = {}
    errors: dict[str, Json] = {}
    printed = 0
    for batch in _batches(hosts, fetch):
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
