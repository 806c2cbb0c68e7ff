"""Asks many hosts at once, each in a thread of its own."""

import threading
import time
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue

from acpmuxctl.failure import Failure
from acpmuxctl.output.console import console
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json

Answer = Json | Failure

_HOST_TIMEOUT_SECS = 30
# Hosts that answer about together are printed together, in order and aligned.
_BATCH_SECS = 0.5


def _ask(host: str, fetch: Callable[[Client], Json]) -> Answer:
    try:
        with Client(host, _HOST_TIMEOUT_SECS) as client:
            return fetch(client)
    except Failure as failure:
        return failure
    except Exception as error:  # One host's nonsense must not leave the others waiting.
        return Failure("host.unreachable", f"its answer makes no sense: {error!r}")


def ask_hosts(hosts: list[str], fetch: Callable[[Client], Json]) -> Iterator[dict[str, Answer]]:
    """Yields the hosts' answers in batches, as they come."""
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
