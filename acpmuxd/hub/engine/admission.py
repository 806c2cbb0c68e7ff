"""The causes for which the whole hub starts no turn and no agent."""

from collections.abc import Callable

from acpmuxd.core.step_loop import BlockedBy


class Admission:
    """The hub-wide input to `step_loop.admit`. A hub is blocked until its recovery has ended."""

    def __init__(self) -> None:
        self.blocked_by: set[BlockedBy] = {"recovery"}
        self._listeners: list[Callable[[], None]] = []

    def subscribe(self, on_unblocked: Callable[[], None]) -> None:
        self._listeners.append(on_unblocked)

    def set_blocked(self, cause: BlockedBy, is_blocked: bool) -> None:
        """Adds or removes one cause, and tells the listeners if none is left."""
        if is_blocked:
            self.blocked_by.add(cause)
        else:
            self.blocked_by.discard(cause)
        if not self.blocked_by:
            for listener in self._listeners:
                listener()
