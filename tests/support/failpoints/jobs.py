"""Failpoints and probes of launching and watching jobs."""

from acpmuxd.common import fds
from acpmuxd.hub.jobs import job_registry
from acpmuxd.process import direct_launcher, supervisor, watched_job
from acpmuxd.process.supervisor import Supervisor
from acpmuxd.process.watched_job import WatchedJob
from tests.support.failpoints import failpoint, probe, replace


@failpoint
def never_launch():
    replace(Supervisor, "_prepare", lambda *_: None)


@failpoint
def divide_by_zero_in_launch():
    replace(direct_launcher, "runner_argv", lambda _: 1 / 0)


@failpoint
def slow_state_checks():
    real = replace(WatchedJob, "check_state", lambda job: job._loop.call_later(0.1, real, job))


@failpoint
def kernel_without_pidfds():
    replace(fds, "_OPEN", 9999)


@failpoint
def another_boot():
    for module in (job_registry, supervisor, watched_job):
        replace(module, "boot_id", lambda: "another")


@probe
def is_every_launch_retried(hub):
    return all(launch.retries for launch in hub.jobs.supervisor._launches.values())


@probe
def is_shutdown_suspected(hub):
    return "shutdown" in hub.admission.blocked_by
