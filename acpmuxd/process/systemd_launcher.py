"""Starts each runner as a transient unit of the user's systemd manager."""

import asyncio
import os
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress

from acpmuxd.common.errors import Refusal
from acpmuxd.process.job_spec import Job, LaunchFailed, runner_argv
from acpmuxd.process.user_manager import Property, Rejected, Unreachable, UserManager, bus_path

_UNIT = re.compile(r"acpmux-(?:task|agent)-(.+)\.service")
_CONNECT_TIMEOUT_SECS = 5.0
_RETRY_DELAYS = (0.02, 0.1, 0.25, 0.5, 1.0, 2.0)
_STOP_TIMEOUT_USEC = 15_000_000
"""How long systemd waits for a stopped runner before it kills the unit.

Longer than the runner takes to kill the command, or the runner would die without a record.
"""
_INFINITY = 2**64 - 1
_SHUTTING_DOWN = ("TransactionIsDestructive", "ShuttingDown")

_NEEDS_BUS = (
    "Start the user's bus with `systemctl --user start dbus.socket` (Debian: dbus-user-session); "
    "`acpmuxctl doctor` checks the rest."
)
_NEEDS_GI = (
    "Install PyGObject (Debian: python3-gi) for the hub's Python; "
    "a venv needs --system-site-packages to see it."
)


def unit_properties(job: Job, memory_max: int | None) -> list[Property]:
    argv = runner_argv(job)
    # A final backslash would join two lines of the unit file that systemd writes.
    description = "".join(c if c.isprintable() else " " for c in job.description[:200])
    properties: list[Property] = [
        ("Description", "s", description.rstrip("\\ ") or f"acpmux {job.kind}"),
        ("Slice", "s", f"acpmux-{job.kind}s.slice"),
        # Only a oneshot's start job lasts until it exits, and so ends in JobRemoved.
        ("Type", "s", "oneshot"),
        # ExecStartEx could turn expansion off, but systemd 252 loses it at a daemon-reload.
        ("ExecStart", "a(sasb)", [(argv[0], [word.replace("$", "$$") for word in argv], False)]),
        ("TimeoutStartUSec", "t", _INFINITY),
        ("TimeoutStopUSec", "t", _STOP_TIMEOUT_USEC),
        # SIGTERM goes to the runner alone, which passes it on and so knows why the command died.
        ("KillMode", "s", "mixed"),
        ("OOMPolicy", "s", "continue"),
        ("CollectMode", "s", "inactive-or-failed"),
        ("StandardOutput", "s", "null"),
        ("StandardError", "s", "journal"),
    ]
    if memory_max is not None:
        properties += [("MemoryMax", "t", memory_max), ("MemorySwapMax", "t", 0)]
    return properties


class SystemdLauncher:
    def __init__(
        self, why: str, runner_gone: Callable[[str], None], reconnected: Callable[[], None]
    ) -> None:
        self._why = why
        self._runner_gone = runner_gone
        self._reconnected = reconnected
        self._manager: UserManager | None = None
        self._cgroup = ""
        self._connecting = asyncio.Lock()
        self._background_tasks: set[asyncio.Task[None]] = set()
        self._remedy = _NEEDS_BUS
        self.problem: str | None = "the hub has not connected to it yet"
        """Why the manager cannot be used just now."""

    @property
    def name(self) -> str:
        return "unavailable" if self.problem else "systemd"

    @property
    def why(self) -> str:
        if self.problem:
            return f"The systemd user manager is needed but cannot be used: {self.problem}."
        return self._why

    async def connect(self) -> UserManager | None:
        """Returns the manager, connecting if need be. With None, `problem` says why not."""
        async with self._connecting:
            if self.problem:
                self.problem = await self._subscribe()
                if not self.problem:
                    self._reconnected()
        return None if self.problem else self._manager

    async def check(self, memory_max: int | None) -> None:
        if not await self.connect():
            raise Refusal("launcher.unavailable", self.why, self._remedy)
        if memory_max is not None and "memory" not in self._controllers():
            raise Refusal(
                "launcher.limit_unenforceable",
                "The systemd user manager has no memory controller, so it would ignore the limit.",
                "Leave the limit out, or use cgroup v2 and give user@.service `Delegate=memory`.",
            )

    def unit_name(self, job: Job) -> str:
        return f"acpmux-{job.kind}-{job.id}.service"

    async def start(self, job: Job, memory_max: int | None) -> None:
        """Starts the job's unit, retrying through an outage of the manager.

        Asking twice is harmless, since only one runner gets the lock.
        """
        delays = iter(_RETRY_DELAYS)
        while True:
            try:
                if manager := await self.connect():
                    await manager.start_unit(self.unit_name(job), unit_properties(job, memory_max))
                    return
            except Unreachable as error:
                self.problem = str(error)
            except Rejected as error:
                if error.name == "UnitExists":
                    return
                if error.name not in _SHUTTING_DOWN:
                    raise LaunchFailed(f"systemd refused the unit: {error}") from error
            await asyncio.sleep(next(delays, _RETRY_DELAYS[-1]))

    def stop(self, job: Job) -> None:
        """Stops the unit too, so that systemd kills a runner that fails to act on its signal."""
        self._in_background(self._stop_unit(self.unit_name(job)))

    def close(self) -> None:
        for task in self._background_tasks:
            task.cancel()
        if self._manager is not None:
            self._manager.close()

    async def _subscribe(self) -> str | None:
        """Subscribes to the manager's signals. Returns the problem, or None on success."""
        self._remedy = _NEEDS_BUS
        if not os.path.exists(bus_path()):
            return f"there is no user bus at {bus_path()}"
        try:
            self._manager = self._manager or UserManager(self._job_removed, self._on_presence)
            async with asyncio.timeout(_CONNECT_TIMEOUT_SECS):
                self._cgroup = await self._manager.subscribe()
        except ImportError as error:
            self._remedy = _NEEDS_GI
            return f"pydbus and PyGObject cannot be imported ({error})"
        except TimeoutError:
            return "it does not answer on the user bus"
        except (Unreachable, Rejected) as error:
            return f"it cannot be reached on the user bus ({error})"
        return None

    def _controllers(self) -> list[str]:
        try:
            with open(f"/sys/fs/cgroup{self._cgroup}/cgroup.controllers") as file:
                return file.read().split()
        except FileNotFoundError:
            return []

    def _job_removed(self, unit: str) -> None:
        if match := _UNIT.fullmatch(unit):
            self._runner_gone(match[1])

    def _on_presence(self, is_on_bus: bool) -> None:
        if not is_on_bus:
            self.problem = "it has left the user bus"
        self._in_background(self._reconnect())

    async def _reconnect(self) -> None:
        """Tries a few times to reconnect, then leaves the hub idle. The next start tries again."""
        for delay in _RETRY_DELAYS:
            await asyncio.sleep(delay)
            if await self.connect():
                return

    async def _stop_unit(self, unit: str) -> None:
        with suppress(Unreachable, Rejected):
            if manager := await self.connect():
                await manager.stop_unit(unit)

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._background_tasks.add(task)
        task.add_done_callback(self._background_tasks.discard)
