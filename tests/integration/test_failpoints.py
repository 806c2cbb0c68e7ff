"""The failpoints and probes fit today's hub, even those that only the soak or the bench uses."""

import importlib
import pkgutil

import pytest

from tests.support import failpoints
from tests.support.failpoints import FAILPOINTS, PROBES
from tests.support.failpoints.crashes import POINTS
from tests.support.wire import Refused

for module in pkgutil.iter_modules(failpoints.__path__):
    importlib.import_module(f"{failpoints.__name__}.{module.name}")

ARGUMENTS = {
    "chats.add_records": {"chat": "idle", "updates": [{"sessionUpdate": "plan", "entries": []}]},
    "chats.break_steps": {"chat": "idle"},
    "chats.hops": {"chat": "idle"},
    "chats.key": {"chat": "idle"},
    "chats.steer_ids": {"chat": "busy"},
    "chats.token": {"chat": "idle"},
    "chats.viewer_count": {"chat": "busy"},
    "clock.seconds_until": {"chat": "idle", "timer": "idle"},
    "clock.shift": {"by_ms": 1},
    "crashes.die_at": {"point": "commit", "spared": 10**9},
    "python.use_executable": {"path": "/bin/false"},
    "server.exit_before_answering": {"method": "_acpmux/bg/start", "status": 9},
    "server.remove_method": {"method": "_acpmux/transcript"},
    "server.report_version": {"version": "0.0.1"},
    "storage.fail_writes_at_random": {"seed": 0, "failures": 0},
    "storage.has_records": {"key": 1},
}


def test_every_probe_answers_and_every_failpoint_arms(hub):
    hub.new("idle")
    hub.new("busy")
    hub.busy("busy")
    assert set(ARGUMENTS) <= {*PROBES, *FAILPOINTS}
    for name in PROBES:
        hub.probe(name, **ARGUMENTS.get(name, {}))
    for point in POINTS:
        hub.arm("crashes.die_at", point=point, spared=10**9)
    for name in FAILPOINTS:
        hub.arm(name, **ARGUMENTS.get(name, {}))


def test_an_unknown_name_fails(hub):
    hub.faults_expected = True
    for use in (hub.arm, hub.probe):
        with pytest.raises(Refused):
            use("storage.unknown")
    hub.kill()
    assert hub.start("storage.unknown", wait=False).reap() == 1


def test_only_an_attribute_that_exists_is_replaced():
    with pytest.raises(AttributeError):
        failpoints.replace(failpoints, "renamed", None)
