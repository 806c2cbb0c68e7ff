"""Telling the repeat of a request from another request that uses the same key."""

import json
from hashlib import blake2b
from typing import NamedTuple

from acpmuxd.common.errors import Refusal


class RequestKey(NamedTuple):
    """An idempotency key, with a hash of the request that it came with."""

    key: str
    fingerprint: str

    def check_repeat(self, first_fingerprint: str | None) -> None:
        """Refuses a request that differs from the key's first. Database format 1 kept no hash."""
        if first_fingerprint not in (None, self.fingerprint):
            raise Refusal(
                "request.key_conflict",
                f"the idempotencyKey {self.key} is taken by another request",
                "Use a fresh key for each request, and the same one only to repeat it.",
            )


def request_key(key: str, *asked_for: object) -> RequestKey:
    """Hashes a request. Callers leave the environment out: a repeat may come from another login."""
    return RequestKey(key, blake2b(json.dumps(asked_for).encode(), digest_size=12).hexdigest())
