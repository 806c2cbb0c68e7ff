"""Failpoints and probes of the socket and its methods."""

import gc
import os
import sys

from acpmuxd import main_loop  # noqa: F401 (it fills HANDLERS)
from acpmuxd.hub.services import host
from acpmuxd.protocol.methods import METHODS
from acpmuxd.server.calls import HANDLERS
from acpmuxd.server.connection import Connection
from acpmuxd.server.handlers import hub as hub_handlers
from tests.support.failpoints import failpoint, probe, replace


@failpoint
def report_version(version):
    for module in (hub_handlers, host):
        replace(module, "__version__", version)


@failpoint
def remove_method(method):
    del METHODS[method]


@failpoint
def exit_before_answering(method, status):
    real = HANDLERS[method]

    async def handle(call, params):
        await real(call, params)
        os._exit(status)

    HANDLERS[method] = handle


@failpoint
def print_queue_limits():
    """Writes the `queueLimit` of each `_acpmux/info` to stderr."""
    real = HANDLERS["_acpmux/info"]

    async def handle(call, params):
        print("queue limit", params.queue_limit, file=sys.stderr)
        return await real(call, params)

    HANDLERS["_acpmux/info"] = handle


@failpoint
def take_peers_for_another_user():
    real = replace(os, "getuid", lambda: real() + 1)


@probe
def is_any_client_congested(hub):
    return any(isinstance(each, Connection) and each.congested for each in gc.get_objects())
