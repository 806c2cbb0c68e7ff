"""The loop that both bridges share: a client on stdin and stdout, and a hub that comes and goes."""

import json
import os
import select
import socket
import sys
import time
from abc import ABC, abstractmethod

from acpmuxctl import wire
from acpmuxctl.bridges.incoming import parse_message
from acpmuxctl.connection import HubAway, open_connection, retry_delay, why_closed
from acpmuxctl.failure import Failure
from acpmuxctl.wire import Json

_READ_BYTES = 2**16
_SILENT_LINKS_ALLOWED = 10


class Relay(ABC):
    """It connects only while `needs_hub`, so an idle bridge neither polls nor wakes the hub."""

    def __init__(self, host: str | None = None) -> None:
        self._host = host
        self._hub: socket.socket | None = None
        self._hub_lines = wire.Lines()
        self._client_lines = wire.Lines(wire.MAX_LINE_BYTES)
        self._client_is_done = False
        self._again = False
        self._met_hub = False
        self._failures = 0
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
        try:
            if self._hub:
                self._hub.sendall(wire.encode(message))
        except ConnectionError:
            return

    def run(self) -> None:
        """Until stdin has ended and all is answered, or nobody reads stdout any more."""
        try:
            while not self._client_is_done or self.owes_answers():
                if not self._hub and self.needs_hub() and time.monotonic() >= self._retry_at:
                    self._connect()
                    continue
                ready = self._wait()
                if 1 in ready:
                    return
                if self._hub and self._hub.fileno() in ready:
                    self._read_hub(self._hub)
                if 0 in ready:
                    self._read_client()
        finally:
            if self._hub:
                self._hub.close()

    def _wait(self) -> set[int]:
        sys.stdout.flush()
        poller = select.poll()
        poller.register(1, 0)  # Reports only that the reader has left.
        if not self._client_is_done:
            poller.register(0, select.POLLIN)
        timeout = None
        if self._hub:
            poller.register(self._hub, select.POLLIN)
        elif self.needs_hub():
            timeout = max(0.0, self._retry_at - time.monotonic()) * 1000
        return {fd for fd, _ in poller.poll(timeout)}

    def _retry_later(self) -> None:
        self._failures += 1
        self._retry_at = time.monotonic() + retry_delay(self._failures, self._host)

    def _connect(self) -> None:
        try:
            self._hub = open_connection(self._host, again=self._again)
        except Failure as failure:
            self._retry_later()
            if not isinstance(failure, HubAway):
                self.on_unreachable(failure)
        else:
            self._hub_lines = wire.Lines()
            self.on_connected()

    def _read_hub(self, hub: socket.socket) -> None:
        try:
            data = hub.recv(_READ_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            self._lose(hub)
        for line in self._hub_lines.feed(data):
            if line.startswith(b"{"):
                self._failures, self._met_hub = 0, True
                self.from_hub(json.loads(line))

    def _lose(self, hub: socket.socket) -> None:
        self._retry_later()
        if not self._met_hub and (self._host or self._failures > _SILENT_LINKS_ALLOWED):
            self.on_unreachable(why_closed(hub))
        hub.close()
        self._hub, self._again = None, self._met_hub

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
                self._again = False  # Like any new command, it may start a hub that was stopped.
            self.from_client(message)
