"""The asyncio client that the UI uses: many calls at once, on a connection that it keeps up."""

import asyncio
import os
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress

import orjson

from acpmuxctl import wire
from acpmuxctl.failure import OUTCOME_UNKNOWN, Failure
from acpmuxctl.output.console import console
from acpmuxctl.remedies import for_host
from acpmuxctl.rpc.connection import initialize_params, open_connection, why_closed
from acpmuxctl.rpc.core import RedialPolicy, RpcCore
from acpmuxctl.wire import Json

# Small, so that a flood of records leaves room for a key between any two reads.
_READ_BYTES = 2**14


class Disconnected(Failure):
    """There was no connection, or it was lost during a request that is not to be repeated."""

    def __init__(self) -> None:
        super().__init__(OUTCOME_UNKNOWN, "the hub is away", "Try again once it is back.")


class AsyncClient:
    """`async with` returns once the hub has answered, and raises `Failure` if it never does."""

    def __init__(self, host: str | None = None) -> None:
        self.host = host
        self.outage: Failure | None = None
        """Why there is no connection at the moment."""
        self.on_notification: Callable[[str, Json], None] = lambda method, params: None
        self.on_connection_change: Callable[[], None] = lambda: None
        """Called when the connection is lost, and when it is back with no subscriptions."""
        self._core = RpcCore(RedialPolicy(host))
        self._has_outgoing = asyncio.Event()
        self._has_met_hub = asyncio.Event()

    async def __aenter__(self) -> "AsyncClient":
        self._connector = asyncio.create_task(self._stay_connected())
        met_hub = asyncio.create_task(self._has_met_hub.wait())
        await asyncio.wait([self._connector, met_hub], return_when=asyncio.FIRST_COMPLETED)
        met_hub.cancel()
        if self._connector.done():
            self._connector.result()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._connector.cancel()
        with suppress(asyncio.CancelledError):
            await self._connector

    @property
    def is_connected(self) -> bool:
        return self._core.is_ready

    def hub_warnings(self) -> list[str]:
        return [for_host(warning, self.host) for warning in self._core.hub_warnings()]

    async def call(self, method: str, **params: object) -> Json:
        """Returns the hub's result. It waits for a connection, and asks again if that is safe."""
        return await self._call(method, params, once=False)

    async def call_once(self, method: str, **params: object) -> Json:
        """Like `call`, but raises `Disconnected` rather than wait for a connection."""
        if not self.is_connected:
            raise Disconnected
        return await self._call(method, params, once=True)

    async def _call(self, method: str, params: Json, once: bool) -> Json:
        """The caller resumes before any notification that follows the reply is passed on."""
        replied: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

        def on_reply(reply: Json) -> None:
            if not replied.cancelled():
                replied.set_result(reply)

        request = self._core.new_request(method, wire.given(**params), on_reply, once=once)
        self._core.submit(request)
        self._has_outgoing.set()
        try:
            reply = await replied
        finally:
            self._core.abandon(request.id)
        if "error" in reply:
            failure = Failure.from_error(reply["error"], self.host)
            raise Disconnected if failure.reason == OUTCOME_UNKNOWN else failure
        result: Json = reply["result"]
        return result

    async def _stay_connected(self) -> None:
        redial = self._core.redial
        while True:
            try:
                hub = await asyncio.to_thread(
                    open_connection, self.host, is_reconnect=redial.is_reconnect
                )
            except Failure as failure:
                self.outage = failure
                may_retry = redial.retry_after_refusal(failure, time.monotonic())
            else:
                with closing(hub), socket.socket(fileno=os.dup(hub.fileno())) as for_asyncio:
                    await self._run_connection(for_asyncio)
                    self.outage = await asyncio.to_thread(why_closed, hub)
                if redial.has_met_hub and not redial.failures:
                    self.outage = Failure("hub.unreachable", "the connection was lost")
                may_retry = redial.retry_after_loss(time.monotonic())
            # Once there is a screen it shows the outage, and the person decides when to leave.
            if not redial.has_met_hub:
                if not may_retry:
                    raise self.outage
                if note := redial.waiting_note(self.outage):
                    console.note(note)
            self.on_connection_change()
            await asyncio.sleep(redial.delay)

    async def _run_connection(self, hub: socket.socket) -> None:
        hub.setblocking(False)
        self._core.connected([self._core.greeting(initialize_params(), self._on_greeting_refused)])
        self._has_outgoing.set()
        writer = asyncio.create_task(self._write(hub))
        try:
            with suppress(ConnectionError):
                await self._read(hub)
        finally:
            writer.cancel()
            self._core.disconnected()

    async def _write(self, hub: socket.socket) -> None:
        with suppress(ConnectionError):
            while await self._has_outgoing.wait():
                self._has_outgoing.clear()
                await asyncio.get_running_loop().sock_sendall(hub, self._core.take_outgoing())

    async def _read(self, hub: socket.socket) -> None:
        while data := await asyncio.get_running_loop().sock_recv(hub, _READ_BYTES):
            for line in self._core.split(data):
                message = orjson.loads(line)
                if "method" in message:
                    self.on_notification(message["method"], message["params"])
                else:
                    self._take_reply(message)
                    await asyncio.sleep(0)
            await asyncio.sleep(0)

    def _take_reply(self, reply: Json) -> None:
        was_connected = self.is_connected
        self._core.match_reply(reply)
        if self.is_connected and not was_connected:
            self.outage = None
            self._has_outgoing.set()
            self._has_met_hub.set()
            self.on_connection_change()

    def _on_greeting_refused(self, error: Json) -> None:
        if not self._core.redial.has_met_hub:
            raise Failure.from_error(error, self.host)
        raise ConnectionResetError  # The next connection may find a hub that is well again.
