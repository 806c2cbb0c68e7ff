"""Context, model, mode and API errors: the real Claude Code, on the mock model."""

import uuid

import pytest

from acpmuxd.core.agent.commands import Configure
from acpmuxd.core.agent.events import (
    Configured,
    ContextChanged,
    ContextGone,
    ModeReported,
    Ready,
    Remark,
    StartFailed,
    TurnEnded,
)
from tests.agents.driver import tool

DONE = TurnEnded("end_turn")


def test_a_new_process_has_the_context(agent, start, model):
    agent.turn("the word is plum")
    agent.stop()
    again = start(context_id=agent.all(ContextChanged)[0].context_id)
    assert again.turn("mock:say again") == DONE
    assert "the word is plum" in model.last_input()
    assert (again.said(), again.all(ContextChanged)) == ("again", [])


def test_a_missing_context_is_reported(start_real):
    agent = start_real("claude", context_id=str(uuid.uuid4()))
    assert agent.until(ContextGone | Ready | StartFailed) == ContextGone()


def test_model_and_mode_are_set_at_the_start_and_on_order(start, model):
    agent = start(model="haiku", mode="acceptEdits")
    assert agent.turn(tool("Bash", command="touch a")) == DONE
    assert "haiku" in model.requests[-1].body["model"]
    agent.run_command(Configure("sonnet", "default"))
    assert agent.until(Configured) == Configured("sonnet", "default")
    agent.run_command(Configure(mode="reckless"))
    assert "acceptEdits" in agent.until(Configured).error
    agent.prompt(tool("Bash", command="touch b"))
    agent.asked()
    assert "sonnet" in model.requests[-1].body["model"]


def test_a_mode_that_the_model_enters_is_reported(agent):
    agent.turn(tool("EnterPlanMode"))
    assert agent.all(ModeReported) == [ModeReported("plan")]


@pytest.mark.parametrize(("status", "kind"), [(400, "error"), (429, "rate_limit"), (401, "login")])
def test_an_api_error_fails_the_turn_and_is_no_reply(start, status, kind):
    agent = start(env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    failure = agent.turn(f"mock:error {status}").failure
    assert (failure.kind, agent.said()) == (kind, "")
    assert f"scripted {status}" in failure.message
    assert agent.turn("mock:say alive") == DONE


def test_a_refused_key_is_reported_without_waiting_out_the_retries(agent):
    assert agent.turn("mock:error 401").failure.kind == "login"
    assert len(agent.all(Remark)) == 2
    assert agent.turn("mock:error 401 1", "mock:say renewed") == DONE


def test_no_login_is_reported_with_its_remedy(start):
    failure = start(env={"ANTHROPIC_API_KEY": None}).turn("hello").failure
    assert failure.kind == "login"
    assert "claude auth login" in failure.message
