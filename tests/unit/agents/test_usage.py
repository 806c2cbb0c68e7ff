"""Usage and work, in the cases that the real agents do not show on demand."""

import pytest

from acpmuxd.agents.translator import Setup
from acpmuxd.core.agent.events import (
    BackgroundTurnEnded,
    BackgroundTurnStarted,
    Failure,
    TurnEnded,
    UsageReported,
    Worked,
)
from acpmuxd.core.limits.counters import Usage
from tests.unit.agents.acp.frames import AcpBench, update
from tests.unit.agents.bench import Bench
from tests.unit.agents.claude.frames import (
    HANDSHAKE,
    INIT,
    ClaudeBench,
    result,
    say,
    stream,
    tool_use,
)

CODEX = "@agentclientprotocol/codex-acp"


def reports(bench):
    return [event.usage for event in bench.all(UsageReported)]


def restoring(bench_type, kind, **setup):
    bench = bench_type.__new__(bench_type)
    Bench.__init__(bench, kind, Setup("/", [], ["acpmuxctl"], "s", None, None, **setup))
    return bench


def call(model, given, produced):
    message = {"id": "m", "model": model, "usage": {"input_tokens": given, "output_tokens": 1}}
    end = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": produced}}
    return stream(type="message_start", message=message), stream(type="message_delta", **end)


def totals(model, given, produced, **fields):
    return result(modelUsage={model: {"inputTokens": given, "outputTokens": produced}}, **fields)


@pytest.mark.parametrize("answered_as", ["opus", "a-gateways-name"])
def test_a_result_adds_only_what_no_call_showed(answered_as):
    bench = ClaudeBench.ready()
    bench.read(INIT, *call(answered_as, 10, 5), totals("opus[1m]", 30, 6))
    assert reports(bench) == [Usage(10, 5), Usage(20, 1)]


def test_tokens_that_a_result_lacks_are_not_counted_again_with_the_next():
    bench = ClaudeBench.ready()
    bench.read(*call("opus", 10, 5), *call("opus", 10, 5), totals("opus", 10, 5))
    bench.read(totals("opus", 21, 10))
    assert sum(reports(bench), Usage()) == Usage(21, 10)


def test_each_block_of_a_subagents_message_does_not_count_its_call_again():
    bench, block = ClaudeBench.ready(), say("hi", parent="t")
    block["message"] |= {"model": "haiku", "usage": {"input_tokens": 7, "output_tokens": 1}}
    bench.read(block, block)
    assert bench.all(UsageReported) == [UsageReported(Usage(7), "haiku")]


def test_a_call_that_broke_off_reports_no_output_until_the_model_answers():
    bench = ClaudeBench.ready()
    bench.read(call("opus", 10, 5)[0], totals("opus", 10, 1, is_error=True))
    assert reports(bench) == [Usage(10)]
    bench.read(*call("opus", 10, 5), totals("opus", 20, 6))
    assert sum(reports(bench), Usage()) == Usage(20, 6)


def test_restored_totals_are_not_counted_even_if_claude_code_will_not_name_them():
    bench = restoring(ClaudeBench, "claude")
    for subtype, answer in HANDSHAKE.items():
        bench.answer(subtype, **answer)
    bench.answer("get_usage")
    bench.read(*call("opus", 10, 5), totals("opus", 910, 905), totals("opus", 911, 905))
    assert sum(reports(bench), Usage()) == Usage(11, 5)


def test_an_own_run_that_meets_an_outage_is_a_failed_background_turn():
    bench = ClaudeBench.ready()
    error = say("down") | {"is_api_error_message": True, "error": "server_error"}
    bench.read(INIT, error, result(is_error=True, result="down"))
    failure = Failure("unavailable", "down", prompt_in_context=True)
    assert bench.marks() == [BackgroundTurnStarted("system"), BackgroundTurnEnded(failure)]


@pytest.mark.parametrize(
    ("given", "produced", "total"),
    [(100, 20, 120), (30, 20, 120), (30, 15, 120)],
    ids=["as in ACP", "cache apart", "cache and thoughts apart"],
)
def test_no_token_is_in_two_fields(given, produced, total):
    bench = AcpBench.ready()
    bench.prompt()
    usage = {"inputTokens": given, "outputTokens": produced, "totalTokens": total}
    usage |= {"cachedReadTokens": 70, "thoughtTokens": 5}
    bench.answer("session/prompt", stopReason="end_turn", usage=usage)
    assert reports(bench) == [Usage(30, 20, 70)]


def test_claude_agent_acp_is_counted_by_model_with_its_side_calls():
    bench = AcpBench.ready("@agentclientprotocol/claude-agent-acp")
    bench.prompt()
    counts = {"totalTokens": 33, "inputTokens": 20, "cachedInputTokens": 3, "outputTokens": 10}
    meta = {"quota": {"model_usage": [{"model": "opus", "token_count": counts}]}}
    bench.answer("session/prompt", usage={"totalTokens": 15}, _meta=meta)
    assert bench.all(UsageReported) == [UsageReported(Usage(20, 10, 3), "opus")]


@pytest.mark.parametrize(
    ("amount", "currency", "costs"),
    [(5, "USD", [2]), (3, "USD", []), (1, "USD", [1]), (5, "credits", []), (1e300, "USD", [])],
)
def test_a_restored_sessions_cost_counts_on_from_its_earlier_total(amount, currency, costs):
    bench = restoring(AcpBench, "acp", context_cost_usd=3)
    bench.initialize(sessionCapabilities={"resume": {}})
    bench.answer("session/resume")
    cost = {"amount": amount, "currency": currency}
    bench.read(update("usage_update", used=1, size=2, cost=cost))
    assert [usage.cost_usd for usage in reports(bench)] == costs


def test_the_calls_before_an_error_count_once_and_as_no_output():
    bench = AcpBench.ready(CODEX)
    bench.prompt()
    used = update("usage_update", used=21, size=100)
    bench.read(update("tool_call", toolCallId="t", title="ls"), used, used)
    bench.read(bench.response("session/prompt", error={"code": -32003, "message": "spent"}))
    assert reports(bench) == [Usage(21)]
    assert bench.all(TurnEnded)[0].failure == Failure("rate_limit", "spent")


@pytest.mark.parametrize(
    ("line", "is_work"),
    [
        ("make test", True),
        ("acpmuxctl send lead 'done; thanks && bye'", False),
        ('/usr/bin/acpmuxctl send lead "hi $USER" 2>&1', False),
        ("acpmuxctl ls && make", True),
        ('acpmuxctl send lead "$(make test)"', True),
        ("echo acpmuxctl", True),
    ],
)
def test_a_shell_line_is_work_unless_it_only_calls_the_hub(line, is_work):
    claude, acp = ClaudeBench.ready(), AcpBench.ready()
    claude.read(tool_use("Bash", command=line))
    acp.read(
        update("tool_call", toolCallId="t", title="bash", kind="execute"),
        update("tool_call_update", toolCallId="t", rawInput={"command": line}),
        update("tool_call_update", toolCallId="t", status="completed"),
    )
    assert len(claude.all(Worked)) == len(acp.all(Worked)) == is_work


def test_the_hubs_tools_a_tool_search_and_a_tasks_start_are_no_work():
    bench = ClaudeBench.ready()
    bench.read(tool_use("mcp__acpmux__send"), tool_use("ToolSearch"))
    bench.read(tool_use("Bash", command="make", run_in_background=True))
    assert not bench.all(Worked)
    assert Worked() in bench.read(tool_use("Read") | {"parent_tool_use_id": "parent"})
