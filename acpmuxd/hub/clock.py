"""The time, fresh ids and time-outs. The rules in `core` are given these, and fetch none."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from acpmuxd.common.errors import Refusal


def now() -> int:
    """Returns Unix time in milliseconds."""
    return time.time_ns() // 1_000_000


def new_id() -> str:
    return str(uuid.uuid4())


@asynccontextmanager
async def wait_timeout(timeout_ms: int | None, what: str) -> AsyncIterator[None]:
    """Ends a client's wait for `what` with `wait.timeout`."""
    try:
        async with asyncio.timeout(None if timeout_ms is None else timeout_ms / 1000):
            yield
    except TimeoutError:
        raise Refusal(
            "wait.timeout", f"timed out waiting for {what}", "Wait again, or for longer."
        ) from None
