"""Every way that a task ends is told apart, and leaves nothing behind."""

import asyncio
import os
import signal

import psutil
import pytest

from acpmuxd.common.errors import Refusal
from tests.process.rig import AWAIT_GATE, eventually, gone, output, runner_pid

START_FAILED = (127, None, "start_failed")


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("true", (0, None, None)),
        ("exit 3", (3, None, None)),
        ("exit 137", (137, None, None)),
        ("kill $$", (None, 15, "signal")),
        ("kill -9 0", (None, 9, "signal")),
    ],
)
async def test_a_command_that_ends_by_itself_reports_how(rig, line, outcome):
    assert await rig.outcome(rig.start(line)) == outcome


async def test_a_time_out_is_not_taken_for_a_signal(rig):
    job = rig.start("sleep 300", timeout_secs=0.05)
    assert await rig.outcome(job) == (None, 15, "timeout")


@pytest.mark.parametrize(
    ("argv", "options", "detail"),
    [
        (["no-such-program"], {}, "no-such-program: command not found"),
        (["/etc/passwd"], {}, "/etc/passwd: Permission denied"),
        (["true"], {"cwd": "/no/such/folder"}, "/no/such/folder: No such file"),
        ([], {}, "empty"),
        (["echo", "a\0b"], {}, "null"),
        (["true"], {"env": {"A=B": "c"}}, "environment"),
        (["echo", "\ud800"], {}, "surrogate"),
    ],
)
async def test_a_command_that_cannot_start_says_why(rig, argv, options, detail):
    job = rig.start(argv, **options)
    assert await rig.outcome(job) == START_FAILED
    assert detail in rig.exits[job].detail


async def test_a_spec_that_cannot_be_loaded_fails_the_job_later_and_not_the_call(rig):
    job = rig.define("true")
    rig.supervisor.supervise(job, lambda: {}["row"])
    assert not rig.exits
    assert await rig.outcome(job) == START_FAILED


async def test_a_runner_that_cannot_start_fails_the_job(rig, monkeypatch):
    monkeypatch.setattr("sys.executable", "/no/such/python")
    job = rig.start("true")
    assert await rig.outcome(job) == START_FAILED
    assert "spec" not in os.listdir(job.folder)


async def test_a_killed_runner_is_lost_and_its_command_ends_too(rig):
    job = await rig.running("setsid sleep 300 & echo $!; wait")
    grandchild = int(await rig.first_line(job))
    os.kill(runner_pid(job), signal.SIGKILL)
    assert await rig.outcome(job) == (None, None, "runner_died")
    await gone(rig.pids[job])
    await gone(grandchild)


async def test_a_task_lasts_while_a_descendant_holds_its_output(rig):
    job = await rig.running(f"({AWAIT_GATE}; echo late) & echo started")
    await gone(rig.pids[job])
    rig.open_gate()
    assert await rig.outcome(job) == (0, None, None)
    assert output(job) == b"started\nlate\n"


async def test_a_descendant_that_let_go_of_the_output_is_killed_at_the_end(rig):
    job = rig.start("setsid sleep 300 >/dev/null 2>&1 & echo $!")
    assert await rig.outcome(job) == (0, None, None)
    assert not psutil.pid_exists(int(output(job)))


async def test_a_command_that_closes_its_output_runs_to_its_end(rig):
    job = rig.start("exec >log 2>&1; sleep 0.2; echo done")
    assert await rig.outcome(job) == (0, None, None)
    assert (rig.home / "log").read_text() == "done\n"


async def test_stop_ends_a_background_child_whose_shell_has_exited(rig):
    job = await rig.running("sleep 300 & echo $!")
    child = int(await rig.first_line(job))
    await gone(rig.pids[job])
    rig.supervisor.stop(job.id)
    assert (await rig.outcome(job))[2] == "stopped"
    assert not psutil.pid_exists(child)


async def test_stop_leaves_no_setsid_grandchild_that_ignores_sigterm(rig):
    job = rig.start("""(setsid sh -c 'trap "" TERM; echo $$; exec sleep 300' &); sleep 300""")
    grandchild = int(await rig.first_line(job))
    rig.supervisor.stop(job.id)
    assert await rig.outcome(job) == (None, 15, "stopped")
    assert not psutil.pid_exists(grandchild)


async def test_stop_lets_a_command_clean_up_even_if_all_of_it_is_paused(rig):
    job = rig.start(f"trap 'echo bye; exit 5' TERM; echo $$; {AWAIT_GATE}")
    shell = psutil.Process(int(await rig.first_line(job)))
    # A signal that comes just before the read begins does not interrupt it.
    await eventually(lambda: shell.status() == psutil.STATUS_SLEEPING)
    shell.suspend()
    os.kill(runner_pid(job), signal.SIGSTOP)
    rig.supervisor.stop(job.id)
    assert await rig.outcome(job) == (5, None, "stopped")
    assert output(job).endswith(b"bye\n")


async def test_a_stop_at_any_moment_of_the_start_ends_the_task(rig):
    for delay in (0, 0.001, 0.003, 0.006, 0.01, 0.015, 0.02, 0.03):
        job = rig.start("sleep 300")
        await asyncio.sleep(delay)
        rig.supervisor.stop(job.id)
        assert (await rig.outcome(job))[2] == "stopped"
        assert "spec" not in os.listdir(job.folder)


async def test_a_memory_limit_is_enforced_or_refused(rig):
    refusal = None
    try:
        await rig.supervisor.check(memory_max=64 << 20)
    except Refusal as error:
        refusal = error.reason
    if refusal:
        assert refusal == "launcher.limit_unenforceable"
    else:
        job = rig.start("head -c 500M /dev/zero | tail", memory_max=64 << 20)
        assert await rig.outcome(job) == (None, 9, "oom")
