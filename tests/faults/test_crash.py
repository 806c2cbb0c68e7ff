"""A short run of the crash test. soak.py is the long one."""

import pytest

from tests.faults import crash
from tests.faults.boundaries import BOUNDARIES

# Between them the launchers cover every boundary, and each has both sides of a launch.
_LAUNCH = [boundary for boundary in BOUNDARIES if "launch" in boundary[1]]
_OTHERS = [boundary for boundary in BOUNDARIES if boundary not in _LAUNCH]
_SHARES = {"direct": _LAUNCH + _OTHERS[:12], "systemd": _LAUNCH + _OTHERS[12:]}


@pytest.mark.parametrize("launcher", ["direct", "systemd"])
def test_kills_at_random_moments_lose_and_repeat_nothing(make_hub, launcher):
    verdict = crash.run(make_hub(launcher), "random", kills=6, seed=launcher)
    assert verdict.problems == {}
    assert all(verdict.counts[what] for what in ("prompts", "notices", "chunks"))


@pytest.mark.parametrize("launcher", ["direct", "systemd"])
def test_deaths_between_a_commit_and_its_effects_lose_and_repeat_nothing(make_hub, launcher):
    share = _SHARES[launcher]
    verdict = crash.run(make_hub(launcher), "boundaries", len(share), launcher, share)
    assert verdict.problems == {}


def test_writes_that_fail_at_random_lose_and_repeat_nothing(make_hub):
    assert crash.run_with_rollbacks(make_hub(), rollbacks=40, seed=1).problems == {}


ACKNOWLEDGED = {
    "prompt": lambda hub: hub.wire.post("a", "hello"),
    "task": lambda hub: hub.start_task("touch ran"),
    "chat": lambda hub: hub.new("b", ready=False),
    "setting": lambda hub: hub.call("_acpmux/set_turn_cap", sessionId="a", turnCapMs=1000),
}


@pytest.mark.parametrize("what", ACKNOWLEDGED)
def test_nothing_is_acknowledged_or_begun_before_it_would_outlast_a_power_cut(hub, what):
    hub.new("a")
    hub.arm("crashes.die_at", point="sync to disk")
    with pytest.raises(ConnectionError):
        ACKNOWLEDGED[what](hub)
    assert (hub.heard("a"), len(list(hub.home.glob("agents/*")))) == ([], 1)
    assert not (hub.home / "bg").exists()
