"""One client: its identity, and its requests, each in a task that fails alone."""

import asyncio
from functools import partial
from typing import Any

from acpmuxd.common.errors import Refusal
from acpmuxd.common.jsonl import decode
from acpmuxd.common.types import Json
from acpmuxd.core.access.authorization import Caller
from acpmuxd.hub.services import Services
from acpmuxd.server.calls import invoke
from acpmuxd.server.connection import Connection, frame, salvage_id, umask_of
from acpmuxd.server.handlers import (  # noqa: F401  Importing them fills the table of handlers.
    chats,
    hub,
    inbox,
    limits,
    listing,
    permissions,
    prompts,
    records,
    settings,
    tasks,
)
from acpmuxd.server.subscriptions import Subscriptions

MAX_OPEN_REQUESTS = 110_000
MAX_OPEN_BYTES = 320 * 2**20
"""Both are enough to wait on every message of a full queue."""

RequestId = int | str


class Client(Connection):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self.caller = Caller("unproven")
        self.subscriptions = Subscriptions(services, self, lambda: self.caller)
        self._services = services
        self.pid = 0
        self._requests: dict[asyncio.Task[None], int] = {}
        """Each unanswered request, with the size of its line."""
        self._open_bytes = 0
        self._lost = False
        self._by_id: dict[RequestId, asyncio.Task[None]] = {}
        self._sends_no_more = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if (pid := self.peer_pid()) is None:
            self.transport.abort()
        else:
            self.caller, self.pid = self._services.callers.by_process(pid), pid

    def umask(self) -> int:
        return umask_of(self.pid)

    def eof_received(self) -> bool:
        self.data_received(b"\n")
        self._sends_no_more = True
        return bool(self._requests) and self.peer_still_reads()

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = True
        # After the requests that came with the last bytes have had their turn to start.
        asyncio.get_running_loop().call_soon(self._cancel_all)

    def _cancel_all(self) -> None:
        for request in self._requests:
            request.cancel()
        self.subscriptions.close()

    def line_received(self, line: bytes) -> None:
        if self._lost:
            return
        try:
            message = decode(line)
        except Refusal as refusal:
            self.refuse(salvage_id(line), refusal)
            return
        request_id = message.get("id") if isinstance(message, dict) else None
        if type(request_id) not in (int, str, type(None)):
            self.refuse(None, _not_a_request("its id is neither a string nor an integer"))
        elif not isinstance(message, dict):
            self.refuse(None, _not_a_request("it is not an object"))
        elif isinstance(method := message.get("method"), str):
            params = message.get("params")
            self._begin(request_id, method, {} if params is None else params, len(line))
        elif "result" in message or "error" in message:
            self._response_received(request_id, message)
        else:
            self.refuse(request_id, _not_a_request("it has no method"))

    def cancel_request(self, request_id: RequestId) -> None:
        if request := self._by_id.get(request_id):
            request.cancel()

    def _response_received(self, request_id: Any, message: Json) -> None:
        if answer := permissions.as_respond_params(self._services, str(request_id), message):
            self._begin(None, "_acpmux/permission_respond", answer, 0)

    def _begin(self, request_id: RequestId | None, method: str, params: object, size: int) -> None:
        if len(self._requests) >= MAX_OPEN_REQUESTS or self._open_bytes + size > MAX_OPEN_BYTES:
            message = (
                f"a connection may have {MAX_OPEN_REQUESTS:,} requests open, "
                f"of {MAX_OPEN_BYTES >> 20} MiB in all"
            )
            self.refuse(
                request_id, Refusal("limit.too_many_requests", message, "Wait for answers.")
            )
            return
        self._open_bytes += size
        request = asyncio.create_task(self._serve(request_id, method, params))
        # Unlike a `finally`, this also runs for a task that is cancelled before its first step.
        request.add_done_callback(partial(self._end, request_id))
        self._requests[request] = size
        if request_id is not None:
            self._by_id[request_id] = request

    async def _serve(self, request_id: RequestId | None, method: str, params: object) -> None:
        try:
            if self.congested:
                await self.drained()
            result = await invoke(self._services, self, method, params)
            # Before the answer, after which the client may send its next request at once.
            self._release(asyncio.current_task())
            if request_id is not None:
                self.write(frame(id=request_id, result=result))
        except Exception as error:
            self._release(asyncio.current_task())
            self._refuse_request(request_id, self._services.host.explain(error, f"in {method}"))

    def _release(self, request: Any) -> None:
        self._open_bytes -= self._requests.pop(request, 0)

    def _end(self, request_id: RequestId | None, request: asyncio.Task[None]) -> None:
        if request.cancelled():
            refusal = Refusal("request.cancelled", "the wait was cancelled", "Ask again to wait.")
            self._refuse_request(request_id, refusal)
        self._release(request)
        if request_id is not None and self._by_id.get(request_id) is request:
            del self._by_id[request_id]
        if self._sends_no_more and not self._requests:
            self.transport.close()

    def _refuse_request(self, request_id: RequestId | None, refusal: Refusal) -> None:
        if request_id is not None:
            self.refuse(request_id, refusal)


def _not_a_request(why: str) -> Refusal:
    hint = 'Send {"jsonrpc": "2.0", "id": 1, "method": "...", "params": {}}, one a line.'
    return Refusal("request.invalid", f"not a JSON-RPC request: {why}", hint)
