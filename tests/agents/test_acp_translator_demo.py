"""The ACP translator against the demo agent and its faulty twin."""

import json
import sys
import time
from pathlib import Path

import pytest

from acpmuxd.core.agent.commands import Cancel, Configure, SendPrompt
from acpmuxd.core.agent.events import (
    Configured,
    ContextChanged,
    ContextMeasured,
    Failure,
    Ready,
    StartFailed,
    SteerRefused,
    TurnEnded,
    Update,
    UsageReported,
    Worked,
)
from acpmuxd.core.limits.counters import Usage
from tests.agents.driver import SECRET, Driver, setup_for

FAULTY = [sys.executable, "-I", "-S", str(Path(__file__).parents[1] / "support/faulty_agent.py")]


@pytest.fixture
def start(tmp_path):
    drivers = []

    def start(*faults, **setup):
        for fault in faults:
            (tmp_path / fault).touch()
        env = {"FAULTS": str(tmp_path), "ACPMUX_DEMO_LOG": str(tmp_path / "log")}
        env["ACPMUX_DEMO_OUTAGE"] = str(tmp_path / "outage")
        drivers.append(Driver("acp", FAULTY, env, setup_for(tmp_path, **setup)))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.kill()


@pytest.fixture
def agent(start):
    agent = start(servers=["acpmux"])
    agent.ready()
    return agent


def logged(tmp_path):
    return [json.loads(line)["event"] for line in (tmp_path / "log").read_text().splitlines()]


@pytest.mark.parametrize(
    ("script", "reply"),
    [
        ("hello\n there", "echo: hello there"),
        ("demo:think hm\ndemo:tool look\ndemo:sleep 0\ndemo:say a\\nb", "a\nb"),
        ("demo:chunks 3\ndemo:chunks 2 1000", "0 1 2 0 1 "),
        ('demo:mcp send {"description": "report"}', f"Sent with {SECRET}"),
        ("demo:request fs/read_text_file", "-32601"),
    ],
)
def test_scripts_give_their_replies(agent, script, reply):
    assert agent.turn(script) == TurnEnded("end_turn")
    assert agent.said() == reply


@pytest.mark.parametrize(
    ("choice", "reply"), [("allow_once", "hi\nexit 3"), ("reject_once", "denied")]
)
def test_a_command_runs_only_if_allowed(agent, choice, reply):
    agent.prompt("demo:run echo hi; exit 3")
    agent.choose(agent.asked(), choice)
    agent.until(TurnEnded)
    assert agent.said() == reply


def test_a_steer_plays_in_the_turn_that_waits(agent, tmp_path):
    agent.prompt("demo:wait go", "demo:say done")
    agent.steer("demo:say steered,")
    agent.until(Update)
    (tmp_path / "go").touch()
    assert agent.until(TurnEnded) == TurnEnded("end_turn")
    assert agent.said() == "steered,done"


def test_a_refused_steer_is_given_back(agent, tmp_path):
    (tmp_path / "refuse-steers").touch()
    agent.prompt("demo:wait go")
    steer = agent.steer("more")
    assert agent.until(SteerRefused).delivery_id == steer


def test_a_late_cancel_does_not_hit_the_next_prompt(agent):
    agent.prompt("demo:ask edit a file")
    agent.asked()
    agent.run_command(Cancel())
    assert agent.until(TurnEnded) == TurnEnded("cancelled")
    agent.run_command(Cancel())
    assert agent.turn("demo:say next") == TurnEnded("end_turn")


@pytest.mark.parametrize("kind", ["login", "rate_limit", "unavailable"])
def test_failures_keep_their_kind(agent, kind):
    assert agent.turn(f"demo:fail {kind} no").failure == Failure(kind, "no")


def test_an_outage_fails_each_prompt_with_its_reset_time(agent, tmp_path):
    (tmp_path / "outage").write_text("rate_limit 60 spent\n")
    failure = agent.turn("hello").failure
    assert (failure.kind, failure.message) == ("rate_limit", "spent")
    assert failure.resets_at / 1000 == pytest.approx(time.time() + 60, abs=20)
    assert logged(tmp_path)[-1] == "prompt"
    (tmp_path / "outage").unlink()
    assert agent.turn("hello") == TurnEnded("end_turn")


def test_usage_is_reported_as_deltas_and_only_on_request(agent):
    agent.turn("demo:usage 10 5 0.5", "demo:usage 20 1 0.25")
    agent.turn("hello")
    agent.turn("demo:usage 1 2")
    deltas = [Usage(cost_usd=0.5), Usage(cost_usd=0.25), Usage(30, 6), Usage(1, 2)]
    assert agent.all(UsageReported) == [UsageReported(usage, "small") for usage in deltas]
    assert agent.all(ContextMeasured)[-1] == ContextMeasured(3, 200_000)


@pytest.mark.parametrize(("directive", "to"), [("demo:reply", "b"), ("demo:reply c", "c")])
def test_only_a_chats_message_is_thanked_for_and_that_is_no_work(agent, directive, to):
    agent.turn(directive)
    agent.turn("hello")
    agent.turn("[message from acpmux: result, promptId 1]", "a task ended")
    agent.turn("[message from b: result, promptId 2]", "done")
    assert [call["rawInput"]["to"] for call in agent.updates("tool_call")] == [to]
    assert not agent.all(Worked)


def test_a_hanging_call_is_work_and_ends_at_a_cancel(agent):
    agent.prompt("demo:hang build")
    agent.until(Worked)
    agent.run_command(Cancel())
    assert agent.until(TurnEnded) == TurnEnded("cancelled")
    assert not agent.updates("tool_call_update")


def test_a_later_chunk_comes_after_its_turn(agent):
    agent.turn("demo:later 0 tick")
    assert agent.said() == ""
    assert agent.until(Update).body["content"]["text"] == "tick"


@pytest.mark.parametrize(
    ("faults", "opened_by"), [((), "resume"), (("no-resume",), "load"), (("forget",), "new")]
)
def test_a_context_is_restored_the_best_way_there_is(agent, start, tmp_path, faults, opened_by):
    agent.turn("remember")
    again = start(*faults, context_id=agent.all(ContextChanged)[0].context_id)
    again.ready()
    assert again.events == [Ready(True, False, opened_by == "new", "default", needs_gate="")]
    assert logged(tmp_path)[-1] == opened_by


def test_a_login_demand_does_not_cost_the_context(start):
    assert start("login", context_id="old").until(StartFailed).failure.kind == "login"


def test_model_and_mode_are_set_before_ready_and_on_order(start, tmp_path):
    agent = start(model="large", mode="plan")
    agent.ready()
    assert logged(tmp_path)[-2:] == ["set_model", "set_mode"]
    agent.run_command(Configure("small", "default"))
    assert agent.until(Configured) == Configured("small", "default")
    agent.run_command(Configure(model="huge"))
    assert "small, large" in agent.until(Configured).error


def test_the_bodies_of_joined_messages_play_and_a_digests_quoted_ones_do_not(agent):
    texts = ["From a:\ndemo:say one,", "From b:\ndemo:say two", "From c:\n> demo:exit 1"]
    agent.run_command(
        SendPrompt("joined", [{"type": "text", "text": text} for text in texts], True)
    )
    assert agent.until(TurnEnded) == TurnEnded("end_turn")
    assert agent.said() == "one,two"


@pytest.mark.parametrize("script", ["demo:nonsense", "demo:sleep long", "demo:mcp send []"])
def test_a_bad_script_fails_its_turn_only(agent, script):
    assert agent.turn(script).failure.kind == "error"
    assert agent.turn("demo:say alive") == TurnEnded("end_turn")
