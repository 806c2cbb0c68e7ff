"""Validates a bridge client's lines, since the hub could not say which request a bad one was."""

import json

from acpmuxctl.failure import Failure
from acpmuxctl.wire import Json
from acpmuxd.common.wire import MAX_DEPTH, MAX_LINE_BYTES, is_nested_deeper

_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
# The hub's limits, less room for what a bridge adds.
_MAX_DEPTH = MAX_DEPTH - 2
_MAX_BYTES = MAX_LINE_BYTES - 2**20


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _is_message(value: object) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(value.get("id"), int | str | None)
        and isinstance(value.get("params", {}), dict | None)
        and (isinstance(value["method"], str) if "method" in value else "id" in value)
    )


def parse_message(line: bytes) -> Json:
    if len(line) > _MAX_BYTES:
        message = f"a line is longer than {_MAX_BYTES >> 20} MiB"
        hint = "Put the content in a file and send its path."
        raise Failure("limit.line_too_long", message, hint, _INVALID_REQUEST)
    try:
        value: Json = json.loads(line.decode(), parse_constant=_reject_constant)
        too_deep = is_nested_deeper(value, _MAX_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        hint = "Send one JSON object a line, in UTF-8."
        raise Failure(
            "request.parse_error", f"not valid JSON: {error}", hint, _PARSE_ERROR
        ) from None
    if too_deep:
        message = f"JSON is nested more than {_MAX_DEPTH} deep"
        hint = "Flatten the value, or send it as text."
        raise Failure("limit.nested_too_deep", message, hint, _INVALID_REQUEST)
    if not _is_message(value):
        hint = "Send an object with a `method` string and a `params` object; no batches."
        raise Failure("request.invalid", "not a JSON-RPC message", hint, _INVALID_REQUEST)
    if "method" in value:
        value["params"] = value.get("params") or {}
    return value
