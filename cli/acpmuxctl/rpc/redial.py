"""When to connect again and when to give up, for commands, bridges and the UI alike."""

import time

from acpmuxctl.failure import Failure
from acpmuxctl.rpc.connection import HubAway, Socket, open_connection

_SILENT_LINKS_ALLOWED = 10
_FAILURES_BEFORE_NOTE = 7


class Dialer:
    """Its owner reports how each try went, and waits `delay` seconds before the next."""

    def __init__(self, host: str | None, ssh_patience: float = float("inf")) -> None:
        """`ssh_patience`: for how many seconds a link that once worked is tried again."""
        self.met_hub = False
        self.failures = 0
        """In a row, since the hub last answered."""
        self._host = host
        self._ssh_patience = ssh_patience
        self._is_fresh = False
        self._silent_links = 0
        self._failing_since = 0.0

    def open(self) -> Socket:
        return open_connection(self._host, again=self.met_hub and not self._is_fresh)

    def start_afresh(self) -> None:
        """Like a new command, the next try may start a hub that was stopped."""
        self._is_fresh = True

    def answered(self) -> None:
        self.met_hub, self.failures = True, 0

    def retries_refusal(self, failure: Failure) -> bool:
        """`open` raised this. Whether waiting may mend it."""
        self._count_failure()
        return isinstance(failure, HubAway)

    def retries_loss(self) -> bool:
        """A connection ended. Whether another may do better."""
        self._count_failure()
        if self._host:
            return self.met_hub and time.monotonic() - self._failing_since <= self._ssh_patience
        self._silent_links += 1
        return self.met_hub or self._silent_links < _SILENT_LINKS_ALLOWED

    @property
    def delay(self) -> float:
        return min(0.01 * 2.0 ** min(self.failures, 10), 1.0) * (5 if self._host else 1)

    def note_on(self, failure: Failure) -> str | None:
        """A word for the person: once, and only when a restart would be over by now."""
        if self.failures != _FAILURES_BEFORE_NOTE:
            return None
        doing = (
            f"waiting for it. {failure.hint}" if isinstance(failure, HubAway) else "trying again."
        )
        return f"acpmuxctl: {failure.message}; {doing}"

    def _count_failure(self) -> None:
        if not self.failures:
            self._failing_since = time.monotonic()
        self.failures += 1
        self._is_fresh = False
