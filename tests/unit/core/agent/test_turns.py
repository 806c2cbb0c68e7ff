"""Who may cancel what, and what a cancel holds. See docs/permissions.md and docs/digest.md."""

import pytest

from acpmuxd.core.agent import cancels
from acpmuxd.core.agent.commands import Cancel
from acpmuxd.core.queue import delivery
from tests.unit.core.builders import PERSON, MemoryChat, agent_of, refused

PARENT = agent_of("boss")


@pytest.fixture
def child():
    return MemoryChat(parent="boss")


@pytest.mark.parametrize("prompt_id", [None, "mine"])
def test_a_parent_may_not_cancel_the_persons_turn(child, prompt_id):
    child.send("mine")
    with refused("permission.person_required"):
        child.run(cancels.cancel_as, PARENT, prompt_id)


def test_a_parent_may_not_cancel_a_turn_that_the_person_has_steered(child):
    child.send("order", sender="boss")
    child.send("mine")
    assert child.run(delivery.try_steer, child.prompts["mine"])
    with refused("permission.person_required"):
        child.run(cancels.cancel_as, PARENT, None)


@pytest.mark.parametrize("prompt_id", [None, "mine"])
def test_a_parent_may_not_cancel_the_persons_prompt_while_the_agent_starts(prompt_id):
    child = MemoryChat(live=False, parent="boss")
    child.send("mine")
    with refused("permission.person_required"):
        child.run(cancels.cancel_as, PARENT, prompt_id)


def test_a_parent_withdraws_only_its_own_waiting_message_and_the_person_any(child):
    child.send("running", sender="boss")
    child.send("order", sender="boss")
    child.send("report", sender="ann")
    with refused("caller.not_allowed"):
        child.run(cancels.cancel_as, PARENT, "report")
    assert child.run(cancels.cancel_as, PARENT, "order")
    assert child.waiting == [("report", None)]
    assert child.run(cancels.cancel_as, PERSON, "report")
    assert (child.waiting, child.running, child.commands_of(Cancel)) == ([], ["running"], [])


def test_a_cancel_of_an_answered_prompt_leaves_the_next_turn_alone(child):
    child.send("first", "second")
    child.end_turn()
    assert not child.run(cancels.cancel_as, PERSON, "first")
    assert (child.running, child.commands_of(Cancel)) == (["second"], [])


def test_a_parents_cancel_ends_its_own_messages_and_holds_nobody_elses(child):
    child.send("order", sender="boss", blocked_by="recovery")
    child.send("report", sender="ann")
    assert child.running == ["order", "report"]
    assert child.run(cancels.cancel_as, PARENT, None)
    child.end_turn()
    assert child.prompts["order"].state.stop_reason == "cancelled"
    assert (child.running, child.waiting) == (["report"], [])


def test_the_persons_cancel_holds_every_message_until_their_next_prompt(child):
    child.send("running", sender="boss")
    child.send("waiting", sender="ann")
    assert child.run(cancels.cancel_as, PERSON, None)
    child.end_turn()
    assert child.waiting == [("running", "cancelled"), ("waiting", "cancelled")]
    assert (child.commands_of(Cancel), child.pending) == ([Cancel()], ["held"])
    child.send("mine")
    assert (child.waiting, child.pending) == ([("running", None), ("waiting", None)], [])
