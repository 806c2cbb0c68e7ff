"""The hub as an ACP agent on stdin and stdout. Its client never notices a restart."""

from argparse import Namespace

from acpmuxctl.bridges.following import Following
from acpmuxctl.bridges.open_requests import OpenRequest, OpenRequests
from acpmuxctl.bridges.relay import Relay
from acpmuxctl.failure import OUTCOME_UNKNOWN, Failure, usage_error
from acpmuxctl.rpc.connection import initialize_params, inside_chat
from acpmuxctl.rpc.idempotency import add_surroundings, is_repeatable, options_of, stamp
from acpmuxctl.wire import Json, given, meta, new_key, request

_ANSWERS_KEPT = 100


class AcpBridge(Relay):
    def __init__(self, host: str | None, origin: str | None, peer_name: str | None) -> None:
        super().__init__(host)
        self._narrowing = origin and given(origin=origin, peerName=peer_name)
        self._greeting = initialize_params()
        self._by_person = not inside_chat()
        self._is_local = host is None and origin is None
        self._following = Following()
        self._open = OpenRequests(self._following)
        self._setup: dict[str, tuple[str, Json]] = {}
        """Our own calls on a new connection. The client's wait until all are answered."""
        self._unsent: list[Json] = []
        self._replayed_until: dict[str, int] = {}
        self._asked: dict[object, Json | None] = {}
        """The hub's requests, each with the client's answer once there is one."""

    def owes_answers(self) -> bool:
        return bool(self._open or self._unsent)

    def needs_hub(self) -> bool:
        return self.owes_answers() or bool(self._following)

    @property
    def _ready(self) -> bool:
        return self.connected and not self._setup

    def from_client(self, message: Json) -> None:
        if "method" not in message:
            self._on_client_answer(message)
        elif message.get("id") is None:
            self._on_client_notification(message)
        else:
            self._on_client_request(message)

    def _on_client_request(self, message: Json) -> None:
        opened = OpenRequest(message)
        stamp(opened.method, opened.params)
        try:
            if self._is_local:
                add_surroundings(opened.method, opened.params, by_person=self._by_person)
        except Failure as failure:
            self.refuse(message["id"], failure)
            return
        if opened.method == "session/cancel":
            self._open.aim_cancel(opened.params)
        self._open[message["id"]] = opened
        if self._ready:
            self._send(opened)

    def _on_client_notification(self, message: Json) -> None:
        target, params = None, message["params"]
        if message["method"] == "session/cancel":
            target = self._open.aim_cancel(params)
        elif message["method"] == "$/cancel_request":
            wanted = params.get("requestId")
            target = self._open.get(wanted) if isinstance(wanted, int | str) else None
        if target:
            target.cancels.append(message)
        if self._ready:
            self.to_hub(message)
        elif not target:
            self._unsent.append(message)

    def _on_client_answer(self, message: Json) -> None:
        if message["id"] in self._asked:
            self._asked[message["id"]] = message
        if self._ready:
            self.to_hub(message)

    def _send(self, opened: OpenRequest) -> None:
        if opened.sent and opened.method == "session/prompt":
            chat, options = opened.params.get("sessionId"), options_of(opened.params)
            if self._following.follows(chat):
                options.pop("afterSeq", None)  # Resuming the chat has replayed what was missed.
            else:
                given_seq = options.get("afterSeq")
                seen = self._following.last_update(chat)
                options["afterSeq"] = max(seen, given_seq) if isinstance(given_seq, int) else seen
        if opened.sent and opened.method in ("session/load", "session/resume"):
            self._replayed_until = self._following.last_updates()
        opened.sent = True
        for message in (opened.message, *opened.cancels):
            self.to_hub(message)

    def on_connected(self) -> None:
        calls = [("_acpmux/narrow", self._narrowing)] if self._narrowing else []
        if not any(opened.method == "initialize" for opened in self._open.values()):
            calls.append(("initialize", self._greeting))
        self._setup = {new_key(): call for call in calls + self._following.resuming_calls()}
        for key, (method, params) in self._setup.items():
            self.to_hub(request(key, method, params))
        self._repeat_once_ready()

    def _repeat_once_ready(self) -> None:
        if not self._ready:
            return
        for request_id, opened in list(self._open.items()):
            if opened.sent and not is_repeatable(opened.method, opened.params):
                del self._open[request_id]
                problem, hint = "the hub restarted before it answered", "See if it took effect."
                self.refuse(request_id, Failure(OUTCOME_UNKNOWN, problem, hint))
            else:
                self._send(opened)
        while self._unsent:
            self.to_hub(self._unsent.pop(0))

    def on_unreachable(self, failure: Failure) -> None:
        for request_id in self._open:
            self.refuse(request_id, failure)
        self._open.clear()
        self._unsent.clear()

    def from_hub(self, message: Json) -> None:
        if "method" not in message:
            self._on_hub_answer(message)
        elif "id" in message:
            self._on_hub_request(message)
        elif self._is_news(message["method"], message["params"]):
            self._notify(message)

    def _notify(self, message: Json) -> None:
        self._following.saw_notification(message["method"], message["params"])
        self.to_client(message)

    def _is_news(self, method: str, params: Json) -> bool:
        if method == "_acpmux/prompt_accepted":
            return self._open.note_acceptance(params)
        if method != "session/update":
            return True
        replayed = meta(params).get("seq", 1) <= self._replayed_until.get(params["sessionId"], 0)
        return not replayed and not self._open.is_echo(params)

    def _on_hub_request(self, message: Json) -> None:
        """The next hub asks again, whether the answer was lost or is still to come."""
        if message["id"] not in self._asked:
            self._asked[message["id"]] = None
            if len(self._asked) > _ANSWERS_KEPT:
                del self._asked[next(iter(self._asked))]
            self.to_client(message)
        elif answer := self._asked[message["id"]]:
            self.to_hub(answer)

    def _on_hub_answer(self, message: Json) -> None:
        if call := self._setup.pop(message["id"], None):
            self._on_setup_answer(*call, message)
            self._repeat_once_ready()
            return
        if opened := self._open.pop(message["id"], None):
            if opened.method in ("session/load", "session/resume"):
                self._replayed_until = {}
            if "result" in message:
                self._note_success(opened.method, opened.params, message["result"])
        self.to_client(message)

    def _note_success(self, method: str, params: Json, result: Json) -> None:
        """Rights that the client gave up must not come back with the next connection."""
        self._following.saw_answer(method, params, result)
        if method == "initialize" and meta(result)["caller"]["kind"] != "person":
            self._by_person = False
            self._greeting = params if meta(params) else self._greeting
        elif method == "_acpmux/narrow" and not self._narrowing:
            self._narrowing, self._is_local = params, False
        elif method == "_acpmux/shutdown" and self._is_local:
            _stop_units()

    def _on_setup_answer(self, method: str, params: Json, message: Json) -> None:
        if "result" in message:
            for missed in self._following.missed(method, message["result"]):
                self._notify(missed)
        elif method == "_acpmux/narrow":
            failure = Failure.from_error(message["error"])
            self.on_unreachable(failure)
            raise failure  # Going on would give the client all of the person's rights.
        elif "sessionId" in params:
            self._following.forget(params["sessionId"])


def _stop_units() -> None:
    """So that `-H HOST daemon stop` does what `daemon stop` does there."""
    from acpmuxctl.host import hub_control

    if hub_control.units_serve_socket():
        hub_control.stop_units()


def run(args: Namespace) -> None:
    if args.peer_name and args.origin != "peer":
        raise usage_error("--peer-name names a peer", "Add --origin peer.")
    AcpBridge(args.host, args.origin, args.peer_name).run()
