"""What stays behind, and what stirs, when there is nothing to do."""

import asyncio
import re
from pathlib import Path

import psutil
import pytest

from tests.process.rig import eventually, runner_pid, systemctl


async def test_500_failing_tasks_leave_no_unit_process_or_descriptor(rig):
    me = psutil.Process()
    await rig.outcome(rig.start("true"))
    descriptors = me.num_fds()
    jobs = [rig.start(["sh", "-c", f"exit {n % 255 + 1}"]) for n in range(500)]
    for n, job in enumerate(jobs):
        assert await rig.outcome(job) == (n % 255 + 1, None, None)
    await eventually(lambda: not systemctl("list-units", "-aq", "acpmux-task-*"))
    await eventually(lambda: not me.children() and me.num_fds() <= descriptors)


@pytest.mark.parametrize(
    ("kind", "line"), [("agent", "cat"), ("task", "while echo; do sleep 0.01; done")]
)
async def test_an_idle_supervisor_never_wakes(rig, kind, line):
    job = rig.define(line, kind=kind)
    hub = await rig.hub_process(job)
    await hub.stdout.readline()
    idle = [hub.pid, runner_pid(job)] if kind == "agent" else [hub.pid]

    def context_switches():
        threads = [path for pid in idle for path in Path(f"/proc/{pid}/task").glob("*/status")]
        return [re.findall(r"ctxt_switches:\s(\d+)", path.read_text()) for path in threads]

    try:
        # The first window may hold the end of the start.
        for _ in range(4):
            before = context_switches()
            await asyncio.sleep(0.6)
            if context_switches() == before:
                return
        pytest.fail("it keeps waking")
    finally:
        hub.kill()
        await hub.wait()
