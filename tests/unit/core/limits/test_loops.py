"""The loop counters, and what is held and freed."""

import itertools

import pytest

from acpmuxd.core.agent import events
from acpmuxd.core.limits import loops, pause
from acpmuxd.core.limits.counters import Hops
from acpmuxd.core.queue import editing
from tests.unit.core.builders import refused
from tests.unit.core.swarm import Swarm

IDS = (f"m{number}" for number in itertools.count())


def go_round(swarm, names, works=False, most=100):
    """Has each running chat write to the next in the ring. Returns how many turns ran."""
    for turns in range(most):
        if not swarm.running:
            return turns
        chat = swarm.chats[swarm.running[0]]
        if works:
            chat.hear(events.Worked())
        swarm.chats[names[(names.index(chat.name) + 1) % len(names)]].submit(next(IDS), chat)
        chat.end_turn()
    return most


@pytest.mark.parametrize("names", ["a", "ab", "abc"])
def test_chats_that_only_talk_stop_after_21_turns_with_one_row(names):
    swarm = Swarm()
    swarm.add_all(names)[0].submit("mine")
    assert go_round(swarm, names) == 21
    (row,) = swarm.rows
    assert (row["kind"], swarm.pings) == ("loop", ["loop"])
    assert sorted(row["title"].split(" is held")[0].removeprefix("A loop of ").split(", ")) == [
        *names
    ]
    assert swarm.chats[row["name"]].blocked_by == "loop"


def test_a_loop_that_is_held_in_two_places_is_one_row_whose_remedy_frees_both():
    swarm = Swarm(max_idle_hops=1)
    a, b = swarm.add_all("ab")
    a.chat.hops = b.chat.hops = Hops(1, 1)
    a.submit("x", b)
    b.submit("y", a)
    assert ([row["hint"] for row in swarm.rows], swarm.pings) == (
        ["acpmuxctl resume a b"],
        ["loop"],
    )


def test_work_starts_the_idle_count_again_but_not_the_total():
    swarm = Swarm(max_hops=50)
    swarm.add_all("ab")[0].submit("mine")
    assert go_round(swarm, "ab", works=True) == 51


def test_zero_turns_a_limit_off():
    swarm = Swarm(max_hops=0, max_idle_hops=0)
    swarm.add_all("ab")[0].submit("mine")
    assert go_round(swarm, "ab") == 100


def test_resume_and_the_persons_prompt_free_a_loop_with_its_counters_at_zero_but_no_agent_does():
    swarm = Swarm()
    a, b = swarm.add_all("ab")
    a.submit("mine")
    go_round(swarm, "ab")
    with refused("permission.person_required"):
        b.run(editing.resume, b.queue.looped[:], by_person=False)
    b.run(editing.resume_all, by_person=False)
    assert b.run(pause.resume) == 1
    assert (swarm.pending, go_round(swarm, "ab")) == ([], 21)
    a.submit("next")
    a.end_turn()
    assert (a.chat.hops, len(a.running), swarm.pending) == (Hops(), 1, [])


def test_a_held_message_neither_steers_nor_joins_a_digest_nor_blocks_others():
    swarm = Swarm(max_idle_hops=1)
    a, b = swarm.add_all("ab")
    b.chat.hops = Hops(1, 1)
    a.submit("mine")
    a.submit("looped", b, steer=True)
    a.send(*(f"m{n}" for n in range(25)), sender="script")
    a.end_turn()
    assert (a.waiting, "looped" in a.heard[-1]) == ([("looped", "loop")], False)


def test_a_turn_has_the_largest_counters_of_its_prompts_and_steers():
    swarm = Swarm()
    a = swarm.add("a")
    a.submit("mine")
    a.submit("x", "w", hops=Hops(9, 1))
    a.submit("y", "w", hops=Hops(3, 3))
    a.end_turn()
    assert a.chat.hops == Hops(9, 3)
    a.submit("z", "w", steer=True, hops=Hops(5, 5))
    assert a.chat.hops == Hops(9, 5)


def test_work_that_is_seen_just_after_its_report_still_counts():
    swarm = Swarm()
    lead, worker = swarm.add_all(["lead", "worker"])
    lead.submit("mine")
    worker.submit("task", "script", hops=Hops(15, 15))
    lead.submit("report", worker)
    swarm.now += 1
    worker.hear(events.Worked())
    lead.end_turn()
    assert (lead.chat.hops.total, lead.chat.hops.idle) == (16, 1)


def test_a_background_turn_is_a_hop_and_a_long_task_is_work():
    a = Swarm().add("a")
    a.hear(events.BackgroundTurnStarted("scheduled"))
    assert (a.chat.hops.total, a.chat.hops.idle) == (1, 1)
    assert [loops.after_task(Hops(4, 4), ms) for ms in (59_999, 60_000)] == [Hops(4, 4), Hops(4, 0)]


def test_a_held_message_that_is_superseded_does_not_ping_again():
    a = Swarm().add("a")
    for number in range(3):
        a.submit(f"m{number}", "w", hops=Hops(30, 30), supersede="progress")
    assert (a.waiting, a.pings) == ([("m2", "loop")], ["loop"])
