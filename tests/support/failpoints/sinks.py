"""Failpoints and probes of what the hub reports: the journal and `notify_command`."""

from acpmuxd import journal
from acpmuxd.hub.sinks import notify_command
from tests.support.failpoints import failpoint, probe, replace


@failpoint
def wait_for_the_journal():
    """The hub drops no line, however slow the journal is. For a hub that has started."""
    journal._transport.socket.settimeout(None)


@failpoint
def never_retry_pings():
    replace(notify_command, "RETRIED_FOR_MS", 0)


@probe
def is_notify_command_running(hub):
    return bool(hub.notify_command._running)
