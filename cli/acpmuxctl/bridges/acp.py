"""`acpmuxctl acp`: the hub as an ACP agent on stdin and stdout, with its restarts hidden."""

from argparse import Namespace
from functools import partial

from acpmuxctl.bridges.client_requests import ClientRequest, ClientRequests
from acpmuxctl.bridges.relay import Relay
from acpmuxctl.bridges.subscriptions import Subscriptions
from acpmuxctl.caller_env import add_login_defaults
from acpmuxctl.failure import Failure, usage_error
from acpmuxctl.rpc.connection import initialize_params, inside_chat
from acpmuxctl.rpc.core import Request
from acpmuxctl.rpc.idempotency import add_key
from acpmuxctl.wire import Json, ensure_meta, given, meta

_HUB_REQUESTS_KEPT = 100
_REPLAYING_METHODS = ("session/load", "session/resume")


class AcpBridge(Relay):
    def __init__(self, host: str | None, origin: str | None, peer_name: str | None) -> None:
        super().__init__(host)
        self._narrow_params = origin and given(origin=origin, peerName=peer_name)
        """With `--origin`: the params with which each connection gives up the person's rights."""
        self._greeting_params = initialize_params()
        self._by_person = not inside_chat()
        self._is_local = host is None and origin is None
        self._subscriptions = Subscriptions()
        self._requests = ClientRequests(self.core, self._subscriptions)
        self._replayed_until: dict[str, int] = {}
        """While a replay is repeated: by chat, the last seq that the client already has."""
        self._hub_requests: dict[object, Json | None] = {}
        """By id, each with the client's reply once there is one."""

    def needs_hub(self) -> bool:
        return super().needs_hub() or bool(self._subscriptions)

    def handshake(self) -> list[Request]:
        core, requests = self.core, []
        if self._narrow_params:
            narrow = core.new_request("_acpmux/narrow", self._narrow_params, self._on_narrowed)
            requests.append(narrow)
        if not self._requests.with_method("initialize"):
            requests.append(core.greeting(self._greeting_params))
        for method, params in self._subscriptions.resuming_calls():
            on_reply = partial(self._on_resumed, method, params)
            requests.append(core.new_request(method, params, on_reply))
        return requests

    def _on_narrowed(self, reply: Json) -> None:
        if "error" in reply:
            failure = Failure.from_error(reply["error"])
            self.core.fail_all(failure)
            raise failure  # Going on would give the client all of the person's rights.

    def _on_resumed(self, method: str, params: Json, reply: Json) -> None:
        if "result" in reply:
            for missed in self._subscriptions.missed_notifications(method, reply["result"]):
                self._notify(missed)
        elif "sessionId" in params:
            self._subscriptions.forget(params["sessionId"])

    def from_client(self, message: Json) -> None:
        if "method" not in message:
            self._on_client_reply(message)
        elif message.get("id") is None:
            self._on_client_notification(message)
        else:
            self._on_client_request(message)

    def _on_client_request(self, message: Json) -> None:
        method, params = message["method"], message["params"]
        add_key(method, params)
        if method == "initialize":
            ensure_meta(params).update(meta(initialize_params()))
        elif method == "session/cancel":
            self._requests.aim_cancel(params)
        try:
            if self._is_local:
                add_login_defaults(method, params, by_person=self._by_person)
        except Failure as failure:
            self.to_client(failure.as_reply(message["id"]))
        else:
            on_reply = partial(self._on_hub_reply, method, params)
            self.core.submit(ClientRequest(message, on_reply, self._skip_seen_updates))

    def _on_client_notification(self, message: Json) -> None:
        cancelled, params = None, message["params"]
        if message["method"] == "session/cancel":
            cancelled = self._requests.aim_cancel(params)
        elif message["method"] == "$/cancel_request":
            cancelled = self._requests.with_id(params.get("requestId"))
        if cancelled:
            cancelled.cancels.append(message)
        # A cancel that belongs to a request is sent again with it, so it is not held by itself.
        self.core.write(message, hold=not cancelled)

    def _on_client_reply(self, message: Json) -> None:
        if message["id"] in self._hub_requests:
            self._hub_requests[message["id"]] = message
        self.core.write(message)

    def _skip_seen_updates(self, repeated: ClientRequest) -> None:
        """Keeps a repeated request from bringing updates that the client has already had."""
        if repeated.method in _REPLAYING_METHODS:
            self._replayed_until = self._subscriptions.last_updates()
        elif repeated.method == "session/prompt":
            chat, options = repeated.params.get("sessionId"), ensure_meta(repeated.params)
            if self._subscriptions.follows(chat):
                options.pop("afterSeq", None)  # Resuming the chat has replayed what was missed.
            else:
                given_seq, seen = options.get("afterSeq"), self._subscriptions.last_update(chat)
                options["afterSeq"] = max(seen, given_seq) if isinstance(given_seq, int) else seen

    def from_hub(self, message: Json) -> None:
        if "method" not in message:
            self.to_client(message)
        elif "id" in message:
            self._on_hub_request(message)
        elif self._is_new_to_client(message["method"], message["params"]):
            self._notify(message)

    def _notify(self, message: Json) -> None:
        self._subscriptions.saw_notification(message["method"], message["params"])
        self.to_client(message)

    def _is_new_to_client(self, method: str, params: Json) -> bool:
        if method == "_acpmux/prompt_accepted":
            return self._requests.note_acceptance(params)
        if method != "session/update":
            return True
        replayed = meta(params).get("seq", 1) <= self._replayed_until.get(params["sessionId"], 0)
        return not replayed and not self._requests.is_echo(params)

    def _on_hub_request(self, message: Json) -> None:
        """Asks the client once. A new hub asks again, and gets the reply if there is one yet."""
        if message["id"] not in self._hub_requests:
            self._hub_requests[message["id"]] = None
            if len(self._hub_requests) > _HUB_REQUESTS_KEPT:
                del self._hub_requests[next(iter(self._hub_requests))]
            self.to_client(message)
        elif reply := self._hub_requests[message["id"]]:
            self.core.write(reply, hold=True)

    def _on_hub_reply(self, method: str, params: Json, reply: Json) -> None:
        if method in _REPLAYING_METHODS:
            self._replayed_until = {}
        if "result" in reply:
            self._note_success(method, params, reply["result"])
        self.to_client(reply)

    def _note_success(self, method: str, params: Json, result: Json) -> None:
        """Notes what the next handshake must restore: subscriptions, and rights given up."""
        self._subscriptions.saw_reply(method, params, result)
        if method == "initialize" and meta(result)["caller"]["kind"] != "person":
            self._by_person = False
            self._greeting_params = params if meta(params) else self._greeting_params
        elif method == "_acpmux/narrow" and not self._narrow_params:
            self._narrow_params, self._is_local = params, False
        elif method == "_acpmux/shutdown" and self._is_local:
            _stop_units()


def _stop_units() -> None:
    """Stops the hub's units, so that `-H HOST daemon stop` does what `daemon stop` does there."""
    from acpmuxctl.host import hub_control

    if hub_control.units_serve_socket():
        hub_control.stop_units()


def run(args: Namespace) -> None:
    if args.peer_name and args.origin != "peer":
        raise usage_error("--peer-name names a peer", "Add --origin peer.")
    AcpBridge(args.host, args.origin, args.peer_name).run()
