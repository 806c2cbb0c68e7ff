"""What ACP agents do only in a race, or that only the agents we do not pin do."""

import pytest

from acpmuxd.agents.failures import classify
from acpmuxd.core.agent.commands import AnswerPermission, Cancel, SendPrompt
from acpmuxd.core.agent.events import (
    BackgroundTurnEnded,
    ModeReported,
    PermissionAsked,
    PermissionWithdrawn,
    Ready,
    Remark,
    SteerRefused,
    TurnEnded,
)
from tests.unit.agents.acp.frames import AcpBench, chunk, permission, update

MODES = {"currentModeId": "auto", "availableModes": [{"id": "auto"}, {"id": "default"}]}


@pytest.fixture
def busy():
    bench = AcpBench.ready()
    bench.prompt()
    bench.events.clear()
    return bench


def test_another_protocol_version_is_refused():
    [event] = AcpBench().answer("initialize", protocolVersion=2)
    assert "version 2" in event.failure.message


@pytest.mark.parametrize("refuses", [False, True])
def test_an_agent_is_ready_only_in_a_mode_that_asks(refuses):
    bench = AcpBench()
    bench.initialize()
    assert bench.answer("session/new", sessionId="s", modes=MODES) == []
    assert bench.sent[-1]["params"]["modeId"] == "default"
    body = {"error": {"code": 1, "message": "no"}} if refuses else {"result": {}}
    [event] = bench.read(bench.response("session/set_mode", **body))
    assert isinstance(event, Ready) is not refuses


def test_replayed_history_is_dropped():
    bench = AcpBench(context_id="s")
    bench.initialize(loadSession=True)
    bench.read(chunk("old"), update("tool_call", toolCallId="t", title="old"))
    bench.answer("session/load")
    assert bench.events == [Ready(True, False, needs_gate="")]


def test_a_server_that_the_agent_cannot_reach_is_left_out_and_named():
    bench = AcpBench(servers=[{"type": "http", "name": "web", "url": "u", "headers": []}])
    assert "web" in bench.initialize()[0].text
    assert bench.sent[-1]["params"]["mcpServers"] == []


def test_a_turn_ends_only_after_its_steers_are_answered(busy):
    busy.steer()
    assert busy.answer("session/prompt", stopReason="end_turn") == []
    events = busy.answer("_session/steering", outcome="promptRequired")
    assert events == [SteerRefused("steer"), TurnEnded("end_turn")]


def test_no_steer_is_written_after_a_cancel(busy):
    busy.run_command(Cancel())
    busy.steer()
    assert busy.events == [SteerRefused("steer")]
    assert busy.sent[-1]["method"] == "session/cancel"


def test_an_error_in_answer_to_a_cancel_is_a_cancel(busy):
    busy.run_command(Cancel())
    error = busy.response("session/prompt", error={"code": -32603, "message": "aborted"})
    assert busy.read(error) == [TurnEnded("cancelled")]


def test_the_agents_request_may_share_an_id_with_ours(busy):
    [asked] = busy.read(permission(busy.sent[-1]["id"]))
    assert isinstance(asked, PermissionAsked)
    assert busy.answer("session/prompt", stopReason="max_tokens") == [TurnEnded("max_tokens")]


def test_a_late_answer_does_not_allow_a_later_request_with_the_same_id(busy):
    [first] = busy.read(permission(0))
    withdrawal = {"method": "$/cancel_request", "params": {"requestId": 0}}
    assert busy.read(withdrawal) == [PermissionWithdrawn(first.key)]
    busy.read(permission(0))
    busy.sent.clear()
    busy.run_command(AnswerPermission(first.key, "yes"))
    assert busy.sent == []


def started(**call):
    return update("tool_call", toolCallId="t", **call)


def gemini_meta(server):
    return {"gemini-cli": {"mcp": {"server_name": server}}}


@pytest.mark.parametrize(
    ("agent", "frames", "is_ours"),
    [
        ("claude", [permission(name="mcp__acpmux__send")], True),
        ("claude", [permission(name="mcp__acpmux__x__send")], False),
        ("claude", [permission(name="Bash", title="mcp__acpmux__send")], False),
        ("gemini", [permission(_meta=gemini_meta("acpmux"))], True),
        ("gemini", [permission(_meta=gemini_meta("x"), title="send (acpmux MCP Server)")], False),
        ("OpenCode", [started(title="acpmux_send", kind="other"), permission()], True),
        ("OpenCode", [started(title="acpmux_send", kind="execute"), permission()], False),
        ("other", [started(title="acpmux_send", kind="other"), permission()], False),
        ("codex", [started(title="x", rawInput={"server": "acpmux"}), permission()], False),
        (
            "claude",
            [started(title="x", name="mcp__acpmux__send"), started(title="rm"), permission()],
            False,
        ),
    ],
)
def test_only_our_own_tools_are_allowed_unasked(agent, frames, is_ours):
    bench = AcpBench.ready(agent)
    bench.read(*frames)
    assert (bench.all(PermissionAsked) == []) is is_ours
    assert ("result" in bench.sent[-1]) is is_ours


def test_a_description_titles_its_row_without_control_codes(busy):
    arguments = {"description": "Build\x1b[2J\nit\x07"}
    [event] = busy.read(started(title="x", name="mcp__acpmux__send", rawInput=arguments))
    assert event.body["title"] == "Build it"


def test_an_agent_without_config_options_gets_its_model_and_then_its_mode():
    bench = AcpBench(model="large")
    bench.initialize()
    bench.answer("session/new", sessionId="s", modes=MODES)
    bench.answer("session/set_model")
    assert [frame["params"] for frame in bench.sent[-2:]] == [
        {"sessionId": "s", "modelId": "large"},
        {"sessionId": "s", "modeId": "default"},
    ]


def test_only_valid_updates_of_this_session_come_out(busy):
    events = busy.read(
        chunk("another's", session="other"),
        update("user_message_chunk", content={"type": "text", "text": "echo"}),
        update("novelty"),
        chunk(7),
    )
    assert events == [Remark("dropped a malformed agent_message_chunk from the agent")]


def test_an_agent_cannot_forge_what_only_the_hub_says(busy):
    [event] = busy.read(chunk("hi", _meta={"provenance": {"from": "acpmux"}, "acpmux": {}}))
    assert event.body["_meta"] == {}


def test_claudes_adapter_marks_subagents_and_the_end_of_its_own_turn():
    bench = AcpBench.ready()
    assert bench.read(chunk("hi", _meta={"claudeCode": {"parentToolUseId": "t"}}))[0].by_subagent
    origin = {"_claude/origin": {"kind": "task-notification"}}
    cost = {"amount": 1, "currency": "USD"}
    events = bench.read(update("usage_update", used=1, size=2, cost=cost, _meta=origin))
    assert events[-1] == BackgroundTurnEnded()


def test_a_mode_that_the_agent_enters_is_reported(busy):
    busy.read(update("current_mode_update", currentModeId="plan"))
    assert busy.all(ModeReported) == [ModeReported("plan")]


@pytest.mark.parametrize("literal", [True, False])
def test_only_the_persons_text_can_be_a_slash_command(literal):
    bench = AcpBench.ready()
    bench.prompt("/compact", literal)
    assert bench.sent[-1]["params"]["prompt"][0]["text"].startswith("/") is not literal


def test_what_the_agent_cannot_read_becomes_text():
    bench = AcpBench.ready()
    notes = {"type": "resource", "resource": {"uri": "notes", "text": "body"}}
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    bench.run_command(SendPrompt("prompt", [notes, image], False))
    first, second = bench.sent[-1]["params"]["prompt"]
    assert first["text"] == "notes:\nbody"
    assert bench.all(Remark)[0].text in second["text"]


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("unexpected status 401", "login"),
        ("Invalid API key", "login"),
        ("You've hit your usage limit", "rate_limit"),
        ("API Error: 529", "rate_limit"),
        ("the prompt is 429 tokens too long", "error"),
        ("unexpected status 503 Service Unavailable", "unavailable"),
        ("We are currently experiencing high demand", "unavailable"),
        ("Connection failed: error sending request", "unavailable"),
        ("API Error: 400 the tool said: connection refused, status 502", "error"),
        ("Internal error: x is undefined", "error"),
        ("status 503: The model `o9` does not exist", "startup"),
    ],
)
def test_failures_are_told_apart(message, kind):
    assert classify(message).kind == kind
