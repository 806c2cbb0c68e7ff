"""The MCP server that every chat's agent gets. The tools themselves live in the hub."""

from argparse import Namespace

from acpmuxctl.bridges.relay import Relay
from acpmuxctl.failure import Failure
from acpmuxctl.rpc.connection import initialize_params
from acpmuxctl.wire import Json, new_key, notification, request

_FORWARDED = ("initialize", "tools/list", "tools/call")
_METHOD_NOT_FOUND = -32601


class McpBridge(Relay):
    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[str, Json] = {}
        """The client's open requests, by the key that is also their id at the hub."""

    def owes_answers(self) -> bool:
        return bool(self._calls)

    def from_client(self, message: Json) -> None:
        method = message.get("method")
        if method == "notifications/cancelled":
            self._cancel(message["params"].get("requestId"))
        elif method is None or "id" not in message:
            return
        elif method == "ping":
            self.to_client({"jsonrpc": "2.0", "id": message["id"], "result": {}})
        elif method in _FORWARDED:
            key = new_key()
            self._calls[key] = message
            self._forward(key)
        else:
            problem, hint = f"there is no method {method}", "This server offers only tools."
            failure = Failure("request.method_not_found", problem, hint, _METHOD_NOT_FOUND)
            self.refuse(message["id"], failure)

    def from_hub(self, message: Json) -> None:
        if "method" not in message and (call := self._calls.pop(message["id"], None)):
            self.to_client({**message, "id": call["id"]})

    def on_connected(self) -> None:
        self.to_hub(request("greeting", "initialize", initialize_params()))
        for key in self._calls:
            self._forward(key)

    def on_unreachable(self, failure: Failure) -> None:
        for call in self._calls.values():
            self.refuse(call["id"], failure)
        self._calls.clear()

    def _forward(self, key: str) -> None:
        call = self._calls[key]
        params = {"method": call["method"], "params": call["params"], "idempotencyKey": key}
        self.to_hub(request(key, "_acpmux/mcp", params))

    def _cancel(self, request_id: object) -> None:
        for key in [key for key, call in self._calls.items() if call["id"] == request_id]:
            del self._calls[key]
            self.to_hub(notification("$/cancel_request", {"requestId": key}))


def run(_: Namespace) -> None:
    McpBridge().run()
