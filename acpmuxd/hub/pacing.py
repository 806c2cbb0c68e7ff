"""When to read an agent's output: at once, unless it is a trickle of chunks.

A commit for each chunk of fifty streaming agents would leave no time for anything else, so those
are read together, on a tick that runs only while one of them has something new.
"""

import asyncio
from collections import Counter
from collections.abc import Callable

TICK_SECS = 0.04
READS_TO_TRICKLE = 4


class Pacer:
    def __init__(self, read: Callable[[str], None]) -> None:
        self._read = read
        self._loop = asyncio.get_running_loop()
        self._trickles: Counter[str] = Counter()
        self._soon: set[str] = set()
        self._on_tick: set[str] = set()

    def wake(self, job_id: str) -> None:
        if self._trickles[job_id] < READS_TO_TRICKLE:
            if not self._soon:
                self._loop.call_soon(self._read_all, self._soon)
            self._soon.add(job_id)
        else:
            if not self._on_tick:
                self._loop.call_later(TICK_SECS, self._read_all, self._on_tick)
            self._on_tick.add(job_id)

    def was_read(self, job_id: str, trickle: bool, more: bool) -> None:
        if trickle:
            self._trickles[job_id] += 1
        else:
            self.forget(job_id)
        if more:
            self.wake(job_id)

    def forget(self, job_id: str) -> None:
        self._trickles.pop(job_id, None)

    def _read_all(self, waiting: set[str]) -> None:
        job_ids = list(waiting)
        waiting.clear()
        for job_id in job_ids:
            self._read(job_id)
