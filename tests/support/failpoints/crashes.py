"""Failpoints that kill the hub at a chosen place."""

import inspect
import itertools
import os
import signal

from acpmuxd.hub import audience, jobs, notices, pings, trail, trash
from acpmuxd.process import direct_launcher, spools, supervisor, systemd_launcher
from acpmuxd.server.connection import Connection
from acpmuxd.store.database import Database
from acpmuxd.store.jobs import JobTable
from tests.support.failpoints import failpoint, replace

POINTS = {
    "commit": (Database, "commit"),
    "sync to disk": (os, "fdatasync"),
    "publish": (audience.Audience, "on_stored"),
    "write to client": (Connection, "write"),
    "write to agent": (spools.AgentSpools, "write"),
    "wake runner": (spools.AgentSpools, "_ring"),
    "punch hole": (spools, "punch_hole"),
    "supervise job": (supervisor.Supervisor, "supervise"),
    "write spec": (supervisor, "write_spec"),
    "direct launch": (direct_launcher.DirectLauncher, "start"),
    "systemd launch": (systemd_launcher.SystemdLauncher, "start"),
    "job started": (jobs.Jobs, "started"),
    "stop job": (supervisor.Supervisor, "stop"),
    "clear spec": (JobTable, "clear_spec"),
    "remove job": (JobTable, "remove"),
    "log task change": (trail, "task_changed"),
    "mark notice": (notices.Notices, "mark"),
    "delete folder": (trash, "_delete"),
    "ping outcome": (pings, "_outcome"),
}


@failpoint
def die_at(point, side="before", spared=0):
    """SIGKILLs the hub before or after a call of one of `POINTS`, once `spared` calls passed."""
    owner, attribute = POINTS[point]
    real, calls = getattr(owner, attribute), itertools.count()

    def reach(here):
        if here == side and next(calls) == spared:
            os.kill(os.getpid(), signal.SIGKILL)

    def trapped(*args, **kwargs):
        reach("before")
        result = real(*args, **kwargs)
        reach("after")
        return result

    async def trapped_async(*args, **kwargs):
        reach("before")
        result = await real(*args, **kwargs)
        reach("after")
        return result

    replace(owner, attribute, trapped_async if inspect.iscoroutinefunction(real) else trapped)
