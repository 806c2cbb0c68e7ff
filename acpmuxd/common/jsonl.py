"""Decodes one line of JSON from a client or an agent, with limits on its size and depth."""

import json
import math
import re
from typing import Any

import orjson

from acpmuxd.common.errors import Refusal
from acpmuxd.common.wire import MAX_DEPTH, MAX_LINE_BYTES, is_nested_deeper

MAX_VALUES = 1_000_000
"""The most JSON values in one line.

A line of 32 MiB could hold ten million, which take a gigabyte and seconds to build.
"""

_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_SURROGATE = re.compile("[\ud800-\udfff]")


def line_too_long() -> Refusal:
    return Refusal(
        "limit.line_too_long",
        f"a line is longer than {MAX_LINE_BYTES >> 20} MiB",
        "Put the content in a file and send its path.",
    )


def _too_deep() -> Refusal:
    return Refusal(
        "limit.nested_too_deep",
        f"JSON is nested more than {MAX_DEPTH} deep",
        "Flatten the value, or send it as text.",
    )


def _has_too_many_values(line: bytes) -> bool:
    def at_least(text: bytes) -> int:
        return text.count(b",") + text.count(b"[") + text.count(b"{")

    if at_least(line) <= MAX_VALUES:
        return False
    outside_strings, strings = re.subn(_STRING, b"", line, count=2 * MAX_VALUES)
    return strings == 2 * MAX_VALUES or at_least(outside_strings) > MAX_VALUES


def decode(line: bytes) -> Any:
    """Returns the line's value. Raises a Refusal if it is not JSON or is over a limit."""
    if len(line) > MAX_VALUES and _has_too_many_values(line):
        raise Refusal(
            "limit.line_too_long",
            f"a line holds more than {MAX_VALUES:,} JSON values",
            "Put the content in a file and send its path.",
        )
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise _too_deep() from None
        raise Refusal(
            "request.parse_error",
            f"not valid JSON: {error}",
            "Send one JSON object a line, in UTF-8, with no lone surrogates.",
        ) from None
    may_be_deep = len(line) > 2 * MAX_DEPTH and line.count(b"[") + line.count(b"{") > MAX_DEPTH
    if may_be_deep and is_nested_deeper(value, MAX_DEPTH):
        raise _too_deep()
    return value


def _number(text: str) -> float | str:
    return text if math.isinf(number := float(text)) else number


def decode_leniently(line: bytes) -> Any:
    """Like `decode`, with broken characters replaced, and `NaN` or an infinity made text.

    Agents written in JavaScript cut strings between the halves of a surrogate pair. Refusing such
    a line could drop the one that ends a turn.
    """
    try:
        return decode(line)
    except Refusal as refusal:
        if refusal.reason != "request.parse_error":
            raise
        try:
            value = json.loads(
                line.decode(errors="replace"), parse_constant=str, parse_float=_number
            )
            text = json.dumps(value, ensure_ascii=False)
        except (ValueError, RecursionError):
            raise refusal from None
        return decode(_SURROGATE.sub("\ufffd", text).encode())
