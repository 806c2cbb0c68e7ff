"""The loop that both bridges share: a client on stdin and stdout, and a hub that comes and goes."""

import json
import os
import select
import sys
import time
from abc import ABC, abstractmethod

from acpmuxctl import wire
from acpmuxctl.bridges.validate import parse_message
from acpmuxctl.failure import Failure
from acpmuxctl.rpc.connection import Socket, why_closed
from acpmuxctl.rpc.redial import Dialer
from acpmuxctl.wire import Json

_READ_BYTES = 2**16
_BACKLOG_BYTES = 2**20


class Relay(ABC):
    """It connects only while `needs_hub`, so an idle bridge neither polls nor wakes the hub."""

    def __init__(self, host: str | None = None) -> None:
        self._dialer = Dialer(host)
        self._hub: Socket | None = None
        self._hub_lines = wire.HubLines()
        self._outgoing = bytearray()
        self._client_lines = wire.Lines(wire.MAX_LINE_BYTES)
        self._client_is_done = False
        self._retry_at = 0.0

    @abstractmethod
    def from_client(self, message: Json) -> None: ...

    @abstractmethod
    def from_hub(self, message: Json) -> None: ...

    @abstractmethod
    def on_connected(self) -> None:
        """Greet the hub, and repeat what it has not answered."""

    @abstractmethod
    def on_unreachable(self, failure: Failure) -> None:
        """Answer every open request with this."""

    @abstractmethod
    def owes_answers(self) -> bool: ...

    def needs_hub(self) -> bool:
        return self.owes_answers()

    @property
    def connected(self) -> bool:
        return self._hub is not None

    def to_client(self, message: Json) -> None:
        sys.stdout.buffer.write(wire.encode(message))

    def refuse(self, request_id: object, failure: Failure) -> None:
        self.to_client({"jsonrpc": "2.0", "id": request_id, "error": failure.as_error()})

    def to_hub(self, message: Json) -> None:
        """What does not get through is repeated by `on_connected`."""
        if self._hub:
            self._outgoing += wire.encode(message)

    def run(self) -> None:
        """Until stdin has ended and all is answered, or nobody reads stdout any more."""
        try:
            while not self._client_is_done or self.owes_answers() or self._outgoing:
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
        if not self._client_is_done and len(self._outgoing) < _BACKLOG_BYTES:
            poller.register(0, select.POLLIN)
        timeout = None
        if self._hub:
            poller.register(self._hub, select.POLLIN | (select.POLLOUT if self._outgoing else 0))
        elif self.needs_hub():
            timeout = max(0.0, self._retry_at - time.monotonic()) * 1000
        return dict(poller.poll(timeout))

    def _connect(self) -> None:
        try:
            self._hub = self._dialer.open()
        except Failure as failure:
            if not self._dialer.retries_refusal(failure):
                self.on_unreachable(failure)
            self._retry_at = time.monotonic() + self._dialer.delay
        else:
            # A hub with much to say reads nothing until it is heard, so no write may wait for it.
            self._hub.setblocking(False)
            self._hub_lines = wire.HubLines()
            self.on_connected()

    def _write_hub(self, hub: Socket) -> None:
        try:
            del self._outgoing[: hub.send(self._outgoing)]
        except ConnectionError:
            self._outgoing.clear()  # The next read finds the hub's last words, or the end.

    def _read_hub(self, hub: Socket) -> None:
        try:
            data = hub.recv(_READ_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            self._lose(hub)
        for line in self._hub_lines.feed(data):
            self._dialer.answered()
            self.from_hub(json.loads(line))

    def _lose(self, hub: Socket) -> None:
        if not self._dialer.retries_loss():
            self.on_unreachable(why_closed(hub))
        self._retry_at = time.monotonic() + self._dialer.delay
        hub.close()
        self._hub = None
        self._outgoing.clear()

    def _read_client(self) -> None:
        data = os.read(0, _READ_BYTES)
        self._client_is_done = not data
        for line in self._client_lines.feed(data or b"\n"):
            if not line.strip():
                continue
            try:
                message = parse_message(line)
            except Failure as failure:
                self.refuse(None, failure)
                continue
            if "method" in message and "id" in message:
                self._dialer.start_afresh()
            self.from_client(message)
