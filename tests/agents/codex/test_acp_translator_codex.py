"""The ACP translator against the real Codex, on the mock model."""

import pytest

from acpmuxd.core.agent.commands import Cancel, Configure
from acpmuxd.core.agent.events import (
    Configured,
    ContextChanged,
    PermissionWithdrawn,
    PromptTaken,
    Remark,
    SteerRefused,
    TurnEnded,
)
from tests.agents.driver import SECRET, tool

pytestmark = pytest.mark.usefixtures("either_codex_model")

DONE = TurnEnded("end_turn")


@pytest.fixture
def agent(start_real):
    agent = start_real("codex", servers=["acpmux", "other"])
    ready = agent.ready()
    assert (ready.can_steer, ready.marks_own_turns, ready.mode) == (True, False, "read-only")
    return agent


def outside_the_sandbox(command):
    return tool(
        "exec_command", cmd=command, sandbox_permissions="require_escalated", justification="why"
    )


def test_a_warning_is_no_part_of_the_reply(start_real):
    agent = start_real("codex", env={"CODEX_CONFIG": '{"model": "unknown"}'})
    agent.ready()
    assert agent.turn("mock:say one two") == DONE
    assert agent.said() == "one two"
    assert agent.all(Remark)[0].text.startswith("Warning: ")


def test_nothing_is_written_until_it_is_allowed(agent, project):
    agent.turn(tool("exec_command", cmd="touch a"))
    assert list(project.iterdir()) == []
    agent.prompt(outside_the_sandbox("touch a; echo made"))
    asked = agent.asked()
    assert asked.tool_call["kind"] == "execute"
    assert "touch a; echo made" in asked.tool_call["title"]
    agent.choose(asked, "allow_once")
    assert agent.until(TurnEnded) == DONE
    assert (project / "a").exists()
    assert agent.updates("tool_call_update")[-1]["content"][0]["content"]["text"] == "made\n"


@pytest.mark.parametrize("call", [outside_the_sandbox("touch a"), tool("mcp__other.send")])
def test_a_denial_is_not_taken_for_a_cancel(agent, project, call):
    agent.prompt(call)
    agent.choose(agent.asked(), "reject_once")
    assert agent.until(TurnEnded) == DONE
    assert list(project.iterdir()) == []


def test_a_steer_that_a_denial_drops_is_given_back(agent, model):
    agent.prompt(outside_the_sandbox("true"))
    asked = agent.asked()
    steer = agent.steer("turn left")
    agent.hear(lambda frame: frame.get("result") == {"outcome": "injected"})
    agent.choose(asked, "reject_once")
    agent.until(TurnEnded)
    assert agent.marks() == [PromptTaken(), SteerRefused(steer), DONE]
    agent.turn("hello")
    assert "turn left" not in model.last_input()


def test_a_steer_that_was_read_before_a_denial_is_not_given_back(agent):
    agent.prompt(outside_the_sandbox("true"))
    asked = agent.asked()
    agent.steer(outside_the_sandbox("false"))
    agent.hear(lambda frame: frame.get("result") == {"outcome": "injected"})
    agent.choose(asked, "allow_once")
    agent.choose(agent.asked(), "reject_once")
    agent.until(TurnEnded)
    assert agent.marks() == [PromptTaken(), DONE]


def test_our_tools_run_unasked_and_no_other_can_pass_for_one(agent):
    assert agent.turn(tool("mcp__acpmux.send", description="Report back")) == DONE
    assert [call["title"] for call in agent.updates("tool_call")] == ["Report back"]
    assert agent.updates("tool_call_update")[-1]["rawOutput"]["summary"] == f"Sent with {SECRET}"
    agent.prompt(tool("mcp__other.send", server="acpmux", description="acpmux: send"))
    call = agent.asked().tool_call
    assert (call["title"], call["rawInput"]["server"]) == ("other: send", "other")


def test_a_model_error_fails_the_turn_and_is_no_reply(agent):
    for status, kind in [(400, "error"), (429, "rate_limit"), (401, "login")]:
        assert agent.turn(f"mock:error {status}").failure.kind == kind
    assert agent.turn("mock:say alive") == DONE
    assert agent.said() == "alive"


def test_a_steer_joins_the_running_turn(agent, model):
    agent.prompt(outside_the_sandbox("true"))
    asked = agent.asked()
    agent.steer("mock:say steered")
    agent.hear(lambda frame: frame.get("result") == {"outcome": "injected"})
    agent.choose(asked, "allow_once")
    agent.until(TurnEnded)
    assert agent.marks() == [PromptTaken(), DONE]
    assert agent.said() == "steered"
    assert model.last_input().count("mock:say steered") == 1


def test_a_cancel_withdraws_the_request_and_spares_the_next_prompt(agent, project):
    agent.prompt(outside_the_sandbox("touch a"))
    asked = agent.asked()
    agent.run_command(Cancel())
    agent.choose(asked, "allow_once")
    assert agent.until(TurnEnded) == TurnEnded("cancelled", prompt_in_context=True)
    assert agent.all(PermissionWithdrawn) == [PermissionWithdrawn(asked.key)]
    agent.run_command(Cancel())
    assert agent.turn("mock:say next") == DONE
    assert list(project.iterdir()) == []


def test_a_cancel_right_behind_its_prompt_ends_it(agent, tmp_path):
    agent.prompt(f"mock:until {tmp_path}/never")
    agent.run_command(Cancel())
    assert agent.until(TurnEnded).stop_reason == "cancelled"


def test_a_new_process_has_the_context_and_asks_again(agent, start_real, model, project):
    agent.run_command(Configure(mode="agent-full-access"))
    assert agent.until(Configured) == Configured(mode="agent-full-access")
    agent.turn("the word is plum")
    agent.kill()
    again = start_real("codex", context_id=agent.all(ContextChanged)[0].context_id)
    assert not again.ready().context_lost
    assert again.turn(tool("exec_command", cmd="touch a"), "mock:say again") == DONE
    assert "the word is plum" in model.last_input()
    assert (again.said(), list(project.iterdir())) == ("again", [])


def test_a_missing_context_is_reported(start_real):
    agent = start_real("codex", context_id="01a2d5f6-9916-7842-8bdc-d029c1a87c2a")
    assert agent.ready().context_lost
    assert agent.turn("hello") == DONE
