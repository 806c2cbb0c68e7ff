import asyncio
import sys

import pytest

from acpmuxd.common.errors import Refusal
from acpmuxd.process.watched_job import WatchedJob
from tests.process.rig import AWAIT_GATE, eventually, systemctl

pytestmark = pytest.mark.parametrize("launcher", ["systemd"])


@pytest.mark.parametrize("upset", ["restart dbus.service", "daemon-reexec", "daemon-reload"])
async def test_jobs_and_signals_outlast(rig, monkeypatch, upset):
    # With the pidfd muted, only a subscription that works can report the end of these.
    monkeypatch.setattr(WatchedJob, "_runner_exited", WatchedJob._close_pidfd)
    # The manager reads its units back from files, where these would need quoting.
    (odd := rig.home / "a b%h").mkdir()
    (odd / "python").symlink_to(sys.executable)
    monkeypatch.setattr("sys.executable", str(odd / "python"))
    before = await rig.running(f"{AWAIT_GATE}; exit 3", under=odd)
    upsetting = asyncio.create_task(asyncio.to_thread(systemctl, *upset.split()))
    during = []
    while not upsetting.done():
        during.append(rig.start("echo ran >>runs", under=odd))
        await asyncio.wait([upsetting], timeout=0.02)
    await upsetting
    for job in during:
        assert await rig.outcome(job) == (0, None, None), rig.exits[job].detail
    assert (rig.home / "runs").read_text() == "ran\n" * len(during)
    assert await rig.outcome(rig.start("exit 4")) == (4, None, None)
    assert systemctl("show", "-P", "LoadState", rig.supervisor.unit_name(before)) == "loaded\n"
    rig.open_gate()
    assert await rig.outcome(before) == (3, None, None)


async def test_with_no_bus_starts_are_refused_or_wait_and_running_jobs_still_end(rig):
    ending, stopped = await rig.running(f"{AWAIT_GATE}; exit 3"), await rig.running("sleep 300")
    systemctl("stop", "dbus.socket", "dbus.service")
    try:
        await eventually(lambda: rig.supervisor.launcher == "unavailable")
        with pytest.raises(Refusal) as refused:
            await rig.supervisor.check()
        assert refused.value.reason == "launcher.unavailable"
        waiting, cancelled = rig.start("exit 4"), rig.start("touch ran")
        rig.open_gate()
        assert await rig.outcome(ending) == (3, None, None)
        for job in (stopped, cancelled):
            rig.supervisor.stop(job.id)
            assert (await rig.outcome(job))[2] == "stopped"
        assert waiting not in rig.exits
    finally:
        systemctl("start", "dbus.socket", "dbus.service")
    assert await rig.outcome(waiting) == (4, None, None)
    assert rig.supervisor.launcher == "systemd"
    assert not (rig.home / "ran").exists()
