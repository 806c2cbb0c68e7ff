"""Calls to the hub that ride out its restarts and a cut ssh link."""

import json
import select
import time
from collections import deque
from collections.abc import Callable

from acpmuxctl import wire
from acpmuxctl.failure import OUTCOME_UNKNOWN, Failure
from acpmuxctl.output.console import console
from acpmuxctl.remedies import for_host
from acpmuxctl.rpc.connection import Socket, hub_warnings, initialize_params, why_closed
from acpmuxctl.rpc.redial import Dialer
from acpmuxctl.wire import Json

Listener = Callable[[Json], Json | None]
"""Hears each notification and request. What it returns ends the call, as its result."""

_PROGRESS_TICK_MS = 250
_SSH_PATIENCE_SECS = 300


class LinkLost(Exception):
    """The hub may or may not have acted on what was sent last."""


class Client:
    def __init__(self, host: str | None = None, timeout: float | None = None) -> None:
        self.host = host
        self.repeats = 0
        """How many requests lost their connection, and so may have taken effect unanswered."""
        self.loads: Callable[[bytes], Json] = json.loads
        self.set_timeout(timeout)
        self._socket: Socket | None = None
        self._dialer = Dialer(host, _SSH_PATIENCE_SECS)
        self._lines = wire.HubLines()
        self._unread: deque[bytes] = deque()
        self._hub: Json = {}
        self._warnings: list[str] = []
        self._last_id = 0

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None
        self._lines = wire.HubLines()
        self._unread.clear()

    def set_timeout(self, timeout: float | None) -> None:
        """For all that follows, reconnecting included."""
        self._deadline = None if timeout is None else time.monotonic() + timeout

    @property
    def has_met_hub(self) -> bool:
        return self._dialer.met_hub

    def caller(self) -> Json:
        """Who the hub takes this process for."""
        self._connect()
        caller: Json = self._hub["caller"]
        return caller

    def call(
        self, method: str, params: Json, listener: Listener | None = None, *, done_if: str = ""
    ) -> Json:
        """Ask until there is an answer, each time with `params` as the listener has left them.

        `done_if` is the refusal by which a repeat shows that an earlier try took effect.
        """
        repeated = False
        while True:
            try:
                return self.call_once(method, params, listener)
            except LinkLost:
                repeated = True
                self.repeats += 1
            except Failure as failure:
                if repeated and failure.reason == done_if:
                    return {}
                raise

    def chat(self, name: str, *, with_queue: bool = False) -> Json:
        """A chat in full. Listing a long queue would cost the hub more than all the rest."""
        limit = None if with_queue else 0
        return self.call("_acpmux/info", wire.given(sessionId=name, queueLimit=limit))

    def call_once(self, method: str, params: Json, listener: Listener | None = None) -> Json:
        self._connect()
        return self._exchange(method, params, listener)

    def adopt(self, connection: Socket) -> None:
        """Greet the hub over this connection, and use it from now on."""
        self._socket = connection
        initialized = self._exchange("initialize", initialize_params(), None)
        if not self.has_met_hub:
            self._warnings = hub_warnings(initialized)
            for warning in (for_host(text, self.host) for text in self._warnings):
                console.note(f"acpmuxctl: {self.host + ': ' if self.host else ''}{warning}")
        self._hub = wire.meta(initialized)
        self._dialer.answered()

    def receive(self) -> Json:
        while not self._unread:
            self._read()
        return self.loads(self._unread.popleft())

    def _exchange(self, method: str, params: Json, listener: Listener | None) -> Json:
        self._last_id += 1
        self._send(wire.encode(wire.request(self._last_id, method, params)))
        while True:
            message = self.receive()
            if "method" in message:
                if listener and (early := listener(message)) is not None:
                    return early
            elif message["id"] in (self._last_id, None):
                if "error" in message:
                    failure = Failure.from_error(message["error"], self.host)
                    as_sent = Failure.from_error(message["error"])
                    failure.was_shown = f"{as_sent.message}. {as_sent.hint}" in self._warnings
                    raise LinkLost(failure) if failure.reason == OUTCOME_UNKNOWN else failure
                result: Json = message["result"]
                return result

    def _connect(self) -> None:
        while self._socket is None:
            try:
                connection = self._dialer.open()
            except Failure as failure:
                if not self._dialer.retries_refusal(failure):
                    raise
                self._pause(failure)
                continue
            try:
                self.adopt(connection)
            except LinkLost as lost:
                if not self._dialer.retries_loss():
                    raise lost.args[0] from None
                self._pause(lost.args[0])

    def _pause(self, failure: Failure) -> None:
        if note := self._dialer.note_on(failure):
            console.note(note)
        time.sleep(min(self._dialer.delay, self._time_left()))

    def _time_left(self) -> float:
        if self._deadline is None:
            return 86_400
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise Failure("wait.timeout", "timed out", "What it waited for goes on.")
        return min(left, 86_400)

    def _send(self, line: bytes) -> None:
        assert self._socket is not None
        if len(line) > wire.MAX_LINE_BYTES:
            raise Failure(
                "limit.line_too_long",
                f"the request is longer than {wire.MAX_LINE_BYTES >> 20} MiB",
                "Put the content in a file and send its path.",
            )
        try:
            self._socket.sendall(line)
        except ConnectionError:
            return  # The next read finds the hub's last words, or the end.

    def _read(self) -> None:
        assert self._socket is not None
        console.flush()
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        # Until the hub has answered, ssh may be asking for a password on the same terminal.
        tick = _PROGRESS_TICK_MS if console.shows_progress and self.has_met_hub else float("inf")
        while not poller.poll(min(self._time_left() * 1000, tick)):
            console.draw_progress()
        try:
            data = self._socket.recv(2**18)
        except ConnectionError:
            data = b""
        if not data:
            why = why_closed(self._socket)
            self.close()
            raise LinkLost(why)
        self._unread.extend(self._lines.feed(data))
