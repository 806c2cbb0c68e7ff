"""How a process ended."""

from dataclasses import dataclass
from typing import Literal

from acpmuxd.common.text import one_line, printable, terminal_text

ExitReason = Literal[
    "signal", "timeout", "oom", "stopped", "start_failed", "runner_died", "reboot", "logout"
]

LOGOUT = "the user's systemd manager stopped, as it does at the last logout without linger"


@dataclass(slots=True, frozen=True)
class Exit:
    code: int | None
    signal: int | None
    reason: ExitReason | None
    """None for a command that exited by itself."""
    ended_at: int
    detail: str = ""
    """Why, with `start_failed` or `runner_died`; by whom, with a stop that was not the hub's."""
    leftovers: int = 0
    """How many processes the command left running, which were then killed."""

    @property
    def by_shutdown(self) -> bool:
        """True if the process ended with its host or the user's manager, by no fault of its own."""
        return self.reason in ("reboot", "logout")


def describe_agent_exit(exit: Exit, stderr: bytes) -> str:
    """Returns the words that follow "the agent", such as "exited with code 3"."""
    how = {
        None: f"exited with code {exit.code}",
        "signal": f"was killed by signal {exit.signal}",
        "oom": "ran out of memory",
        "start_failed": f"could not be run: {printable(exit.detail)}",
        "runner_died": "was lost when its runner was killed",
        "reboot": "was lost when the host rebooted",
        "logout": f"was lost when {LOGOUT}",
    }.get(exit.reason, f"was stopped {exit.detail}".strip())
    stderr_tail = one_line(terminal_text(stderr).rstrip()[-400:], 400)
    return f"{how}: {stderr_tail}" if stderr_tail and exit.reason is None else how
