"""Usage, budgets and pause: what may start, what is cut short, and what goes on afterwards."""

import pytest

from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.agent.commands import Cancel, SendSteer
from acpmuxd.core.limits import amounts, pause
from tests.support.step_context import DAY_MS
from tests.unit.core.swarm import Swarm

CANCELLED = events.TurnEnded("cancelled")


@pytest.fixture
def swarm():
    return Swarm()


@pytest.fixture
def family(swarm):
    lead = swarm.add("lead")
    return lead, swarm.add("child", parent="lead"), swarm.add("grandchild", parent="child")


def test_a_figure_that_the_agent_does_not_give_is_null_and_a_death_marks_the_turn(swarm):
    a = swarm.add("a")
    for prompt_id, end in (("first", a.end_turn), ("second", a.exit_agent)):
        a.submit(prompt_id)
        a.spend(tokens=7)
        end()
    used = [result["usage"] for result in a.records("turn_result")]
    assert [(u["inputTokens"], u["costUsd"], u["incomplete"]) for u in used] == [
        (7, None, False),
        (7, None, True),
    ]
    assert (a.summary["usage"]["inputTokens"], a.summary["usage"]["turns"]) == (14, 2)


def test_a_spent_budget_lets_only_the_persons_prompts_start_in_its_tree(swarm, family):
    lead, child, grandchild = family
    lead.set_budget("1usd")
    grandchild.submit("mine")
    for _ in range(10):
        grandchild.spend(cost=0.1)
    grandchild.end_turn()
    swarm.restart()
    for chat in (lead, child, swarm.add("outsider")):
        chat.submit("message", "script")
    grandchild.submit("mine again")
    assert (swarm.running, child.blocked_by) == (["grandchild", "outsider"], "budget")
    assert (swarm.pending, swarm.pings) == ([("budget", ["child", "lead"])], ["budget"])
    assert swarm.rows[0]["hint"] == "acpmuxctl session set lead --budget 2usd"
    lead.set_budget("2usd")
    assert (len(swarm.running), swarm.pending) == (4, [])


def test_a_budget_of_turns_lets_exactly_that_many_start_and_finish(swarm, family):
    family[0].set_budget("2turns")
    for chat in family:
        chat.submit("message", "script")
    assert swarm.running == ["lead", "child"]
    assert not any("wrap_up" in chat.chat.timers for chat in family)


def test_a_running_turn_is_asked_once_then_cut_and_continued_but_not_the_persons(swarm, family):
    lead, child, _ = family
    lead.set_budget("100tok")
    lead.submit("mine")
    child.submit("the-task", "script")
    child.say("On it.")
    lead.spend(tokens=100)
    child.spend(tokens=1)
    child.submit("urgent", "script", steer=True)
    assert (len(child.commands_of(SendSteer)), lead.commands_of(SendSteer)) == (1, [])
    assert (child.fire("wrap_up"), child.commands[-1]) == (300, Cancel())
    child.hear(CANCELLED)
    assert (child.blocked_by, child.waiting) == ("budget", [("the-task", None), ("urgent", None)])
    lead.set_budget("none")
    assert (child.running, "[message from script" in child.heard[-1]) == (["the-task"], False)


def test_the_daily_budget_ends_at_midnight():
    swarm = Swarm(daily_budget=amounts.parse("10tok"))
    a = swarm.add("a")
    a.submit("first", "script")
    a.spend(tokens=10)
    a.end_turn()
    a.submit("second", "script")
    assert (a.summary["blockedUntil"], swarm.pending) == (DAY_MS, [("budget", ["a"])])
    a.fire("unblock")
    assert (a.running, swarm.pending) == (["second"], [])


def test_a_chat_that_a_budget_cannot_count_is_named_once(swarm, family):
    lead, child, _ = family
    lead.set_budget("1usd")
    for prompt_id in "xy":
        child.submit(prompt_id)
        child.spend(tokens=5)
        child.end_turn()
    (remark,) = child.records("remark")
    assert "cannot count child" in remark["text"]
    assert swarm.host.budgets["lead"].uncounted == ["child"]


def test_a_pause_lets_the_turn_finish_and_starts_nothing_else(swarm):
    a = swarm.add("a")
    a.submit("running")
    a.run(pause.pause, now=False)
    a.submit("message", "script", steer=True)
    a.submit("mine")
    a.end_turn()
    assert (a.blocked_by, len(a.waiting), swarm.pending) == ("paused", 2, [])
    a.run(pause.resume)
    assert a.running == ["mine"]


@pytest.mark.parametrize("ending", ["obeys", "ignores"])
def test_pause_now_cuts_the_turn_holds_nothing_and_resume_continues_it(swarm, ending):
    a = swarm.add("a", context_id="kept")
    a.submit("fix-the-bug")
    a.say("On it.")
    a.submit("message", "script")
    a.run(pause.pause, now=True)
    if ending == "obeys":
        a.hear(CANCELLED)
    else:
        a.fire("cancel")
        a.exit_agent()
    assert (a.waiting, a.pings) == ([("fix-the-bug", None), ("message", None)], [])
    a.run(pause.resume)
    swarm.ready_all()
    assert (a.running, "Go on with" in a.heard[-1]) == (["fix-the-bug"], True)


def test_a_turn_that_finishes_before_the_cut_reaches_it_is_not_continued(swarm):
    a = swarm.add("a")
    a.submit("mine")
    a.run(pause.pause, now=True)
    a.end_turn()
    assert (a.prompts["mine"].state.stop_reason, a.waiting) == ("end_turn", [])


def test_the_persons_own_cancel_of_a_cut_turn_ends_it_for_good(swarm):
    a = swarm.add("a")
    a.submit("mine")
    a.run(pause.pause, now=True)
    a.run(cancels.cancel)
    a.hear(CANCELLED)
    assert (a.prompts["mine"].state.stop_reason, a.waiting) == ("cancelled", [])


@pytest.mark.parametrize("brake", ["paused", "budget"])
def test_a_turn_that_the_agent_starts_against_a_brake_is_cancelled(swarm, brake):
    a = swarm.add("a")
    if brake == "paused":
        a.run(pause.pause, now=False)
    else:
        a.spend(tokens=1)
        a.set_budget("1tok")
    for _ in range(2):
        a.hear(events.BackgroundTurnStarted("scheduled"))
        a.hear(events.BackgroundTurnEnded())
    assert (a.commands, a.blocked_by, len(a.waiting)) == ([Cancel()] * 2, brake, 1)


def test_closing_and_opening_a_chat_does_not_end_its_pause(swarm):
    a = swarm.add("a", live=False)
    a.run(pause.pause, now=False)
    a.run(lifecycle.close)
    a.run(lifecycle.reopen)
    assert (a.blocked_by, swarm.starting) == ("paused", [])
