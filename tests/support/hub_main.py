"""The real hub, plus what tests need to control time and crashes. Run it as a script.

    _test/timers {sessionId}          the chat's armed timers, as {name: delay in ms}
    _test/fire {sessionId, timer}     fires an armed timer now; fails if the loop has not armed it
    _test/arm {name, arguments}       arms a failpoint; see failpoints/
    _test/probe {name, arguments}     returns a probe's result

$TEST_HUB_FAILPOINTS is JSON, {name: arguments}: the failpoints to arm before the hub starts.
$TEST_HUB_HELD_TIMERS names the timers that are armed as ever, but that only `_test/fire` fires.
"""

import json
import os
import sys
import traceback
import warnings

import uvloop

from acpmuxd import journal
from acpmuxd.core.access.authorization import Right
from acpmuxd.hub.engine.timers import Timers
from acpmuxd.hub.hub import Hub
from acpmuxd.main import main
from acpmuxd.protocol.methods import METHODS, Method
from acpmuxd.protocol.requests import AcpInChat, Nothing
from acpmuxd.server.calls import handles

# Last, so that a test can put another copy of the hub's source first.
sys.path.append(os.path.abspath(f"{__file__}/../../.."))
from tests.support.failpoints import FAILPOINTS, PROBES, find, replace

HELD_TIMERS = os.environ.pop("TEST_HUB_HELD_TIMERS", "").split()
hubs = []


def note_hub(hub):
    hubs.append(hub)
    return open_hub(hub)


def fire_unless_held(self, chat_id, name, timer):
    if name not in HELD_TIMERS:
        fire_now(self, chat_id, name, timer)


def print_fault(doing, error):
    print("internal error", doing, "".join(traceback.format_exception(error)), file=sys.stderr)
    log_fault(doing, error)


def print_loop_error(loop, context):
    """The hub's own handler drops some of these, such as a task destroyed while pending."""
    print("event loop:", context["message"], repr(context.get("exception")), file=sys.stderr)
    handle_loop_error(loop, context)


@handles("_test/timers")
async def timers(call, params):
    return {
        name: timer.delay for name, timer in call.services.queries.chat(call.ref.id).timers.items()
    }


@handles("_test/fire")
async def fire(call, params):
    hubs[0].transactions.flush()
    timer, handle = hubs[0].timers._armed[call.ref.id][params.timer]
    handle.cancel()
    fire_now(hubs[0].timers, call.ref.id, params.timer, timer)
    await hubs[0].transactions.committed()
    return {"delay": timer.delay}


@handles("_test/arm")
async def arm(call, params):
    find(FAILPOINTS, params.name)(**params.arguments)
    return {}


@handles("_test/probe")
async def probe(call, params):
    return {"result": find(PROBES, params.name)(hubs[0], **params.arguments)}


SHAPES = {"timers": AcpInChat, "fire": AcpInChat, "arm": Nothing, "probe": Nothing}
for name, shape in SHAPES.items():
    METHODS[f"_test/{name}"] = Method(shape, "Object", Right.READ, "")
open_hub = replace(Hub, "open", note_hub)
fire_now = replace(Timers, "_fire", fire_unless_held)
log_fault = replace(journal, "fault", print_fault)
handle_loop_error = replace(uvloop.Loop, "call_exception_handler", print_loop_error)
warnings.filterwarnings("ignore", "DynamicImporter.exec_module", ImportWarning)
# sdnotify drops its socket unclosed when nobody listens.
warnings.filterwarnings("ignore", category=ResourceWarning, module="sdnotify")
# The runners of the direct launcher outlive the hub by design.
warnings.filterwarnings("ignore", r"subprocess \d+ is still running", ResourceWarning)
for name, arguments in json.loads(os.environ.pop("TEST_HUB_FAILPOINTS")).items():
    find(FAILPOINTS, name)(**arguments)
sys.exit(main())
