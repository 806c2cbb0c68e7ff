"""The blocking client that commands use: one call at a time, across restarts of the hub."""

import json
import select
import time
from collections import deque
from collections.abc import Callable

from acpmuxctl import wire
from acpmuxctl.failure import OUTCOME_UNKNOWN, Failure
from acpmuxctl.output.console import console
from acpmuxctl.remedies import for_host
from acpmuxctl.rpc.connection import Socket, initialize_params, open_connection, why_closed
from acpmuxctl.rpc.core import RedialPolicy, RpcCore
from acpmuxctl.wire import Json

Listener = Callable[[Json], Json | None]
"""Gets each notification and request of the hub's. A result other than None ends the call."""

_PROGRESS_TICK_MS = 250
_SSH_RETRY_SECS = 300
_LONGEST_POLL_SECS = 86_400


class ConnectionLost(Exception):
    """The connection ended, and the hub may or may not have acted on the last request."""

    def __init__(self, cause: Failure) -> None:
        super().__init__(cause.message)
        self.cause = cause


class Client:
    def __init__(self, host: str | None = None, timeout: float | None = None) -> None:
        self.host = host
        self.lost_calls = 0
        """How often a call lost its connection, and so may have taken effect unanswered."""
        self.loads: Callable[[bytes], Json] = json.loads
        self.set_timeout(timeout)
        self._core = RpcCore(RedialPolicy(host, _SSH_RETRY_SECS))
        self._socket: Socket | None = None
        self._unread: deque[bytes] = deque()
        self._shown_warnings: list[str] = []

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None
        self._unread.clear()
        self._core.disconnected()

    def set_timeout(self, timeout: float | None) -> None:
        """Sets one deadline for all later calls, reconnecting included."""
        self._deadline = None if timeout is None else time.monotonic() + timeout

    @property
    def has_met_hub(self) -> bool:
        return self._core.redial.has_met_hub

    def caller(self) -> Json:
        """Returns who the hub takes this process for."""
        self._connect()
        caller: Json = self._core.hub_info["caller"]
        return caller

    def call(
        self, method: str, params: Json, listener: Listener | None = None, *, done_if: str = ""
    ) -> Json:
        """Returns the hub's result. After a lost connection it asks again, if that is safe.

        A repeat has `params` as the listener left them. `done_if` is the refusal by which a repeat
        shows that an earlier try took effect.
        """
        lost_before = self.lost_calls
        try:
            return self._call(method, params, listener, once=False)
        except Failure as failure:
            if failure.reason == done_if and self.lost_calls > lost_before:
                return {}
            raise

    def call_once(self, method: str, params: Json, listener: Listener | None = None) -> Json:
        """Like `call`, but raises `ConnectionLost` rather than ask again."""
        try:
            return self._call(method, params, listener, once=True)
        except Failure as failure:
            if failure.reason == OUTCOME_UNKNOWN:  # Another host's bridge lost its hub.
                raise ConnectionLost(failure) from None
            raise

    def call_all_pages(self, method: str, params: Json, key: str) -> Json:
        """Returns one result that holds the `key` items of every page."""
        result = self.call(method, params)
        while cursor := result.pop("nextCursor", None):
            page = self.call(method, {**params, "cursor": cursor})
            result[key] += page[key]
            result["nextCursor"] = page.get("nextCursor")
            if "sessionNames" in page:
                result["sessionNames"] |= page["sessionNames"]
        return result

    def chat(self, name: str, *, with_queue: bool = False) -> Json:
        """Returns a chat's info. Listing a long queue would cost the hub more than all the rest."""
        limit = None if with_queue else 0
        return self.call("_acpmux/info", wire.given(sessionId=name, queueLimit=limit))

    def use_connection(self, connection: Socket) -> None:
        """Greets the hub over this connection, and uses it from now on."""
        is_first, self._socket = not self.has_met_hub, connection
        self._core.connected([self._core.greeting(initialize_params(), self._raise)])
        try:
            while not self._core.is_ready:
                if "method" not in (message := self.receive()):
                    self._take_reply(message)
        except BaseException:
            self.close()
            raise
        if is_first:
            self._shown_warnings = self._core.hub_warnings()
            sender = f"acpmuxctl: {self.host}" if self.host else "acpmuxctl"
            for warning in self._shown_warnings:
                console.note(f"{sender}: {for_host(warning, self.host)}")

    def receive(self) -> Json:
        """Returns the hub's next message, or raises `ConnectionLost`."""
        while not self._unread:
            self._write_and_read()
        return self.loads(self._unread.popleft())

    def _call(self, method: str, params: Json, listener: Listener | None, once: bool) -> Json:
        replies: list[Json] = []
        self._connect()
        request = self._core.new_request(method, params, replies.append, once=once)
        self._core.submit(request)
        try:
            while not replies:
                try:
                    message = self.receive()
                except ConnectionLost:
                    if once:
                        raise
                    self.lost_calls += 1
                    self._connect()
                    continue
                if "method" not in message:
                    self._take_reply(message)
                elif listener and (early := listener(message)) is not None:
                    return early
        finally:
            self._core.abandon(request.id)
        if "error" in replies[0]:
            self._raise(replies[0]["error"])
        result: Json = replies[0]["result"]
        return result

    def _take_reply(self, reply: Json) -> None:
        # An error with no id is about a line that the hub could not read, or about the connection.
        if not self._core.match_reply(reply) and reply["id"] is None:
            self._raise(reply["error"])

    def _raise(self, error: Json) -> None:
        failure, as_sent = Failure.from_error(error, self.host), Failure.from_error(error)
        failure.was_shown = f"{as_sent.message}. {as_sent.hint}" in self._shown_warnings
        raise failure

    def _connect(self) -> None:
        redial = self._core.redial
        while self._socket is None:
            try:
                connection = open_connection(self.host, is_reconnect=redial.is_reconnect)
            except Failure as failure:
                if not redial.retry_after_refusal(failure, time.monotonic()):
                    raise
                self._wait_to_retry(failure)
                continue
            try:
                self.use_connection(connection)
            except ConnectionLost as lost:
                if not redial.retry_after_loss(time.monotonic()):
                    raise lost.cause from None
                self._wait_to_retry(lost.cause)

    def _wait_to_retry(self, failure: Failure) -> None:
        if note := self._core.redial.waiting_note(failure):
            console.note(note)
        time.sleep(min(self._core.redial.delay, self._time_left()))

    def _time_left(self) -> float:
        if self._deadline is None:
            return _LONGEST_POLL_SECS
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise Failure("wait.timeout", "timed out", "What it waited for goes on.")
        return min(left, _LONGEST_POLL_SECS)

    def _write_and_read(self) -> None:
        assert self._socket is not None
        if self._core.outgoing:
            try:  # noqa: SIM105 (contextlib is slow to import)
                self._socket.sendall(self._core.take_outgoing())
            except ConnectionError:
                pass  # The read finds what the hub wrote before it closed, or the end.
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
            cause = why_closed(self._socket)
            self.close()
            raise ConnectionLost(cause)
        self._unread.extend(self._core.split(data))
