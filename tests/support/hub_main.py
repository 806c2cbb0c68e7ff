"""The real hub, plus what tests need to control time and crashes. Run it as a script.

    _test/timers {sessionId}          the chat's armed timers, as {name: delay in ms}
    _test/fire {sessionId, timer}     fires an armed timer now; fails if the loop has not armed it
    _test/run {code}                  runs Python in the hub, with `hub` and `die` defined

$TEST_HUB_PATCH is Python that runs before the hub starts, with `die` defined: it is SIGKILL.
$TEST_HUB_HELD_TIMERS names the timers that are armed as ever, but that only `_test/fire` fires.
"""

import os
import signal
import sys

from acpmuxd.core.rights import Right
from acpmuxd.hub.timers import Timers
from acpmuxd.main import main
from acpmuxd.protocol.methods import METHODS, Method
from acpmuxd.protocol.requests import AcpInChat, Nothing
from acpmuxd.server.calls import handles

HELD_TIMERS = os.environ.pop("TEST_HUB_HELD_TIMERS", "").split()
fire_now = Timers._fire


def fire_unless_held(self, chat_id, name, timer):
    if name not in HELD_TIMERS:
        fire_now(self, chat_id, name, timer)


def die(*_args, **_kwargs):
    os.kill(os.getpid(), signal.SIGKILL)


@handles("_test/timers")
async def timers(call, params):
    return {name: timer.delay for name, timer in call.stored_chat().chat.timers.items()}


@handles("_test/fire")
async def fire(call, params):
    call.hub.writer.flush()
    timer, handle = call.hub.timers._armed[call.ref.id][params.timer]
    handle.cancel()
    fire_now(call.hub.timers, call.ref.id, params.timer, timer)
    await call.hub.writer.stored()
    return {"delay": timer.delay}


@handles("_test/run")
async def run(call, params):
    scope = {"hub": call.hub, "die": die}
    exec(params.code, scope)
    return {"result": scope.get("result")}


for name, shape in {"timers": AcpInChat, "fire": AcpInChat, "run": Nothing}.items():
    METHODS[f"_test/{name}"] = Method(shape, "Object", Right.READ, "")
Timers._fire = fire_unless_held
exec(os.environ.pop("TEST_HUB_PATCH", ""), {"die": die})
sys.exit(main())
