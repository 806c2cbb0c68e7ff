"""A client's socket as lines of JSON-RPC, with bounded buffers both ways."""

import asyncio
import os
import select
import socket
import struct
from collections import deque
from typing import Any, cast

import orjson

from acpmuxd.common.errors import Refusal
from acpmuxd.common.jsonl import line_too_long
from acpmuxd.common.types import Json
from acpmuxd.common.wire import MAX_LINE_BYTES

CONGESTED_BYTES = 2**20
ABANDONED_BYTES = 4 * MAX_LINE_BYTES
LINES_PER_TURN = 512

OWNER_ONLY_UMASK = 0o077

_CREDENTIALS = struct.Struct("iII")
_CODES = {
    "request.parse_error": -32700,
    "request.invalid": -32600,
    "request.method_not_found": -32601,
    "request.invalid_params": -32602,
    "hub.internal_error": -32603,
    "request.cancelled": -32800,
    "agent.login_required": -32000,
    "session.not_found": -32002,
    "task.not_found": -32002,
    "prompt.not_found": -32002,
}
_REFUSED = -32010


def error_object(refusal: Refusal) -> Json:
    return {
        "code": _CODES.get(refusal.reason, _REFUSED),
        "message": _encodable(refusal.message),
        "data": {"reason": refusal.reason, "hint": _encodable(refusal.hint), **refusal.details},
    }


def _encodable(text: str) -> str:
    """Replaces the raw bytes of any path that is not UTF-8."""
    return text.encode(errors="replace").decode()


def frame(**members: Any) -> bytes:
    return orjson.dumps({"jsonrpc": "2.0", **members}, option=orjson.OPT_APPEND_NEWLINE)


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self.transport: asyncio.Transport
        self.congested = False
        self._drained = asyncio.Event()
        self._partial = bytearray()
        self._skipping = False
        self._lines: deque[bytes] = deque()
        self._reading = True

    def line_received(self, line: bytes) -> None:
        raise NotImplementedError

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(CONGESTED_BYTES)

    def data_received(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        for line in lines:
            if self._partial or self._skipping:
                self._buffer(line)
                line, self._skipping = bytes(self._partial), False
                self._partial.clear()
            if line and not line.isspace():
                self._lines.append(line)
        self._buffer(rest)
        self._handle_lines()

    def _handle_lines(self) -> None:
        """Handles a few of the received lines, so that a flood holds up only its sender."""
        for _ in range(min(len(self._lines), LINES_PER_TURN)):
            self.line_received(self._lines.popleft())
        if self._lines and not self.congested:
            asyncio.get_running_loop().call_soon(self._handle_lines)
        self._read_if_idle()

    def _read_if_idle(self) -> None:
        wanted = not (self._lines or self.congested)
        if wanted != self._reading and not self.transport.is_closing():
            self._reading = wanted
            self.transport.resume_reading() if wanted else self.transport.pause_reading()

    def _buffer(self, piece: bytes) -> None:
        if self._skipping:
            return
        self._partial += piece
        if len(self._partial) > MAX_LINE_BYTES:
            self.refuse(salvage_id(self._partial), line_too_long())
            self._partial.clear()
            self._skipping = True

    def peer_pid(self) -> int | None:
        """Returns the pid at the other end, or None if that process is another user's."""
        sock = self.transport.get_extra_info("socket")
        raw = sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        pid, uid, _ = _CREDENTIALS.unpack(raw)
        return int(pid) if uid == os.getuid() else None

    def peer_still_reads(self) -> bool:
        """True if, after end of file, the peer has shut only its writing half and wants answers."""
        poll = select.poll()
        poll.register(self.transport.get_extra_info("socket").fileno(), select.POLLHUP)
        return not poll.poll(0)

    def pause_writing(self) -> None:
        self.congested = True
        self._drained.clear()
        self._read_if_idle()

    def resume_writing(self) -> None:
        self.congested = False
        self._drained.set()
        self._handle_lines()

    async def drained(self) -> None:
        while self.congested:
            await self._drained.wait()

    def write(self, data: bytes) -> None:
        if self.transport.is_closing() or not data:
            return
        if self.congested and self.transport.get_write_buffer_size() > ABANDONED_BYTES:
            self.transport.abort()
        else:
            self.transport.write(data)

    def notify(self, method: str, params: object) -> None:
        self.write(frame(method=method, params=params))

    def refuse(self, request_id: object, refusal: Refusal) -> None:
        self.write(frame(id=request_id, error=error_object(refusal)))


def salvage_id(line: bytes | bytearray) -> int | str | None:
    """Finds the request id at the start of an unreadable line, so that its sender is answered."""
    head = bytes(line[:256]).partition(b'"params"')[0].rstrip(b", \t")
    try:
        request_id = orjson.loads(head + b"}").get("id")
    except orjson.JSONDecodeError:
        return None
    return request_id if type(request_id) in (int, str) else None


def umask_of(pid: int) -> int:
    """Returns a process's umask, or the strictest one if the process is gone or hidden."""
    try:
        with open(f"/proc/{pid}/status", "rb") as status:
            return int(status.read().partition(b"\nUmask:")[2][:5], 8)
    except (OSError, ValueError):
        return OWNER_ONLY_UMASK
