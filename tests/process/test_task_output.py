import asyncio

from acpmuxd.process.task_output import OutputSlice, output_extent, read_output
from tests.process.rig import AWAIT_GATE, disk_use, output

MIB = 1 << 20


async def test_both_streams_are_kept_in_order_and_read_in_pages(rig):
    job = rig.start("echo out; echo err >&2; seq 400000")
    await rig.outcome(job)
    expected = b"out\nerr\n" + b"".join(b"%d\n" % n for n in range(1, 400001))
    assert output_extent(job.folder) == (len(expected), 0)
    pages, position = [], 0
    while (page := read_output(job.folder, position, 300_001)).data:
        assert (page.from_byte, page.skipped_bytes) == (position, 0)
        pages.append(page.data)
        position = page.next_byte
    assert b"".join(pages) == expected
    assert max(map(len, pages)) == 300_001


async def test_200_mb_with_no_hub_stay_near_the_cap_and_keep_the_last_line(rig):
    job = await rig.running(f"{AWAIT_GATE}; head -c 200000000 /dev/zero; echo last")
    await rig.finish_with_no_hub(job)
    total, kept_from = output_extent(job.folder)
    assert total == 200_000_005
    assert 16 * MIB <= total - kept_from <= disk_use(job) < 19 * MIB
    kept = read_output(job.folder, 0, 32 * MIB)
    assert (kept.skipped_bytes, kept.next_byte) == (kept_from, total)
    assert kept.data.endswith(b"\0last\n")


async def test_a_follower_wakes_for_new_output_and_for_the_end(rig):
    job = rig.start(f"echo one; {AWAIT_GATE}; echo two; {AWAIT_GATE}")
    await rig.supervisor.wait_for_output(job.id, 0)
    more, end = (asyncio.create_task(rig.supervisor.wait_for_output(job.id, n)) for n in (4, 8))
    await rig.outcome(rig.start("true"))
    assert not more.done()
    rig.open_gate()
    await more
    assert output(job) == b"one\ntwo\n"
    assert not end.done()
    rig.open_gate()
    await end


def test_a_read_stops_at_a_gap_and_the_next_one_counts_it(tmp_path):
    for start, data in ((5, b"abc"), (8, b"de"), (20, b"fg"), (30, b"")):
        (tmp_path / f"output.{start}").write_bytes(data)
    folder = str(tmp_path)
    assert output_extent(folder) == (30, 5)
    assert read_output(folder, 0, 99) == OutputSlice(b"abcde", 5, 10, 5)
    assert read_output(folder, 10, 99) == OutputSlice(b"fg", 20, 22, 10)
    assert read_output(folder, 22, 99) == OutputSlice(b"", 30, 30, 8)
    assert read_output(folder, 40, 99) == OutputSlice(b"", 40, 40, 0)
    assert read_output(f"{folder}/missing", 0, 99) == OutputSlice(b"", 0, 0, 0)
