import os
import random
from contextlib import closing

import psutil
import pytest

from acpmuxd.process.runner.agent_streams import MAX_BACKLOG
from acpmuxd.process.spools import AgentSpools
from tests.process.rig import AWAIT_GATE, disk_use, eventually

MIB = 1 << 20


@pytest.fixture
async def start_agent(rig):
    opened = []

    def start(command):
        job = rig.start(command, kind="agent")
        opened.append(AgentSpools(job.folder))
        return job, opened[-1]

    yield start
    for spools in opened:
        spools.close()


async def heard(rig, spools, offset, size):
    await rig.until(lambda: spools.read(offset + size - 1, 1))
    return spools.read(offset, size)


async def test_input_written_before_the_start_or_repeated_arrives_once(rig, start_agent):
    job, spools = start_agent(["cat"])
    spools.write(0, b"one\ntw")
    assert await heard(rig, spools, 0, 6) == b"one\ntw"
    await rig.open()
    rig.supervise(job)
    with closing(AgentSpools(job.folder)) as later:
        later.write(0, b"one\n")
        later.write(4, b"two\n")
        later.write(8, b"three\n")
        assert await heard(rig, later, 0, 14) == b"one\ntwo\nthree\n"
        with pytest.raises(OSError, match="ends at byte 14"):
            later.write(15, b"past a gap")


async def test_large_traffic_is_intact_and_its_disk_space_returns(rig, start_agent):
    job, spools = start_agent(["cat"])
    chance, offset = random.Random(1), 0
    for _ in range(8):
        data = chance.randbytes(chance.randrange(3 * MIB, 5 * MIB))
        spools.write(offset, data)
        assert await heard(rig, spools, offset, len(data)) == data
        offset += len(data)
        spools.release(offset)
    assert disk_use(job) < MIB


async def test_an_agent_that_floods_waits_for_the_hub_and_loses_nothing(rig, start_agent):
    size = MAX_BACKLOG + 4 * MIB
    job, spools = start_agent(f"head -c {size} /dev/zero; echo last")
    await heard(rig, spools, MAX_BACKLOG - 1, 1)
    await rig.outcome(rig.start("sleep 0.1"))
    assert disk_use(job) < MAX_BACKLOG + MIB
    spools.release(MAX_BACKLOG)
    assert await rig.outcome(job) == (0, None, None)
    assert spools.read(size, 99) == b"last\n"


async def test_an_agent_has_ended_although_its_child_holds_stdout(rig, start_agent):
    job, spools = start_agent("setsid sleep 300 & echo $!; exit 4")
    assert await rig.outcome(job) == (4, None, None)
    assert not psutil.pid_exists(int(spools.read(0, 99)))


async def test_only_the_end_of_stderr_is_kept(rig, start_agent):
    job, spools = start_agent("exec >&2; head -c 9000000 /dev/zero; echo why")
    await rig.outcome(job)
    assert spools.stderr_tail() == bytes(4092) + b"why\n"
    assert disk_use(job) < MIB / 4


async def test_an_agent_that_never_reads_blocks_neither_its_output_nor_a_stop(rig, start_agent):
    job, spools = start_agent(f"{AWAIT_GATE}; echo alive; exec <&-; sleep 300")
    spools.write(0, bytes(4 * MIB))
    rig.open_gate()
    assert await heard(rig, spools, 0, 6) == b"alive\n"
    await eventually(lambda: os.stat(f"{job.folder}/stdin").st_blocks == 0)
    rig.supervisor.stop(job.id)
    assert await rig.outcome(job) == (None, 15, "stopped")
