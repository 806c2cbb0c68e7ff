"""How a process ended."""

from dataclasses import dataclass
from typing import Literal

ExitReason = Literal["signal", "timeout", "oom", "stopped", "start_failed", "runner_died", "reboot"]


@dataclass(slots=True, frozen=True)
class Exit:
    code: int | None
    signal: int | None
    reason: ExitReason | None
    """None for a command that exited by itself."""
    ended_at: int
    detail: str = ""
    """With `start_failed`: why."""
