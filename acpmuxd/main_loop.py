"""Runs the hub in its event loop: listens, reports its status to systemd, and stops."""

import asyncio
import gc
import os
import signal
import socket

from sdnotify import SystemdNotifier

from acpmuxd import __version__, journal
from acpmuxd.common.errors import Refusal
from acpmuxd.common.text import count, one_line
from acpmuxd.hub.hub import Hub
from acpmuxd.hub.jobs.job_registry import JobKind
from acpmuxd.hub.places import Home
from acpmuxd.server import preload
from acpmuxd.server.client import Client
from acpmuxd.server.connection import Connection, salvage_id
from acpmuxd.store.database import Database

REFUSING_SECS = 1


def _report_status(hub: Hub, systemd: SystemdNotifier, every: float | None) -> None:
    kinds: tuple[JobKind, ...] = ("agent", "task")
    agents, tasks = (count(len(hub.jobs.of_kind(kind)), kind) for kind in kinds)
    systemd.notify(f"WATCHDOG=1\nSTATUS={agents} and {tasks} running")
    if every:
        asyncio.get_running_loop().call_later(every, _report_status, hub, systemd, every)


def _on_unhandled(loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
    error = context.get("exception")
    if isinstance(error, BaseException) and not isinstance(error, ConnectionError):
        journal.fault("in the event loop", error)


async def serve(home: Home, listener: socket.socket, database: Database) -> None:
    """Runs the hub until it is asked to stop."""
    loop, systemd = asyncio.get_running_loop(), SystemdNotifier()
    loop.set_exception_handler(_on_unhandled)
    hub = Hub(home, database)
    for stop in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(stop, hub.services.host.stop)
    loop.add_signal_handler(signal.SIGHUP, hub.config.refresh)
    await hub.open()
    await loop.create_unix_server(
        lambda: Client(hub.services), sock=listener, backlog=socket.SOMAXCONN
    )
    # What start-up made lasts as long as the hub, so the collector need not go through it again.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    gc.enable()
    systemd.notify("READY=1")
    preload.schedule()
    _report_status(hub, systemd, int(os.environ.get("WATCHDOG_USEC", 0)) / 2e6)
    launcher = hub.jobs.supervisor.launcher
    journal.event("hub", f"acpmuxd {__version__} started; launcher: {launcher}", state="started")
    if hub.config.error:
        journal.event("config", hub.config.error.message, warning=True, reason="config.invalid")

    await hub.services.host.stopping.wait()
    systemd.notify("STOPPING=1")
    if systemd.socket:
        systemd.socket.close()
    hub.close()
    journal.event("hub", "acpmuxd stopped; agents and tasks run on", state="stopped")


class _Refusing(Connection):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__()
        self._refusal = refusal

    def line_received(self, line: bytes) -> None:
        self.refuse(salvage_id(line), self._refusal)


async def refuse_all(listener: socket.socket, refusal: Refusal) -> None:
    """Answers each waiting client with the reason why the hub cannot start.

    Left unanswered, they would make systemd start the hub again and again.
    """
    await asyncio.get_running_loop().create_unix_server(lambda: _Refusing(refusal), sock=listener)
    # sdnotify encodes as Latin-1, and drops what that cannot hold. systemd reads UTF-8.
    status = one_line(refusal.message, 1000).encode().decode("latin-1")
    SystemdNotifier().notify(f"READY=1\nSTATUS={status}")
    await asyncio.sleep(REFUSING_SECS)
