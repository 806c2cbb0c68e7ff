"""Tells a shutdown of the host, or of the user's manager, from the stop of one job.

Nothing orders the hub against its jobs at shutdown, so it may see them end before its own SIGTERM.
Such an end is left for the next hub, which can tell a reboot from a logout.
"""

import asyncio
import os
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Callable

from acpmuxd.common.paths import runtime_dir

GRACE_SECS = 0.2
"""The wait before systemd is asked about a shutdown.

An init other than systemd cannot be asked, but its signal for the hub comes within this.
"""
ANSWER_SECS = 5


class ShutdownCheck:
    """Delays actions until systemd has said that no shutdown is under way."""

    def __init__(self, suspected: Callable[[bool], None]) -> None:
        """`suspected` gets True when a check begins, and False once a shutdown is ruled out."""
        self._on_suspected = suspected
        self._waiting: list[Callable[[], None]] = []
        self._check: asyncio.Task[None] | None = None

    def unless_shutting_down(self, action: Callable[[], None]) -> None:
        """Runs `action` once a shutdown is ruled out. A real shutdown ends the hub first."""
        self._waiting.append(action)
        if self._check is None:
            self._check = asyncio.create_task(self._check_until_clear())
            self._on_suspected(True)

    def close(self) -> None:
        if self._check is not None:
            self._check.cancel()

    async def _check_until_clear(self) -> None:
        try:
            while self._waiting:
                await asyncio.sleep(GRACE_SECS)
                # The answer says nothing about a job that ends after the question.
                covered = len(self._waiting)
                if not any(await asyncio.gather(_is_stopping("--user"), _is_stopping("--system"))):
                    for _ in range(covered):
                        asyncio.get_running_loop().call_soon(self._waiting.pop(0))
        finally:
            self._check = None
        asyncio.get_running_loop().call_soon(lambda: self._on_suspected(self._check is not None))


async def _is_stopping(manager: str) -> bool:
    """True if systemctl says that the manager is stopping.

    systemctl needs no user bus, which stops along with the jobs.
    """
    try:
        systemctl = await asyncio.create_subprocess_exec(
            *("systemctl", manager, "is-system-running"),
            env={"PATH": os.environ.get("PATH", os.defpath), "XDG_RUNTIME_DIR": runtime_dir()},
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=DEVNULL,
        )
    except OSError:
        return False
    try:
        async with asyncio.timeout(ANSWER_SECS):
            return (await systemctl.communicate())[0].strip() == b"stopping"
    except TimeoutError:
        return False
    finally:
        if systemctl.returncode is None:
            systemctl.kill()
