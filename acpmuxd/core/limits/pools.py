"""Task pools: whether a task may start, and which queued task is next.

A pool runs at most its limit of tasks, in the order of asking. A paused task keeps its place, but
holds up no other. A pool that the config does not name has no limit.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping

from acpmuxd.common.errors import Refusal
from acpmuxd.common.text import choice_hint
from acpmuxd.common.types import DEFAULT_POOL, TaskBrake
from acpmuxd.core.tasks import Task

PoolLimits = Mapping[str, int]
IsPaused = Callable[[Task], bool]


def check_name(pool: str, limits: PoolLimits, config_file: str) -> None:
    if pool not in (names := sorted({DEFAULT_POOL, *limits})):
        raise Refusal(
            "pool.unknown",
            f"there is no pool named {pool}",
            f"{choice_hint(pool, names)} To add one that runs 2 tasks at once, "
            f'put "{pool}" = 2 below a line [pools] at the end of {config_file}.',
        )


class Pools:
    """An index of the unfinished tasks by pool. No operation's cost grows with a line's length.

    A paused task is dropped from the index as it reaches the head of its line, so that it is passed
    over only once. When a pause ends, build a new index.
    """

    def __init__(self, running: Iterable[Task] = (), queued: Iterable[Task] = ()) -> None:
        """`queued` is in the order of asking."""
        self._running: defaultdict[str, set[str]] = defaultdict(set)
        # Unlike a dict, an OrderedDict finds its first key at once after many deletions.
        self._lines: defaultdict[str, OrderedDict[str, Task]] = defaultdict(OrderedDict)
        for task in running:
            self.add_running(task)
        for task in queued:
            self.add_queued(task)

    def add_queued(self, task: Task) -> None:
        self._lines[task.pool][task.id] = task

    def add_running(self, task: Task) -> None:
        self._lines[task.pool].pop(task.id, None)
        self._running[task.pool].add(task.id)

    def remove(self, task: Task) -> None:
        self._lines[task.pool].pop(task.id, None)
        self._running[task.pool].discard(task.id)

    def with_queued_tasks(self) -> list[str]:
        return [pool for pool, line in self._lines.items() if line]

    def blocked_by(self, new: Task, limits: PoolLimits, is_paused: IsPaused) -> TaskBrake | None:
        """Returns why a task that has just been asked for must be queued, or None."""
        if is_paused(new):
            return "paused"
        is_next = self._has_room(new.pool, limits) and not self.first_in_line(new.pool, is_paused)
        return None if is_next else "slot"

    def next_to_start(self, pool: str, limits: PoolLimits, is_paused: IsPaused) -> Task | None:
        return self.first_in_line(pool, is_paused) if self._has_room(pool, limits) else None

    def _has_room(self, pool: str, limits: PoolLimits) -> bool:
        return pool not in limits or len(self._running[pool]) < limits[pool]

    def first_in_line(self, pool: str, is_paused: IsPaused) -> Task | None:
        line = self._lines[pool]
        while (task := next(iter(line.values()), None)) and is_paused(task):
            del line[task.id]
        return task
