"""When to read an agent's output: at once, unless it is a trickle of chunks.

A wake-up and a commit for each chunk of fifty streaming agents would leave no time for anything
else. So a trickle is not listened to but read on a tick, until a tick finds nothing new.
"""

import asyncio
from collections import Counter
from collections.abc import Callable

SHORTEST_TICK_SECS = 0.025
TICK_SECS_PER_AGENT = 0.002
READS_TO_TRICKLE = 4


class ReadThrottle:
    def __init__(self, read: Callable[[str], None], listen: Callable[[str, bool], None]) -> None:
        """`read` reads one agent, and `listen` turns its wakes on or off.

        `read` calls `was_read` if it found anything. The first read of each agent is followed by
        `listen`, which a starting hub waits for.
        """
        self._read = read
        self._listen = listen
        self._loop = asyncio.get_running_loop()
        self._trickles: Counter[str] = Counter()
        self._soon: set[str] = set()
        self._on_tick: set[str] = set()
        self._tick_secs = SHORTEST_TICK_SECS

    def wake(self, job_id: str) -> None:
        if not self._soon:
            self._loop.call_soon(self._read_woken)
        self._soon.add(job_id)

    def was_read(self, job_id: str, trickle: bool, more: bool) -> None:
        if not trickle:
            self.forget(job_id)
        elif self._trickles[job_id] < READS_TO_TRICKLE:
            self._trickles[job_id] += 1
        else:
            self._listen(job_id, False)
            if not self._on_tick:
                self._loop.call_later(self._tick_secs, self._tick)
            self._on_tick.add(job_id)
        if more:
            # Until it is read to its end there is no need to hear of each write.
            self._listen(job_id, False)
            self.wake(job_id)

    def forget(self, job_id: str) -> None:
        self._trickles.pop(job_id, None)

    def _read_woken(self) -> None:
        woken, self._soon = self._soon, set()
        self._read_each(woken)

    def _tick(self) -> None:
        due, self._on_tick = self._on_tick, set()
        self._tick_secs = max(SHORTEST_TICK_SECS, len(due) * TICK_SECS_PER_AGENT)
        self._read_each(due)

    def _read_each(self, job_ids: set[str]) -> None:
        for job_id in job_ids:
            self._read(job_id)
            if job_id not in self._on_tick and job_id not in self._soon:
                self._listen(job_id, True)
