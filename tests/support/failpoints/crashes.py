"""Failpoints that kill the hub at a chosen place."""

import inspect
import itertools
import os
import signal

from acpmuxd.hub.engine import pubsub, trash
from acpmuxd.hub.jobs import job_registry, notices
from acpmuxd.hub.sinks import audit_log, notify_command
from acpmuxd.process import direct_launcher, spools, standby, supervisor, systemd_launcher
from acpmuxd.server.connection import Connection
from acpmuxd.store.database import Database
from acpmuxd.store.jobs import JobTable
from tests.support.failpoints import failpoint, replace

POINTS = {
    "commit": (Database, "commit"),
    "sync to disk": (os, "fdatasync"),
    "publish": (pubsub.PubSub, "_publish"),
    "publish summary": (pubsub.PubSub, "publish_summary"),
    "write to client": (Connection, "write"),
    "write to agent": (spools.AgentSpools, "write"),
    "wake runner": (spools.AgentSpools, "_wake"),
    "punch hole": (spools, "punch_hole"),
    "supervise job": (supervisor.Supervisor, "supervise"),
    "write spec": (supervisor, "write_spec"),
    "open standby fifo": (standby, "open_standby_fifo"),
    "release standby": (standby.StandbyRunner, "release"),
    "direct launch": (direct_launcher.DirectLauncher, "start"),
    "systemd launch": (systemd_launcher.SystemdLauncher, "start"),
    "job started": (job_registry.JobRegistry, "started"),
    "stop job": (supervisor.Supervisor, "stop"),
    "clear spec": (JobTable, "clear_spec"),
    "remove job": (JobTable, "remove"),
    "log task change": (audit_log, "log_task"),
    "mark notice": (notices.Notices, "mark"),
    "delete folder": (trash, "_delete"),
    "ping outcome": (notify_command, "_run_shell"),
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
