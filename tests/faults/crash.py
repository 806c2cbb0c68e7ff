"""One run of the crash test: a hub under load, SIGKILLed again and again."""

import itertools
import random
import signal
import time

from tests.faults.boundaries import BOUNDARIES, start_dying_at
from tests.faults.load import CHATS, Load
from tests.faults.oracle import judge
from tests.support.hub import eventually


def _kill_at_random(hub, dice):
    while True:
        # One death in five comes while the hub is still picking up after the last.
        hub.start(wait=dice.random() > 0.2)
        time.sleep(dice.uniform(0, 0.4))
        yield hub.kill()


def _die_at_boundaries(hub, dice, boundaries):
    for boundary in itertools.cycle(boundaries):
        start_dying_at(hub, boundary, dice)
        yield hub.reap()


def _prepare(hub, seed):
    hub.configure(auto_digest_at=4, notify_command="true", idle_agent_secs=0)
    hub.start()
    for chat in CHATS:
        hub.new(chat)
    hub.stop()
    return Load(hub, seed)


def run(hub, mode, kills, seed, boundaries=BOUNDARIES):
    """`hub` has not been started. `mode` is `random` or `boundaries`."""
    dice = random.Random(seed)
    deaths = (
        _kill_at_random(hub, dice)
        if mode == "random"
        else _die_at_boundaries(hub, dice, boundaries)
    )
    with _prepare(hub, seed) as load:
        for status in itertools.islice(deaths, kills):
            assert status == -signal.SIGKILL, hub.stderr()
            load.check()
        hub.start()
        load.finish()
    verdict = judge(hub, load)
    verdict.counts["kills"] += kills
    return verdict


def run_with_rollbacks(hub, rollbacks, seed):
    """One hub, whose writes fail at random. No restart puts right what a rollback left wrong."""
    with _prepare(hub, seed) as load:
        hub.start("storage.fail_writes_at_random", seed=seed, failures=rollbacks)
        for seen in range(rollbacks):
            eventually(
                lambda seen=seen: load.check() or hub.probe("storage.failed_writes") > seen,
                "a failed write",
            )
        load.finish()
    verdict = judge(hub, load)
    verdict.counts["rollbacks"] += rollbacks
    return verdict
