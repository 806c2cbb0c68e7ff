"""The translators' usage, work and failures, against the real agents."""

import time

import pytest

from acpmuxd.core.agent.events import (
    ContextChanged,
    ContextMeasured,
    StartFailed,
    TurnEnded,
    UsageReported,
    Worked,
)
from acpmuxd.core.limits.counters import Usage
from tests.agents.driver import tool
from tests.support.mock_model import TOKENS
from tests.support.real_agents import SUBSCRIPTION

NO_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "0"}


def total(*agents):
    return sum((event.usage for agent in agents for event in agent.all(UsageReported)), Usage())


def resume(start_real, harness, earlier, env=None):
    agent = start_real(harness, env, context_id=earlier.all(ContextChanged)[-1].context_id)
    assert not agent.ready().context_lost
    return agent


def test_claude_code_is_counted_once_through_compaction_resume_and_clear(start_real, model):
    first = start_real("claude")
    first.ready()
    first.turn("hello")
    cost_of_a_call = total(first).cost_usd
    assert first.all(ContextMeasured) == [
        ContextMeasured(sum(TOKENS.values()), None),
        ContextMeasured(None, 1_000_000),
    ]
    first.turn("/compact")
    first.stop()
    second = resume(start_real, "claude", first)
    second.turn("the totals of a clean exit are restored")
    second.kill()
    third = resume(start_real, "claude", first)
    for prompt in ("those of a killed process are not", "/clear", "and now they begin again"):
        third.turn(prompt)
    counted = total(first, second, third)
    assert counted.to_json().items() >= model.served().items()
    assert counted.cost_usd == pytest.approx(cost_of_a_call * len(model.answered))


def test_gemini_is_counted_with_its_cache_and_thoughts(start_real, model):
    agent = start_real("gemini")
    agent.ready()
    agent.turn(tool("list_directory", dir_path="."))
    assert total(agent).tokens == sum(model.served().values())
    assert total(agent).output_tokens == model.served()["outputTokens"]
    assert len(agent.all(Worked)) == 1


def test_a_codex_script_counts_by_the_calls_inside_it(start_real):
    agent = start_real("codex", servers=["acpmux"])
    agent.ready()
    talk = tool("exec_command", cmd="""acpmuxctl send b "it's \\"done\\"" """)
    agent.turn("mock:script text(1)", talk, tool("mcp__acpmux.send"))
    agent.turn("/compact")
    assert len(agent.updates("tool_call")) == 3
    assert not agent.all(Worked)
    agent.turn(tool("exec_command", cmd="true"))
    assert len(agent.all(Worked)) == 1


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_each_outage_has_its_kind_and_leaves_the_prompt_for_the_next_process(
    start_real, model, harness
):
    env = NO_RETRIES | SUBSCRIPTION if harness == "claude" else {}
    agent, resets_at = start_real(harness, env), int(time.time()) + 3600
    agent.ready()
    outages = [
        (lambda: model.fail_with(401), "login", None),
        (lambda: model.fail_with(500), "unavailable", None),
        (model.unplug, "unavailable", None),
        *[(lambda: model.reach_limit(resets_at), "rate_limit", resets_at * 1000)] * 2,
    ]
    for number, (begin, kind, reset) in enumerate(outages):
        begin()
        failure = agent.turn(f"prompt-{number}").failure
        assert (failure.kind, failure.resets_at, failure.prompt_in_context) == (kind, reset, True)
        model.recover()
    assert not agent.all(UsageReported)
    agent.stop() if harness == "claude" else agent.kill()
    assert resume(start_real, harness, agent, env).turn("go on") == TurnEnded("end_turn")
    assert [model.last_input().count(f"prompt-{n}") for n in range(len(outages))] == [1] * 5


@pytest.mark.parametrize(
    ("harness", "env"),
    [
        ("claude", {"ANTHROPIC_MODEL": "claude-nonesuch"}),
        ("codex", {"CODEX_CONFIG": '{"model": "nonesuch"}'}),
    ],
)
def test_an_unknown_model_is_a_failed_start(start_real, harness, env):
    agent = start_real(harness, env)
    agent.ready()
    agent.prompt("hello")
    failed = agent.until(StartFailed | TurnEnded)
    assert isinstance(failed, StartFailed)
    assert failed.failure.kind == "startup"
    assert "nonesuch" in failed.failure.message
