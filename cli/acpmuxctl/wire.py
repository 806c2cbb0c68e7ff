"""Builds, encodes and splits JSON-RPC messages, one a line."""

import json
import os

TYPE_CHECKING = False  # Importing `typing` would add a quarter to every command's time.
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]
else:
    Json = dict


def new_key() -> str:
    """Returns a fresh promptId or idempotencyKey, which makes a request safe to repeat."""
    return os.urandom(12).hex()


def request(request_id: object, method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def encode(message: Json) -> bytes:
    line = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
    return line.encode(errors="replace") + b"\n"


def given(**fields: object) -> Json:
    """Returns the fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def meta(holder: Json) -> Json:
    """Returns `_meta.acpmux`, the fields that acpmux adds to one of ACP's objects."""
    return (holder.get("_meta") or {}).get("acpmux") or {}


def ensure_meta(params: Json) -> Json:
    """Returns `_meta.acpmux`, made if need be. A malformed one is left for the hub to refuse."""
    holder = params
    for name in ("_meta", "acpmux"):
        if holder.get(name) is None:
            holder[name] = {}
        if not isinstance(holder[name], dict):
            return {}
        holder = holder[name]
    return holder


class Lines:
    """Splits a stream into lines. A line over `limit` is truncated, but stays over the limit."""

    def __init__(self, limit: int | None = None) -> None:
        self._limit = limit
        self._begun = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines and self._begun:
            lines[0] = bytes(self._begun) + lines[0]
            self._begun = bytearray()
        if self._limit is None or len(self._begun) <= self._limit:
            self._begun += rest
        return lines


class HubLines(Lines):
    """Drops lines that are not JSON objects, which a remote login's start-up files may print."""

    def feed(self, data: bytes) -> list[bytes]:
        return [line for line in super().feed(data) if line.startswith(b"{")]
