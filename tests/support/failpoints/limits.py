"""Failpoints that change the hub's limits."""

from acpmuxd.core import tasks
from acpmuxd.core.queue import intake
from acpmuxd.process import shutdown
from acpmuxd.server import client
from tests.support.failpoints import failpoint, replace


@failpoint
def make_small(waiting_prompts=5):
    replace(intake, "MAX_WAITING", waiting_prompts)
    replace(intake, "MAX_WAITING_BYTES", 100_000)
    replace(tasks, "MAX_RUNNING_PER_CHAT", 2)
    replace(tasks, "MAX_RUNNING", 3)
    replace(client, "MAX_OPEN_REQUESTS", 10)
    replace(client, "MAX_OPEN_BYTES", 200_000)


@failpoint
def keep_old_tasks():
    replace(tasks, "KEPT_MS", tasks.KEPT_MS * 1000)


@failpoint
def long_shutdown_grace():
    replace(shutdown, "GRACE_SECS", 300)
