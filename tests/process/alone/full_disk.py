import errno
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from acpmuxd.process.spools import AgentSpools
from acpmuxd.process.task_output import output_extent, read_output
from tests.process.rig import AWAIT_GATE, eventually

DISK = Path("/run/small-disk")
BALLAST = DISK / "ballast"
MIB = 1 << 20


@pytest.fixture(autouse=True)
def _empty_disk():
    BALLAST.unlink(missing_ok=True)
    shutil.rmtree(DISK / "jobs", ignore_errors=True)


def fill_disk():
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        BALLAST.write_bytes(bytes(9 * MIB))


async def test_the_exit_is_recorded_and_dropped_output_is_counted(rig):
    job = await rig.running(f"{AWAIT_GATE}; head -c 300000 /dev/zero; exit 3", under=DISK)
    fill_disk()
    rig.open_gate()
    assert await rig.outcome(job) == (3, None, None)
    assert read_output(job.folder, 0, MIB).skipped_bytes == 300000


async def test_a_task_leaves_room_for_the_hub_and_its_output_resumes_with_space(rig):
    BALLAST.write_bytes(bytes(2 * MIB))
    job = rig.start(f"head -c 20000000 /dev/zero; {AWAIT_GATE}; echo last", under=DISK)
    await rig.supervisor.wait_for_output(job.id, 20_000_000 - 1)
    assert shutil.disk_usage(DISK).free > MIB / 2
    BALLAST.unlink()
    rig.open_gate()
    assert await rig.outcome(job) == (0, None, None)
    assert output_extent(job.folder) == (20_000_005, 0)
    after_gap = read_output(job.folder, 10_000_000, MIB)
    assert (after_gap.data, after_gap.skipped_bytes) == (b"last\n", 10_000_000)


@pytest.mark.parametrize("blocks_left", [0, 1], ids=["for the spec", "for the lock"])
async def test_a_start_with_no_room_fails_and_never_runs(rig, blocks_left):
    fill_disk()
    os.truncate(BALLAST, BALLAST.stat().st_size - blocks_left * os.statvfs(DISK).f_bsize)
    job = rig.start("touch ran", under=DISK)
    assert await rig.outcome(job) == (127, None, "start_failed")
    BALLAST.unlink()
    await rig.open()
    rig.supervise(job)
    assert await rig.outcome(job) == (127, None, "start_failed")
    assert not (rig.home / "ran").exists()


async def test_an_agents_output_waits_for_space(rig):
    job = await rig.running(f"{AWAIT_GATE}; seq 1000", kind="agent", under=DISK)
    fill_disk()
    rig.open_gate()
    await eventually(lambda: not os.path.exists(f"/proc/{rig.pids[job]}"))
    with closing(AgentSpools(job.folder)) as spools:
        assert spools.read(0, MIB) == b""
        assert job not in rig.exits
        BALLAST.unlink()
        assert await rig.outcome(job) == (0, None, None)
        assert spools.read(0, MIB) == b"".join(b"%d\n" % n for n in range(1, 1001))
