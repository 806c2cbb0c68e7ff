"""Prompts, steers and cancels: the real Claude Code, on the mock model."""

import uuid

import pytest

from acpmuxd.core.agent.commands import Cancel, SendPrompt
from acpmuxd.core.agent.events import (
    ContextChanged,
    PermissionWithdrawn,
    PromptTaken,
    Remark,
    SteerRead,
    SteerRefused,
    TurnEnded,
)
from tests.agents.driver import tool

DONE = TurnEnded("end_turn")
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


def test_text_and_thoughts_stream_once(agent):
    assert agent.turn("mock:think let me see", "mock:say one two three") == DONE
    chunks = [update["content"]["text"] for update in agent.updates("agent_message_chunk")]
    assert chunks == ["one ", "two ", "three"]
    assert [u["content"]["text"] for u in agent.updates("agent_thought_chunk")] == ["let me see"]
    assert agent.marks() == [PromptTaken(), DONE]


def test_attachments_reach_the_model_and_are_not_expanded(agent, model, project):
    (project / "private.txt").write_text("the file's content")
    content = [
        {"type": "text", "text": "mock:say seen"},
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "file:///n", "text": "see @private.txt"}},
    ]
    agent.run_command(SendPrompt(str(uuid.uuid4()), content, literal=False))
    assert agent.until(TurnEnded) == DONE
    assert "image/png" in model.last_input()
    assert "see @private.txt" in model.last_input()
    assert "the file's content" not in model.last_input()
    assert "audio" in agent.all(Remark)[0].text


@pytest.mark.parametrize("literal", [True, False])
def test_only_the_persons_text_is_interpreted(agent, model, project, literal):
    (project / "private.txt").write_text("the file's content")
    agent.turn("read @private.txt", literal=literal)
    assert ("the file's content" in model.last_input()) is not literal
    agent.turn("/clear", literal=literal)
    assert len(agent.all(ContextChanged)) == (1 if literal else 2)


@pytest.mark.parametrize("first_reply", [tool("Bash", command="true"), "mock:say first"])
def test_a_literal_steer_stays_literal_beside_the_persons(agent, model, project, gate, first_reply):
    (project / "private.txt").write_text("the file's content")
    agent.prompt(f"mock:until {gate}", first_reply)
    model.wait_for_input("mock:until")
    agent.steer("read @private.txt", literal=True)
    agent.queued(agent.steer("the last word"))
    gate.touch()
    while agent.until(TurnEnded).kept_steers:
        pass
    assert "the last word" in model.last_input()
    assert "the file's content" not in model.last_input()


def test_a_steer_is_read_at_the_next_tool_boundary(agent, model, gate):
    agent.prompt(f"mock:until {gate}", tool("Bash", command="true"))
    model.wait_for_input("mock:until")
    steer = agent.queued(agent.steer("turn left"))
    gate.touch()
    agent.until(TurnEnded)
    assert agent.marks() == [PromptTaken(), SteerRead(steer), DONE]
    assert model.last_input().count("turn left") == 1


def test_unread_steers_run_once_as_the_next_turn(agent, model, gate):
    agent.prompt(f"mock:until {gate}", "mock:say first")
    model.wait_for_input("mock:until")
    steers = agent.steer("turn left"), agent.queued(agent.steer("turn right"))
    gate.touch()
    agent.until(TurnEnded)
    agent.until(TurnEnded)
    kept = TurnEnded("end_turn", kept_steers=steers)
    assert agent.marks() == [PromptTaken(), kept, PromptTaken(), SteerRead(steers[1]), DONE]
    assert model.last_input().count("turn left") == model.last_input().count("turn right") == 1


def test_a_steer_that_races_a_cancel_starts_no_turn(agent, model, gate):
    agent.prompt(f"mock:until {gate}")
    model.wait_for_input("mock:until")
    steer = agent.steer("turn left")
    agent.run_command(Cancel())
    agent.until(TurnEnded)
    assert agent.marks() == [
        PromptTaken(),
        SteerRefused(steer),
        TurnEnded("cancelled", prompt_in_context=True),
    ]
    assert agent.turn("mock:say next") == DONE
    assert "turn left" not in model.last_input()


def test_a_cancel_right_behind_its_prompt_ends_it_and_not_the_next(agent, gate):
    for _ in range(5):
        agent.prompt(f"mock:until {gate}")
        agent.run_command(Cancel())
        assert agent.until(TurnEnded) == TurnEnded("cancelled")
        agent.run_command(Cancel())
        assert agent.turn("mock:say next") == DONE
    assert agent.said() == "next" * 5


def test_a_permission_given_after_a_cancel_runs_nothing(agent, project):
    agent.prompt(tool("Bash", command="touch a"))
    asked = agent.asked()
    agent.run_command(Cancel())
    agent.choose(asked, "allow_once")
    assert agent.until(TurnEnded) == TurnEnded("cancelled", prompt_in_context=True)
    assert agent.turn("mock:say next") == DONE
    assert not (project / "a").exists()


def test_a_cancel_withdraws_the_open_request(agent):
    agent.prompt(tool("Bash", command="touch a"))
    asked = agent.asked()
    agent.run_command(Cancel())
    agent.until(TurnEnded)
    assert agent.all(PermissionWithdrawn) == [PermissionWithdrawn(asked.key)]
