"""The end of a step: what a blocked step may still do, the order of commands, and the outbox."""

from typing import get_args

import pytest

from acpmuxd.core import step_loop, transitions
from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.agent.commands import Cancel, Configure, SendPrompt
from acpmuxd.core.queue import intake
from acpmuxd.core.step import StartAgent
from tests.unit.core.builders import READY, MemoryChat, make_prompt

BLOCKS = get_args(step_loop.BlockedBy)


def wake(step):
    """An empty step."""


def test_a_chat_is_admitted_only_if_nothing_blocks_the_hub_and_its_agent_has_not_exited():
    assert step_loop.admit([], agent_has_exited=False) is None
    assert step_loop.admit(["shutdown"], agent_has_exited=False) == "shutdown"
    assert step_loop.admit([], agent_has_exited=True) == "agent_exit"


@pytest.mark.parametrize("blocked_by", BLOCKS)
@pytest.mark.parametrize(("live", "starts"), [(True, SendPrompt), (False, StartAgent)])
def test_a_blocked_step_starts_nothing_and_an_empty_step_makes_up_for_it(blocked_by, live, starts):
    chat = MemoryChat(live)
    chat.send("mine", blocked_by=blocked_by)
    assert (chat.commands, chat.waiting) == ([], [("mine", None)])
    chat.run(wake)
    assert [type(command) for command in chat.commands] == [starts]


@pytest.mark.parametrize("blocked_by", BLOCKS)
def test_a_blocked_step_still_cancels_and_ends_a_turn(blocked_by):
    chat = MemoryChat()
    chat.send("first", "second")
    chat.run(cancels.cancel, blocked_by=blocked_by)
    assert chat.commands[-1] == Cancel()
    chat.run(transitions.on_agent_event, events.TurnEnded("cancelled"), blocked_by=blocked_by)
    assert (chat.running, chat.waiting) == ([], [("second", None)])


@pytest.mark.parametrize("live", [True, False])
def test_a_chat_at_rest_does_nothing_in_an_empty_step(live):
    chat = MemoryChat(live)
    chat.send("first", "second")
    step, commands = chat.new_step(), []
    outbox = step_loop.finish_step(step, None, lambda _, command: commands.append(command))
    assert (outbox, commands, step.records, step.changed_prompts) == ([], [], [], {})


def test_commands_run_in_order_with_those_that_their_events_bring():
    step, commands = MemoryChat(live=False).new_step(), []

    def run_command(step, command):
        commands.append(type(command))
        if isinstance(command, StartAgent):
            transitions.on_agent_event(step, READY)

    intake.accept(step, make_prompt("mine"))
    step.commands.append(Configure(model="small"))
    step_loop.finish_step(step, None, run_command)
    assert (commands, step.commands) == ([Configure, StartAgent, SendPrompt], [])


@pytest.mark.parametrize("blocked_by", [None, *BLOCKS])
@pytest.mark.parametrize(("parent", "receivers"), [("boss", ["boss"]), (None, [])])
def test_the_outbox_is_returned_even_by_a_blocked_step(blocked_by, parent, receivers):
    chat = MemoryChat(parent=parent)
    chat.run(lifecycle.agent_exited, "was killed", False, blocked_by=blocked_by)
    assert [outgoing.to for outgoing in chat.outbox] == receivers


def test_the_outbox_has_what_a_command_brought_about():
    step = MemoryChat(live=False, parent="boss").new_step()

    def fail_to_launch(step, command):
        if isinstance(command, StartAgent):
            lifecycle.start_failed(step, events.Failure("startup", "no such program"))

    intake.accept(step, make_prompt("order", "boss"))
    (outgoing,) = step_loop.finish_step(step, None, fail_to_launch)
    assert (outgoing.to, "no such program" in outgoing.prompt.text) == ("boss", True)
