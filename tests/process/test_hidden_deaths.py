"""Processes of a task that are killed without its exit code showing it."""

import subprocess
from pathlib import Path

import pytest

from acpmuxd.core import tasks
from acpmuxd.process.job_folder import write_spec
from acpmuxd.process.job_spec import runner_argv
from tests.process.rig import runner_pid

# Few test hosts delegate the memory controller, so this unit sees a cgroup tree of plain files.
AFTER_AN_OOM_KILL = """
group=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
mount -t tmpfs tmpfs /sys/fs/cgroup
mkdir -p "$group"
printf 'oom 1\\noom_kill 1\\n' > "$group/memory.events"
exec "$@"
"""


def notice_of(exit):
    task = tasks.Task("abc", None, "make", "/", None, True, None, 0, end=tasks.TaskEnd.of(exit))
    return task.to_json(), tasks.notice(task, "turn", b"").text


@pytest.mark.parametrize("launcher", ["systemd"])
async def test_a_child_killed_for_memory_is_reported_although_its_shell_exits_0(rig):
    job = rig.define("sh -c 'kill -9 $$'; true", memory_max=64 << 20)
    write_spec(job.folder, rig.specs[job])
    (script := rig.home / "script").write_text(AFTER_AN_OOM_KILL)
    unit = ["systemd-run", "--user", "-q", "--wait", f"--unit={rig.supervisor.unit_name(job)}"]
    subprocess.run([*unit, "unshare", "-Urm", "sh", "-e", script, *runner_argv(job)], check=True)
    rig.supervise(job)
    assert await rig.outcome(job) == (0, 9, "oom")
    task, notice = notice_of(rig.exits[job])
    assert (task["status"], task["summary"].endswith("(out of memory)")) == ("failed", True)
    assert "went on, and exited with 0" in notice


async def test_a_server_left_behind_is_reported_as_killed_but_a_child_that_ended_is_not(rig):
    left, tidy = rig.start("sleep 300 >/dev/null 2>&1 &"), rig.start("sleep 0.05 &")
    assert await rig.outcome(left) == await rig.outcome(tidy) == (0, None, None)
    assert "left running was killed (1 in all)" in notice_of(rig.exits[left])[1]
    assert "killed" not in notice_of(rig.exits[tidy])[1]


async def test_a_task_dies_before_its_runner_and_before_an_agent_when_memory_runs_out(rig):
    def score(pid):
        return int(Path(f"/proc/{pid}/oom_score_adj").read_text())

    task, agent = await rig.running("sleep 300"), await rig.running("sleep 300", kind="agent")
    assert score(rig.pids[task]) > max(score(runner_pid(task)), score(rig.pids[agent]))
