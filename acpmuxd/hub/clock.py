"""What the rules are given, since they may not fetch it: the time, and fresh ids."""

import time
import uuid


def now() -> int:
    return time.time_ns() // 1_000_000


def new_id() -> str:
    return str(uuid.uuid4())
