"""The processes under a runner: which job they belong to, their usage, and killing orphans."""

import os
import signal
from collections.abc import Container
from contextlib import suppress

from acpmuxd.process.runner.process_tree import (
    PROCESS_GONE,
    ProcessStat,
    descendants,
    read_file,
    signal_groups,
)


def nearest_ancestor(pid: int, candidates: Container[int]) -> int | None:
    """Returns the nearest of `pid` and its ancestors that is among `candidates`.

    Raises OSError if `pid` cannot be read.
    """
    chain = [pid]
    while chain[-1] not in candidates:
        try:
            parent = ProcessStat(chain[-1]).parent
        except PROCESS_GONE:
            unreadable = chain.pop()
            if not chain:
                raise
            with suppress(*PROCESS_GONE):
                if ProcessStat(chain[-1]).parent == unreadable:
                    # Still there, so /proc hides it: it is another user's, and no runner.
                    return None
            # It ended meanwhile, and its child has been adopted: go on from that child.
            continue
        if parent == 0:
            return None
        chain.append(parent)
    return chain[-1]


def has_ended(pid: int, start_ticks: int) -> bool:
    try:
        return ProcessStat(pid).start_ticks != start_ticks
    except PROCESS_GONE:
        return True


def tree_usage(runner_pid: int) -> tuple[int, float]:
    """Returns the resident bytes and CPU seconds of a runner's descendants.

    The CPU time includes that of the children which they have reaped.
    """
    import psutil  # See server/preload.py.

    memory, cpu = 0, 0.0
    for pid in descendants(runner_pid):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            times = process.cpu_times()
            cpu += times.user + times.system + times.children_user + times.children_system
            memory += process.memory_info().rss
    return memory, cpu


def kill_orphans(command_pid: int, start_ticks: int, just_orphaned: bool) -> None:
    """Kills the session that a dead runner's command led, and everything under it."""
    stats = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(*PROCESS_GONE):
            stats[int(name)] = ProcessStat(int(name))
    leader = stats.get(command_pid)
    # In time the pid may be reused by another process, whose session then has the same number.
    is_ours = just_orphaned if leader is None else leader.start_ticks == start_ticks
    if is_ours:
        members = [pid for pid, stat in stats.items() if stat.session == command_pid]
        below = [pid for member in members for pid in descendants(member)]
        signal_groups(members + below, signal.SIGKILL)


def environment_of(pid: int) -> dict[str, str]:
    """Returns the variables that a process started with, or none if they cannot be read."""
    try:
        entries = os.fsdecode(read_file(f"/proc/{pid}/environ")).split("\0")
    except OSError:
        return {}
    return {name: value for name, _, value in (entry.partition("=") for entry in entries)}
