"""Standby runners: launched ahead of their job, so that its start need not wait for Python's.

A standby runner has no spec and no lock. It waits until the hub closes a FIFO, or dies, and then
does what any runner does: with a spec it runs the job, and with none it exits. So it cannot run an
uncommitted job, and there is nothing to store or recover.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from acpmuxd import journal
from acpmuxd.process.job_folder import open_standby_fifo
from acpmuxd.process.job_spec import Job, LaunchFailed

LAUNCH_TIMEOUT_SECS = 10
"""A launch retries for as long as the bus is down, which a standby runner is not worth."""


class StandbyRunner(NamedTuple):
    fifo: int
    launch: asyncio.Task[None]

    def release(self) -> asyncio.Task[None] | None:
        os.close(self.fifo)
        if self.launch.done():
            return self.launch
        self.launch.cancel()
        return None


class StandbyRunners:
    def __init__(self, start: Callable[[Job, int | None], Awaitable[None]]) -> None:
        self._start = start
        self._runners: dict[str, StandbyRunner] = {}

    def __len__(self) -> int:
        return len(self._runners)

    def keep_only(self, memory_limits: Mapping[Job, int | None]) -> None:
        """Gives each of these jobs a standby runner if it can, and releases all others."""
        for job_id in self._runners.keys() - {job.id for job in memory_limits}:
            self.release(job_id)
        for job, memory_max in memory_limits.items():
            if job.id not in self._runners and (fifo := open_standby_fifo(job.folder)) is not None:
                launch = asyncio.create_task(self._launch(job, memory_max))
                self._runners[job.id] = StandbyRunner(fifo, launch)

    def release(self, job_id: str) -> asyncio.Task[None] | None:
        """Ends the wait of a job's standby runner. Returns its launch, if that had succeeded."""
        runner = self._runners.pop(job_id, None)
        return runner.release() if runner else None

    async def _launch(self, job: Job, memory_max: int | None) -> None:
        try:
            async with asyncio.timeout(LAUNCH_TIMEOUT_SECS):
                await self._start(job, memory_max)
        except Exception as error:
            # The job's own launch reports a cause that lasts.
            self.release(job.id)
            if not isinstance(error, LaunchFailed | TimeoutError):
                journal.fault("while launching a standby runner", error)
