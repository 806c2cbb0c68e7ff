"""Slots, staggered starts and the caps on a family."""

import pytest

from acpmuxd.core.agent import events, lifecycle
from acpmuxd.core.limits import admission
from tests.support.step_context import LIMITS
from tests.unit.core.builders import READY, refused
from tests.unit.core.swarm import Swarm

ASK = events.PermissionAsked(
    "key", {"toolCallId": "call", "kind": "execute"}, [{"optionId": "y", "kind": "allow_once"}]
)


@pytest.fixture
def swarm():
    return Swarm(max_running_turns=1, max_starting_agents=2)


def test_chats_get_slots_in_the_order_in_which_they_asked_also_after_a_restart(swarm):
    a, b, c = swarm.add_all("abc")
    for chat in (a, c, b):
        chat.submit("first", "script")
    a.submit("second", "script")
    assert (swarm.running, b.blocked_by, swarm.pending) == (["a"], "slot", [])
    swarm.restart()
    order = []
    while swarm.running:
        order += swarm.running
        swarm.chats[swarm.running[0]].end_turn()
    assert order == ["a", "c", "b", "a"]


def test_the_persons_prompt_waits_for_no_slot_but_takes_one(swarm):
    a, b, c = swarm.add_all("abc")
    a.submit("message", "script")
    b.submit("mine")
    c.submit("message", "script")
    a.end_turn()
    assert swarm.running == ["b"]
    b.end_turn()
    assert swarm.running == ["c"]


def test_a_turn_that_waits_for_the_person_holds_no_slot(swarm):
    a, b = swarm.add_all("ab")
    a.submit("message", "script")
    b.submit("message", "script")
    a.hear(ASK)
    assert swarm.running == ["a", "b"]


def test_a_slot_is_kept_for_a_chat_whose_agent_is_starting_and_no_other_agent_starts(swarm):
    a, b = swarm.add_all("ab", live=False)
    c = swarm.add("c")
    for chat in (a, b, c):
        chat.submit("message", "script")
    assert (swarm.starting, swarm.running) == ([a], [])
    a.hear(events.StartFailed(events.Failure("startup", "no")))
    assert swarm.starting == [b]


def test_raising_the_limit_starts_what_waits(swarm):
    for chat in swarm.add_all("abc"):
        chat.submit("message", "script")
    swarm.set_limits(max_running_turns=0)
    assert swarm.running == list("abc")


def test_agents_start_a_few_at_a_time_the_persons_first_each_with_its_whole_time(swarm):
    a, b, c, d = swarm.add_all("abcd", live=False)
    for chat in (a, b, c):
        chat.run(lifecycle.ask_for_agent)
    d.submit("mine")
    assert (swarm.starting, d.summary["status"], d.chat.timers) == ([a, b], "running", {})
    swarm.now += 50_000
    a.hear(READY)
    assert swarm.starting == [b, d]
    assert d.chat.timers["startup"].due == swarm.now + lifecycle.STARTUP_MS


def test_one_cause_of_failed_starts_is_one_row_and_one_ping():
    swarm = Swarm()
    for name, why in (("a", "gone"), ("b", "gone"), ("c", "other")):
        swarm.add(name, live=False).submit("mine")
        swarm.chats[name].hear(events.StartFailed(events.Failure("startup", why)))
    assert (swarm.pending, swarm.pings) == ([("held", ["a", "b"]), ("held", ["c"])], ["held"] * 2)
    assert swarm.rows[0]["remedies"] == [f"acpmuxctl session start {name}" for name in "ab"]


def test_a_reboot_that_fails_many_turns_is_one_row_and_one_ping():
    swarm = Swarm()
    for chat in swarm.add_all("abc"):
        chat.submit("mine")
        chat.exit_agent(by_reboot=True)
    assert swarm.pending == [("failed", list("abc"))]
    assert [ping for chat in swarm.chats.values() for ping in chat.pings] == ["failed"]


def test_a_family_has_three_generations_and_forty_chats():
    admission.check_depth(LIMITS, 3)
    admission.check_family_size(LIMITS, 39)
    with refused("limit.family_too_deep"):
        admission.check_depth(LIMITS, 4)
    with refused("limit.family_too_large"):
        admission.check_family_size(LIMITS, 40)
