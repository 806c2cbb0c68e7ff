"""`acpmuxctl mcp`: the MCP server that every chat's agent gets. The tools are in the hub."""

import time
from argparse import Namespace

from acpmuxctl.bridges.relay import Relay
from acpmuxctl.failure import Failure
from acpmuxctl.rpc.connection import initialize_params
from acpmuxctl.rpc.core import Request
from acpmuxctl.wire import Json, new_key, notification
from acpmuxd.common.wire import ASKED_AT

_FORWARDED = ("initialize", "tools/list", "tools/call")
_METHOD_NOT_FOUND = -32601


class McpBridge(Relay):
    def __init__(self) -> None:
        super().__init__()
        self._client_ids: dict[str, object] = {}
        """The ids of the client's open requests, by the key that is also their id at the hub."""

    def handshake(self) -> list[Request]:
        return [self.core.greeting(initialize_params())]

    def from_client(self, message: Json) -> None:
        method = message.get("method")
        if method == "notifications/cancelled":
            self._cancel(message["params"].get("requestId"))
        elif method is None or "id" not in message:
            return
        elif method == "ping":
            self.to_client({"jsonrpc": "2.0", "id": message["id"], "result": {}})
        elif method in _FORWARDED:
            self._forward(message)
        else:
            problem, hint = f"there is no method {method}", "This server offers only tools."
            failure = Failure("request.method_not_found", problem, hint, _METHOD_NOT_FOUND)
            self.to_client(failure.as_reply(message["id"]))

    def from_hub(self, message: Json) -> None:
        """Drops the message: MCP's client gets only the replies to its own requests."""

    def _forward(self, message: Json) -> None:
        key = new_key()
        self._client_ids[key] = message["id"]
        # The hub reads nothing of the client's own `_meta`.
        stamped = message["params"] | {"_meta": {ASKED_AT: time.time_ns() // 10**6}}
        params = {"method": message["method"], "params": stamped, "idempotencyKey": key}
        self.core.submit(Request(key, "_acpmux/mcp", params, self._on_reply))

    def _on_reply(self, reply: Json) -> None:
        self.to_client({**reply, "id": self._client_ids.pop(reply["id"])})

    def _cancel(self, client_id: object) -> None:
        for key in [key for key, each in self._client_ids.items() if each == client_id]:
            del self._client_ids[key]
            self.core.abandon(key)
            self.core.write(notification("$/cancel_request", {"requestId": key}))


def run(_: Namespace) -> None:
    McpBridge().run()
