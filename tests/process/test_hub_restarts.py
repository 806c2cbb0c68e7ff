"""Whenever the supervisor goes, the next one finds the truth, and no command runs twice."""

import asyncio
import fcntl
import itertools
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from acpmuxd.process.job_spec import runner_argv
from acpmuxd.process.runner.process_tree import ProcessStat
from acpmuxd.process.systemd_launcher import SystemdLauncher
from acpmuxd.process.watched_job import WatchedJob
from tests.process.rig import AWAIT_GATE, gone, output, runner_pid

OK = (0, None, None)


def job_with_lock(rig, text, **options):
    job = rig.define("touch ran", **options)
    os.makedirs(job.folder)
    Path(job.folder, "lock").write_bytes(text)
    return job


async def test_a_hub_killed_at_each_step_of_a_start_runs_the_command_once(rig):
    for step in itertools.count():
        job = rig.define(f"echo ran >>runs{step}; {AWAIT_GATE}")
        hub = await rig.hub_process(job, "--die-at", str(step))
        if outlived_the_start := await hub.stdout.readline():
            hub.kill()
        assert await hub.wait() == -signal.SIGKILL
        rig.supervise(job)
        rig.open_gate()
        assert await rig.outcome(job) == OK
        assert (rig.home / f"runs{step}").read_text() == "ran\n"
        assert "spec" not in os.listdir(job.folder)
        if outlived_the_start:
            break
    assert step > 8


async def test_a_rival_runner_that_has_read_the_spec_does_not_run_the_command(rig):
    job = await rig.running(f"echo ran >>runs; {AWAIT_GATE}")
    Path(job.folder, "spec").write_bytes(rig.specs[job].to_bytes())
    rival = await asyncio.create_subprocess_exec(*runner_argv(job))
    rig.open_gate()
    rig.open_gate()
    await rival.wait()
    assert await rig.outcome(job) == OK
    assert (rig.home / "runs").read_text() == "ran\n"


async def test_a_start_asked_for_again_and_again_runs_once(rig):
    job = rig.define(f"echo ran >>runs; {AWAIT_GATE}")
    for _ in range(5):
        await rig.open()
        await asyncio.gather(rig.supervise(job), rig.supervise(job))
    rig.open_gate()
    assert await rig.outcome(job) == OK
    assert (rig.home / "runs").read_text() == "ran\n"


async def test_a_running_task_is_picked_up_and_can_be_stopped(rig):
    job = await rig.running("sleep 300")
    pid = rig.pids[job]
    await rig.open()
    rig.supervise(job)
    await rig.until(lambda: rig.pids == {job: pid})
    await rig.open()
    rig.supervise(job, stopping=True)
    assert await rig.outcome(job) == (None, 15, "stopped")


async def test_a_stop_committed_before_the_launch_keeps_the_command_from_running(rig):
    job = rig.define("touch ran")
    rig.supervise(job, stopping=True)
    assert await rig.outcome(job) == (None, None, "stopped")
    assert not (rig.home / "ran").exists()


async def test_a_task_that_ends_with_no_hub_wakes_the_socket_once_after_its_record(rig):
    with rig.listen_for_wakes() as listener:
        job = await rig.running(f"{AWAIT_GATE}; exit 3")
        rig.close()
        rig.open_gate()
        (await asyncio.get_running_loop().sock_accept(listener))[0].close()
        assert "\nexit 3 " in Path(job.folder, "lock").read_text()
        await gone(runner_pid(job))
        with pytest.raises(BlockingIOError):
            listener.accept()
    await rig.open()
    rig.supervise(job)
    assert await rig.outcome(job) == (3, None, None)


async def test_a_runner_killed_with_no_hub_is_lost_and_not_run_again(rig):
    job = await rig.running("echo ran; sleep 300")
    await rig.first_line(job)
    command = rig.pids[job]
    rig.close()
    os.kill(runner_pid(job), signal.SIGKILL)
    await gone(runner_pid(job))
    await rig.open()
    rig.supervise(job)
    assert await rig.outcome(job) == (None, None, "runner_died")
    await gone(command)
    assert output(job) == b"ran\n"


async def test_a_process_that_reuses_a_lost_commands_pid_is_left_alone(rig):
    stranger = await asyncio.create_subprocess_exec("sleep", "300", start_new_session=True)
    earlier = ProcessStat(stranger.pid).start_ticks - 1
    job = job_with_lock(rig, b"runner 1 %d\nstarted %d %d\n" % (*[stranger.pid] * 2, earlier))
    rig.supervise(job)
    outcome = await rig.outcome(job)
    stranger.send_signal(signal.SIGUSR1)
    assert await stranger.wait() == -signal.SIGUSR1
    assert outcome == (None, None, "runner_died")


@pytest.mark.parametrize(
    ("lock", "outcome"),
    [
        (None, (None, None, "reboot")),
        (b"runner 1 70\nstarted 71 5\n", (None, None, "reboot")),
        (b"runner 1 70\nstarted 71 5\nexit 0 - - 17", (None, None, "reboot")),
        (b"\0\0\xff\nexit x\n", (None, None, "reboot")),
        (b"runner 1 70\nstarted 71 5\nexit - 15 stopped 1700 \n", (None, None, "reboot")),
        (b"runner 1 70\nstarted 71 5\nexit 3 - - 1700 \n", (3, None, None)),
        (b"runner 2 70 more\nnews 1\nexit 0 - - 1700 \n", OK),
    ],
    ids=["unlaunched", "running", "torn", "garbage", "shut down", "ended", "newer runner"],
)
async def test_after_a_reboot_nothing_is_launched_and_only_a_whole_record_counts(
    rig, lock, outcome
):
    if lock is None:
        job = rig.define("touch ran", boot="earlier")
    else:
        job = job_with_lock(rig, lock, boot="earlier")
    await rig.supervise(job)
    assert await rig.outcome(job) == outcome
    assert not (rig.home / "ran").exists()


async def test_a_folder_deleted_before_the_first_look_still_ends_the_job(rig):
    job = job_with_lock(rig, b"runner 1 70\n")
    rig.supervise(job)
    shutil.rmtree(job.folder)
    assert (await rig.outcome(job))[2] == "start_failed"


async def test_a_job_is_followed_under_the_other_launcher_too(rig):
    job = await rig.running("sleep 300")
    rig.launcher = {"direct": "systemd", "systemd": "direct"}[rig.launcher]
    await rig.open()
    rig.supervise(job, stopping=True)
    assert await rig.outcome(job) == (None, 15, "stopped")


async def test_a_runner_that_ends_in_the_middle_of_a_look_is_not_lost(rig, monkeypatch):
    job = await rig.running(f"{AWAIT_GATE}; exit 3")
    await rig.open()
    flock = fcntl.flock

    def probe_after_the_end(fd, operation):
        rig.open_gate()
        flock(fd, fcntl.LOCK_SH)
        flock(fd, operation)

    monkeypatch.setattr(fcntl, "flock", probe_after_the_end)
    rig.supervise(job)
    assert await rig.outcome(job) == (3, None, None)


async def test_a_look_with_no_file_descriptors_is_retried_and_not_lost(rig):
    job = await rig.running(f"{AWAIT_GATE}; exit 3")
    await rig.finish_with_no_hub(job)
    await rig.open()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        await rig.supervise(job)
        await asyncio.sleep(0)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert not rig.exits
    assert await rig.outcome(job) == (3, None, None)


@pytest.mark.parametrize("launcher", ["systemd"])
@pytest.mark.parametrize("wake", ["JobRemoved", "pidfd", "neither"])
async def test_either_wake_alone_reports_a_tasks_end(rig, monkeypatch, wake):
    if wake != "pidfd":
        monkeypatch.setattr(WatchedJob, "_runner_exited", WatchedJob._close_pidfd)
    if wake != "JobRemoved":
        monkeypatch.setattr(SystemdLauncher, "_job_removed", lambda *_: None)
    await rig.open()
    job = await rig.running(f"{AWAIT_GATE}; exit 3")
    await asyncio.sleep(0)  # A look that is still due from the start would be a third wake.
    rig.open_gate()
    if wake == "neither":
        # The control: no third wake does the work of the two.
        await gone(runner_pid(job))
        await asyncio.sleep(0.3)
        assert job not in rig.exits
        monkeypatch.undo()
    else:
        assert await rig.outcome(job) == (3, None, None)
