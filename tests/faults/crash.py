"""One run of the crash test: a hub under load, SIGKILLed again and again."""

import itertools
import random
import signal
import time

from tests.faults.boundaries import BOUNDARIES, dying_at
from tests.faults.load import CHATS, Load
from tests.faults.oracle import judge


def _kill_at_random(hub, dice):
    while True:
        # One death in five comes while the hub is still picking up after the last.
        hub.start(wait=dice.random() > 0.2)
        time.sleep(dice.uniform(0, 0.4))
        yield hub.kill()


def _die_at_boundaries(hub, dice, boundaries):
    for boundary in itertools.cycle(boundaries):
        hub.start(dying_at(boundary, hub.launcher, dice), wait=False)
        yield hub.reap()


def run(hub, mode, kills, seed, boundaries=BOUNDARIES):
    """`hub` has not been started. `mode` is `random` or `boundaries`."""
    dice = random.Random(seed)
    hub.configure(auto_digest_at=4, notify_command="true", idle_agent_secs=0)
    hub.start()
    for chat in CHATS:
        hub.new(chat)
    hub.stop()
    load = Load(hub, seed)
    load.start()
    deaths = (
        _kill_at_random(hub, dice)
        if mode == "random"
        else _die_at_boundaries(hub, dice, boundaries)
    )
    try:
        for status in itertools.islice(deaths, kills):
            assert status == -signal.SIGKILL, hub.stderr()
            load.check()
        hub.start()
        load.finish()
    finally:
        load.abandon()
    verdict = judge(hub, load)
    verdict.counts["kills"] += kills
    return verdict
