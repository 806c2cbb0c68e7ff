import os
import sys

import pytest

from tests.process.rig import gone


async def test_a_process_belongs_to_its_job_however_it_detaches(rig):
    other = await rig.running("sleep 300")
    job = await rig.running("(setsid env -i /bin/sleep 300 & echo $!)")
    daemon = int(await rig.first_line(job))
    await gone(rig.pids[job])
    assert rig.supervisor.owner_of(daemon) == job.id
    assert rig.supervisor.owner_of(rig.pids[other]) == other.id
    assert rig.supervisor.owner_of(os.getpid()) is None


async def test_a_new_supervisor_knows_an_owner_before_its_first_look(rig):
    job = await rig.running("sleep 300")
    pid = rig.pids[job]
    await rig.open()
    rig.supervise(job)
    assert rig.supervisor.owner_of(pid) == job.id


async def test_a_process_that_is_gone_or_out_of_sight_is_not_taken_for_the_person(rig):
    job = await rig.running("sleep 300")
    rig.supervisor.stop(job.id)
    await rig.outcome(job)
    # The kernel gives pid 0 for a peer in another PID namespace.
    for pid in (rig.pids[job], 0):
        with pytest.raises(ProcessLookupError):
            rig.supervisor.owner_of(pid)


async def test_usage_counts_descendants(rig):
    hog = "import time; held = b'x' * 40_000_000; print(flush=True); time.sleep(300)"
    job = await rig.running(["sh", "-c", '"$0" -c "$1" & wait', sys.executable, hog])
    await rig.first_line(job)
    usage = rig.supervisor.usage([job.id, "unknown"])
    assert list(usage) == [job.id]
    assert 40e6 < usage[job.id][0] < 80e6
