"""The poll loop of both bridges, between a client on stdin and stdout and the hub's socket."""

import json
import os
import select
import sys
import time
from abc import ABC, abstractmethod

from acpmuxctl import wire
from acpmuxctl.bridges.validate import parse_message
from acpmuxctl.failure import Failure
from acpmuxctl.rpc.connection import Socket, open_connection, why_closed
from acpmuxctl.rpc.core import RedialPolicy, Request, RpcCore
from acpmuxctl.wire import Json
from acpmuxd.common.wire import MAX_LINE_BYTES

_READ_BYTES = 2**16
_BACKLOG_BYTES = 2**20


class Relay(ABC):
    """Connects only while `needs_hub`, so that an idle bridge neither polls nor wakes the hub."""

    def __init__(self, host: str | None = None) -> None:
        self.core = RpcCore(RedialPolicy(host))
        self._host = host
        self._hub: Socket | None = None
        self._client_lines = wire.Lines(MAX_LINE_BYTES)
        self._client_is_done = False
        self._retry_at = 0.0

    @abstractmethod
    def from_client(self, message: Json) -> None: ...

    @abstractmethod
    def from_hub(self, message: Json) -> None:
        """Takes a notification, a request, or a reply that matches no open request."""

    @abstractmethod
    def handshake(self) -> list[Request]:
        """Returns the requests that a new connection must answer before it gets the client's."""

    def needs_hub(self) -> bool:
        return self.core.has_unfinished_work

    def to_client(self, message: Json) -> None:
        sys.stdout.buffer.write(wire.encode(message))

    def run(self) -> None:
        """Relays until stdin has ended and all is answered, or until stdout's reader has left."""
        try:
            while not self._client_is_done or self.core.has_unfinished_work or self.core.outgoing:
                if not self._hub and self.needs_hub() and time.monotonic() >= self._retry_at:
                    self._connect()
                    continue
                ready = self._wait()
                if 1 in ready:
                    return
                if self._hub and (events := ready.get(self._hub.fileno())):
                    if events & select.POLLOUT:
                        self._write_hub(self._hub)
                    if events & ~select.POLLOUT:
                        self._read_hub(self._hub)
                if 0 in ready:
                    self._read_client()
        finally:
            if self._hub:
                self._hub.close()

    def _wait(self) -> dict[int, int]:
        sys.stdout.flush()
        poller = select.poll()
        poller.register(1, 0)  # Reports only that the reader has left.
        if not self._client_is_done and len(self.core.outgoing) < _BACKLOG_BYTES:
            poller.register(0, select.POLLIN)
        timeout = None
        if self._hub:
            poller.register(
                self._hub, select.POLLIN | (select.POLLOUT if self.core.outgoing else 0)
            )
        elif self.needs_hub():
            timeout = max(0.0, self._retry_at - time.monotonic()) * 1000
        return dict(poller.poll(timeout))

    def _connect(self) -> None:
        redial = self.core.redial
        try:
            self._hub = open_connection(self._host, is_reconnect=redial.is_reconnect)
        except Failure as failure:
            if not redial.retry_after_refusal(failure, time.monotonic()):
                self.core.fail_all(failure)
            self._retry_at = time.monotonic() + redial.delay
        else:
            # A hub with much to write reads nothing until that is read, so no write may block.
            self._hub.setblocking(False)
            self.core.connected(self.handshake())

    def _write_hub(self, hub: Socket) -> None:
        outgoing = self.core.outgoing
        try:
            del outgoing[: hub.send(outgoing)]
        except ConnectionError:
            outgoing.clear()  # The next read finds what the hub wrote before it closed, or the end.

    def _read_hub(self, hub: Socket) -> None:
        try:
            data = hub.recv(_READ_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            self._disconnect(hub)
        for line in self.core.split(data):
            self.core.redial.hub_answered()  # The client's own `initialize` may be the greeting.
            message = json.loads(line)
            if "method" in message or not self.core.match_reply(message):
                self.from_hub(message)

    def _disconnect(self, hub: Socket) -> None:
        if not self.core.redial.retry_after_loss(time.monotonic()):
            self.core.fail_all(why_closed(hub))
        self._retry_at = time.monotonic() + self.core.redial.delay
        hub.close()
        self._hub = None
        self.core.disconnected()

    def _read_client(self) -> None:
        data = os.read(0, _READ_BYTES)
        self._client_is_done = not data
        for line in self._client_lines.feed(data or b"\n"):
            if not line.strip():
                continue
            try:
                message = parse_message(line)
            except Failure as failure:
                self.to_client(failure.as_reply(None))
                continue
            if "method" in message and "id" in message:
                self.core.redial.allow_hub_start()
            self.from_client(message)
