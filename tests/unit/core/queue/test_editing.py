"""Who may change what in a queue. See docs/permissions.md, and the holds in docs/digest.md."""

import pytest

from acpmuxd.core.queue import editing
from tests.unit.core.builders import PERSON, MemoryChat, agent_of, refused

HOLDS = ["failed", "cancelled", "parked", "restored"]


@pytest.fixture
def busy():
    """A chat in a turn, behind which a prompt of the person's and two messages wait."""
    chat = MemoryChat()
    chat.send("running", sender="ann")
    chat.send("first", "second", sender="ann")
    chat.send("mine")
    return chat


def hold(chat, prompt_id, held):
    chat.run(lambda step: step.hold([chat.prompts[prompt_id]], held))


def test_an_agent_may_edit_a_message_but_never_the_persons_prompt(busy):
    editing.check_editable("chat", busy.prompts["first"], by_person=False)
    editing.check_editable("chat", busy.prompts["mine"], by_person=True)
    with refused("permission.person_required"):
        editing.check_editable("chat", busy.prompts["mine"], by_person=False)


def test_nobody_may_edit_a_prompt_that_no_longer_waits(busy):
    with refused("prompt.not_waiting"):
        editing.check_editable("chat", busy.prompts["running"], by_person=True)


def test_an_agent_may_rewrite_only_its_own_message(busy):
    editing.check_rewrite(PERSON, busy.prompts["first"])
    editing.check_rewrite(agent_of("ann"), busy.prompts["first"])
    with refused("permission.person_required"):
        editing.check_rewrite(agent_of("chat"), busy.prompts["first"])


def test_no_move_puts_a_message_ahead_of_the_persons_prompt(busy):
    busy.run(editing.move, busy.prompts["second"], 1)
    busy.run(editing.move, busy.prompts["mine"], 3)
    assert [prompt.id for prompt in busy.queue] == ["mine", "second", "first"]


@pytest.mark.parametrize("held", HOLDS)
def test_the_persons_resume_frees_every_hold(busy, held):
    hold(busy, "first", held)
    busy.run(editing.resume_all, by_person=True)
    assert busy.prompts["first"].held is None


@pytest.mark.parametrize("held", ["cancelled", "restored"])
def test_an_agent_cannot_free_what_a_cancel_or_a_restore_holds(busy, held):
    hold(busy, "first", held)
    hold(busy, "second", "failed")
    with refused("permission.person_required"):
        busy.run(editing.resume, [busy.prompts["first"]], by_person=False)
    with refused("permission.person_required"):
        busy.run(editing.send_now, busy.prompts["first"], by_person=False)
    busy.run(editing.resume_all, by_person=False)
    assert busy.waiting == [("mine", None), ("first", held), ("second", None)]
