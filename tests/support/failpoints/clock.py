"""Failpoints and probes of the hub's time."""

from acpmuxd.hub import clock
from tests.support.failpoints import failpoint, probe, replace


@failpoint
def shift(by_ms):
    real = replace(clock, "now", lambda: real() + by_ms)


@probe
def seconds_until(hub, chat, timer):
    """How long the event loop will wait before it fires one of a chat's timers."""
    _, handle = hub.timers._armed[hub.registry.resolve(chat).id][timer]
    return handle.when() - hub.timers._loop.time()
