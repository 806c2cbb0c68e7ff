"""The UI's one connection to the hub, made anew whenever it is lost."""

import asyncio
import itertools
import os
import socket
from collections.abc import Callable
from contextlib import closing, suppress

import orjson

from acpmuxctl import wire
from acpmuxctl.failure import OUTCOME_UNKNOWN, Failure
from acpmuxctl.output.console import console
from acpmuxctl.rpc.connection import hub_warnings, initialize_params, why_closed
from acpmuxctl.rpc.redial import Dialer
from acpmuxctl.wire import Json

# Small, so that a flood of records leaves room for a key between any two reads.
_READ_BYTES = 2**14


class Lost(Failure):
    def __init__(self) -> None:
        super().__init__(OUTCOME_UNKNOWN, "the hub is away", "Try again once it is back.")


class Link:
    """`async with` returns once the hub has answered, and raises `Failure` if it never does."""

    def __init__(self, host: str | None = None) -> None:
        self.host = host
        self.warnings: list[str] = []
        self.trouble: Failure | None = None
        """Why there is no connection at the moment."""
        self.on_notification: Callable[[str, Json], None] = lambda method, params: None
        self.on_change: Callable[[], None] = lambda: None
        """Called when the connection is lost, and when it is back with no subscriptions."""
        self._ids = itertools.count(1)
        self._answers: dict[int, asyncio.Future[Json]] = {}
        self._outgoing: asyncio.Queue[bytes] = asyncio.Queue()
        self._up = asyncio.Event()
        self._dialer = Dialer(host)

    async def __aenter__(self) -> "Link":
        self._keeper = asyncio.create_task(self._keep())
        up = asyncio.create_task(self._up.wait())
        await asyncio.wait([self._keeper, up], return_when=asyncio.FIRST_COMPLETED)
        up.cancel()
        if self._keeper.done():
            self._keeper.result()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._keeper.cancel()
        with suppress(asyncio.CancelledError):
            await self._keeper

    @property
    def is_up(self) -> bool:
        return self._up.is_set()

    async def call(self, method: str, **params: object) -> Json:
        """Asks until there is an answer, so it must be safe to repeat."""
        while True:
            await self._up.wait()
            with suppress(Lost):
                return await self.call_once(method, **params)

    async def call_once(self, method: str, **params: object) -> Json:
        """The caller resumes before any notification that follows the answer is passed on."""
        if not self.is_up:
            raise Lost
        request_id = next(self._ids)
        line = wire.encode(wire.request(request_id, method, wire.given(**params)))
        if len(line) > wire.MAX_LINE_BYTES:
            raise Failure("limit.line_too_long", "that is too long to send", "Send a file's path.")
        self._outgoing.put_nowait(line)
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._answers[request_id] = answer
        try:
            return await answer
        finally:
            del self._answers[request_id]

    async def _keep(self) -> None:
        dialer = self._dialer
        while True:
            try:
                hub = await asyncio.to_thread(dialer.open)
            except Failure as failure:
                self.trouble, retries = failure, dialer.retries_refusal(failure)
            else:
                with closing(hub), socket.socket(fileno=os.dup(hub.fileno())) as for_asyncio:
                    await self._converse(for_asyncio)
                    self.trouble = await asyncio.to_thread(why_closed, hub)
                if dialer.met_hub and not dialer.failures:
                    self.trouble = Failure("hub.unreachable", "the connection was lost")
                retries = dialer.retries_loss()
            # Once there is a screen it shows the trouble, and the person decides when to leave.
            if not dialer.met_hub:
                if not retries:
                    raise self.trouble
                if note := dialer.note_on(self.trouble):
                    console.note(note)
            self.on_change()
            await asyncio.sleep(dialer.delay)

    async def _converse(self, hub: socket.socket) -> None:
        hub.setblocking(False)
        self._outgoing = asyncio.Queue()
        self._outgoing.put_nowait(wire.encode(wire.request(0, "initialize", initialize_params())))
        writer = asyncio.create_task(self._write(hub))
        try:
            with suppress(ConnectionError):
                await self._read(hub)
        finally:
            writer.cancel()
            self._up.clear()
            for answer in self._answers.values():
                if not answer.done():
                    answer.set_exception(Lost())

    async def _write(self, hub: socket.socket) -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.get_running_loop().sock_sendall(hub, await self._outgoing.get())

    async def _read(self, hub: socket.socket) -> None:
        lines = wire.HubLines()
        while data := await asyncio.get_running_loop().sock_recv(hub, _READ_BYTES):
            for line in lines.feed(data):
                message = orjson.loads(line)
                if "method" in message:
                    self.on_notification(message["method"], message["params"])
                elif message["id"] == 0:
                    self._greeted(message)
                else:
                    self._answered(message)
                    await asyncio.sleep(0)
            await asyncio.sleep(0)

    def _greeted(self, message: Json) -> None:
        if "error" in message:
            if not self._dialer.met_hub:
                raise Failure.from_error(message["error"], self.host)
            raise ConnectionResetError
        self.warnings = hub_warnings(message["result"])
        self.trouble = None
        self._dialer.answered()
        self._up.set()
        self.on_change()

    def _answered(self, message: Json) -> None:
        answer = self._answers.get(message["id"])
        if answer is None or answer.done():
            return
        if "error" not in message:
            answer.set_result(message["result"])
            return
        failure = Failure.from_error(message["error"], self.host)
        answer.set_exception(Lost() if failure.reason == OUTCOME_UNKNOWN else failure)
