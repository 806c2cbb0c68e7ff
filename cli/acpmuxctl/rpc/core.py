"""The client's side of the hub's protocol, across lost connections. It does no I/O.

A driver owns the socket. The blocking client, the async client and the bridges each do this:

1. When a connection opens, call `connected` with the handshake: `greeting`, and any other requests
   that must be answered first. Open requests are then sent, or sent again if that is safe.
2. Write `outgoing` to the socket. Pass what is read to `split`, and each reply to `match_reply`.
3. When the connection ends, call `disconnected`, and ask `redial` whether and when to try again.

Every request ends in one call of its `on_reply`, with the hub's reply or with an error made here.
"""

from collections.abc import Callable

from acpmuxctl import wire
from acpmuxctl.failure import HUB_NOT_RUNNING, OUTCOME_UNKNOWN, Failure
from acpmuxctl.rpc.idempotency import is_repeatable
from acpmuxctl.wire import Json
from acpmuxd import __version__
from acpmuxd.common.wire import MAX_LINE_BYTES

_UNANSWERED_CONNECTIONS_ALLOWED = 10
_FAILURES_BEFORE_NOTE = 7


class Request:
    """One request, from its first sending until its reply."""

    def __init__(
        self,
        request_id: object,
        method: str,
        params: Json,
        on_reply: Callable[[Json], None],
        once: bool = False,
    ) -> None:
        """A request with `once` fails when its connection is lost, even if a repeat is safe."""
        self.id = request_id
        self.method = method
        self.params = params
        """Encoded anew for each sending, so a caller may update them, as with `afterSeq`."""
        self.on_reply = on_reply
        self.once = once
        self.times_sent = 0

    def messages(self) -> list[Json]:
        """Returns what to write for one sending."""
        return [wire.request(self.id, self.method, self.params)]


class RpcCore:
    """Matches replies to requests, and holds requests back until the handshake is answered."""

    def __init__(self, redial: "RedialPolicy") -> None:
        self.redial = redial
        self.outgoing = bytearray()
        """What the driver is to write. It deletes what it has written."""
        self.open_requests: dict[object, Request] = {}
        """By id, oldest first."""
        self.is_ready = False
        """True while there is a connection whose handshake is answered."""
        self.hub_info: Json = {}
        """What the hub said of itself and the caller, in its reply to the last greeting."""
        self._handshake: dict[object, Request] = {}
        self._held_messages: list[Json] = []
        self._lines = wire.HubLines()
        self._last_id = 0

    def new_request(
        self, method: str, params: Json, on_reply: Callable[[Json], None], *, once: bool = False
    ) -> Request:
        self._last_id += 1
        return Request(self._last_id, method, params, on_reply, once)

    def greeting(self, params: Json, on_error: Callable[[Json], None] | None = None) -> Request:
        """Returns the `initialize` of a handshake. If `on_error` raises, nothing more is sent."""

        def on_reply(reply: Json) -> None:
            if "result" in reply:
                self.hub_info = wire.meta(reply["result"])
                self.redial.hub_answered()
            elif on_error:
                on_error(reply["error"])

        return self.new_request("initialize", params, on_reply)

    def hub_warnings(self) -> list[str]:
        """Returns what the person should be told about the hub that answered the greeting."""
        hub = self.hub_info
        warnings = [hub["warning"]] if hub.get("warning") else []
        if _version_numbers(hub["version"]) < _version_numbers(__version__):
            warnings.append(
                f"the hub runs version {hub['version']}, older than this client's {__version__}. "
                "After `acpmuxctl daemon stop` the next command starts the installed version; "
                "agents and tasks run on."
            )
        return warnings

    def submit(self, request: Request) -> None:
        """Sends the request now, or after the next handshake."""
        self.open_requests[request.id] = request
        if self.is_ready:
            self._send(request)

    def abandon(self, request_id: object) -> None:
        """Forgets a request, so that it is not sent again and its reply matches nothing."""
        self.open_requests.pop(request_id, None)

    def write(self, message: Json, *, hold: bool = False) -> None:
        """Sends a message that gets no reply. Until `is_ready` it is dropped, or held if `hold`."""
        if self.is_ready:
            self.outgoing += wire.encode(message)
        elif hold:
            self._held_messages.append(message)

    @property
    def has_unfinished_work(self) -> bool:
        return bool(self.open_requests or self._held_messages)

    def connected(self, handshake: list[Request]) -> None:
        self._handshake = {request.id: request for request in handshake}
        for request in handshake:
            self._send(request)
        self._finish_handshake()

    def disconnected(self) -> None:
        self.is_ready, self._handshake, self._lines = False, {}, wire.HubLines()
        self.outgoing.clear()
        for request in [each for each in self.open_requests.values() if each.once]:
            self._fail(request, _outcome_unknown())

    def take_outgoing(self) -> bytearray:
        """Empties `outgoing`, for a driver that writes all of it at once."""
        taken, self.outgoing = self.outgoing, bytearray()
        return taken

    def split(self, data: bytes) -> list[bytes]:
        """Returns the whole messages that have arrived with this data, still encoded."""
        return self._lines.feed(data)

    def match_reply(self, reply: Json) -> bool:
        """Hands a reply to its request. Returns False if no request waits for it."""
        if request := self._handshake.pop(reply["id"], None):
            request.on_reply(reply)
            self._finish_handshake()
        elif request := self.open_requests.pop(reply["id"], None):
            request.on_reply(reply)
        return request is not None

    def fail_all(self, failure: Failure) -> None:
        """Ends every open request with this error, for a driver that gives up on the hub."""
        self._held_messages.clear()
        for request in list(self.open_requests.values()):
            self._fail(request, failure)

    def _finish_handshake(self) -> None:
        if self._handshake:
            return
        self.is_ready = True
        for request in list(self.open_requests.values()):
            if request.times_sent and not is_repeatable(request.method, request.params):
                self._fail(request, _outcome_unknown())
            else:
                self._send(request)
        while self._held_messages:
            self.write(self._held_messages.pop(0))

    def _send(self, request: Request) -> None:
        lines = [wire.encode(message) for message in request.messages()]
        if len(lines[0]) > MAX_LINE_BYTES:
            problem = f"the request is longer than {MAX_LINE_BYTES >> 20} MiB"
            hint = "Put the content in a file and send its path."
            self._fail(request, Failure("limit.line_too_long", problem, hint))
            return
        request.times_sent += 1
        for line in lines:
            self.outgoing += line

    def _fail(self, request: Request, failure: Failure) -> None:
        self.abandon(request.id)
        request.on_reply(failure.as_reply(request.id))


class RedialPolicy:
    """Decides whether to connect again, and after how long. `now` is a monotonic time."""

    def __init__(self, host: str | None, ssh_retry_secs: float = float("inf")) -> None:
        """`ssh_retry_secs` is for how long a host that has once answered is tried again."""
        self.has_met_hub = False
        self.failures = 0
        """In a row, since the hub last answered."""
        self._host = host
        self._ssh_retry_secs = ssh_retry_secs
        self._may_start_hub = False
        self._unanswered_connections = 0
        self._failing_since = 0.0

    @property
    def is_reconnect(self) -> bool:
        """True if the next connection replaces a lost one, and must leave a stopped hub stopped."""
        return self.has_met_hub and not self._may_start_hub

    @property
    def delay(self) -> float:
        """The seconds to wait before the next try."""
        return min(0.01 * 2.0 ** min(self.failures, 10), 1.0) * (5 if self._host else 1)

    def allow_hub_start(self) -> None:
        """Lets the next try start a hub that was stopped, as a new command would."""
        self._may_start_hub = True

    def hub_answered(self) -> None:
        self.has_met_hub, self.failures = True, 0

    def retry_after_refusal(self, failure: Failure, now: float) -> bool:
        """Counts a connection that could not be opened. Returns whether to try again."""
        self._count_failure(now)
        return failure.reason == HUB_NOT_RUNNING

    def retry_after_loss(self, now: float) -> bool:
        """Counts a connection that ended. Returns whether to try again."""
        self._count_failure(now)
        if self._host:
            return self.has_met_hub and now - self._failing_since <= self._ssh_retry_secs
        self._unanswered_connections += 1
        return self.has_met_hub or self._unanswered_connections < _UNANSWERED_CONNECTIONS_ALLOWED

    def waiting_note(self, failure: Failure) -> str | None:
        """Returns a line for the person: once, and only when a restart would be over by now."""
        if self.failures != _FAILURES_BEFORE_NOTE:
            return None
        if failure.reason == HUB_NOT_RUNNING:
            return f"acpmuxctl: {failure.message}; waiting for it. {failure.hint}"
        return f"acpmuxctl: {failure.message}; trying again."

    def _count_failure(self, now: float) -> None:
        if not self.failures:
            self._failing_since = now
        self.failures += 1
        self._may_start_hub = False


def _outcome_unknown() -> Failure:
    problem = "the connection to the hub was lost before it answered"
    return Failure(OUTCOME_UNKNOWN, problem, "See if it took effect before you try again.")


def _version_numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]
