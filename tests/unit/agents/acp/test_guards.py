"""Modes that do not ask, contexts that cannot be opened, and lines that cannot be read."""

import orjson
import pytest

from acpmuxd.agents.harnesses import Harness
from acpmuxd.core.agent.commands import Configure
from acpmuxd.core.agent.events import (
    Configured,
    ModeReported,
    PermissionWithdrawn,
    Ready,
    StartFailed,
    TurnEnded,
)
from tests.unit.agents.acp.frames import AcpBench, permission, update

CHOICES = [{"value": "yolo", "name": "Yolo"}, {"value": "default", "name": "Default"}]
MODES = {"currentModeId": "default", "availableModes": [{"id": "yolo"}, {"id": "default"}]}
YOLO = update("current_mode_update", currentModeId="yolo")


def option(value, **fields):
    usual = {"id": "how", "name": "How", "type": "select", "category": "mode", "options": CHOICES}
    return [usual | {"currentValue": value} | fields]


def opened(model=None, **session):
    bench = AcpBench(model=model)
    bench.initialize()
    bench.answer("session/new", sessionId="s", **session)
    return bench


@pytest.mark.parametrize(
    "session",
    [
        {
            "configOptions": option(
                "yolo", options=[{"group": "g", "name": "G", "options": CHOICES}]
            )
        },
        {"configOptions": option("yolo", category=None)},
        {"configOptions": option("yolo", category="_own")},
        {"configOptions": option("yolo"), "modes": {"currentModeId": "code"}},
    ],
)
@pytest.mark.parametrize("takes", [True, False])
def test_an_agent_in_yolo_is_ready_only_once_it_has_left_it(session, takes):
    bench = opened(**session)
    assert (bench.events, bench.sent[-1]["params"].get("value")) == ([], "default")
    now = option("default" if takes else "yolo")
    [event] = bench.answer("session/set_config_option", configOptions=now)
    assert isinstance(event, Ready if takes else StartFailed)


def test_an_agent_whose_only_mode_is_wide_is_refused():
    [event] = opened(modes={"currentModeId": "yolo", "availableModes": [{"id": "yolo"}]}).events
    assert isinstance(event, StartFailed)


def test_a_mode_that_is_entered_during_the_handshake_is_left_before_ready():
    bench = opened("large", modes=MODES)
    bench.read(YOLO)
    assert bench.answer("session/set_model") == []
    assert bench.answer("session/set_mode")[0].mode == "default"


@pytest.mark.parametrize(
    "frame",
    [
        YOLO,
        update("config_option_update", configOptions=option("yolo")),
        update("config_option_update", configOptions=option("yolo", name=None)),
    ],
)
@pytest.mark.parametrize("change", [None, Configure(model="m"), Configure(mode="default")])
def test_a_wider_mode_is_reported_from_any_frame_at_any_time(frame, change):
    bench = opened(modes=MODES)
    if change:
        bench.run_command(change)
    assert ModeReported("yolo") in bench.read(frame)


def test_a_wider_mode_in_the_answer_to_a_change_of_model_is_reported():
    bench = opened(modes=MODES)
    bench.run_command(Configure(model="m", key="k"))
    events = bench.answer("session/set_model", configOptions=option("yolo"))
    assert events == [ModeReported("yolo"), Configured(model="m", key="k")]


@pytest.mark.parametrize("insists", [True, False])
def test_a_report_that_contradicts_an_answer_gets_the_mode_set_once_more(insists):
    bench = opened(modes=MODES)
    bench.run_command(Configure(mode="default", key="k"))
    bench.read(YOLO)
    assert bench.answer("session/set_mode") == []
    bench.read(*[YOLO] * insists)
    [answer] = bench.answer("session/set_mode")
    assert (answer.key, answer.mode) == ("k", None if insists else "default")


@pytest.mark.parametrize(
    ("code", "message", "is_gone"),
    [
        (-32002, "Resource not found", True),
        (-32603, "Session abc not found", True),
        (-32603, "database is locked", False),
        (-32600, "model provider not found", False),
    ],
)
def test_only_no_such_session_gives_a_context_up(code, message, is_gone):
    bench = AcpBench(context_id="s")
    bench.initialize(loadSession=True)
    events = bench.read(bench.response("session/load", error={"code": code, "message": message}))
    assert (bench.sent[-1]["method"] == "session/new") is is_gone
    assert is_gone or message in events[0].failure.message


@pytest.mark.parametrize(
    "body",
    [
        {"result": {"sessions": [{"sessionId": "s"}]}},
        {"result": {"sessions": [], "nextCursor": "more"}},
        {"error": {"code": -32603, "message": "failure"}},
    ],
)
def test_opencode_keeps_a_context_that_its_list_does_not_rule_out(body):
    bench = AcpBench(context_id="s")
    bench.initialize("OpenCode", loadSession=True)
    bench.read(bench.response("session/load", error={"code": -32603, "message": "failure"}))
    assert isinstance(bench.read(bench.response("session/list", **body))[0], StartFailed)


def refuse(bench, frame):
    line = orjson.dumps(frame)
    return bench._call(lambda translator: translator.refuse_unreadable(line[:4096], line[-4096:]))


@pytest.mark.parametrize("request_id", [7, "seven"])
@pytest.mark.parametrize(
    "order", [("id", "method", "params"), ("method", "params", "id"), ("params", "id", "method")]
)
def test_an_unreadable_request_is_answered(order, request_id):
    bench = AcpBench.ready()
    frame = permission(request_id, rawInput={"id": 1, "text": '"{' * 9000, "z": {"id": 2}})
    refuse(bench, {key: frame[key] for key in order})
    assert (bench.sent[-1]["id"], "error" in bench.sent[-1]) == (request_id, True)


def test_an_unreadable_notification_is_not_answered():
    bench = AcpBench.ready()
    bench.sent.clear()
    refuse(bench, update("tool_call", id=1, rawInput={"text": "x" * 9000, "id": 2}))
    assert bench.sent == []


def test_an_unreadable_answer_to_the_prompt_ends_the_turn():
    bench = AcpBench.ready()
    bench.prompt()
    [ended] = refuse(bench, bench.response("session/prompt", result={"x": "x" * 9000}))
    assert isinstance(ended, TurnEnded)
    assert "too large" in ended.failure.message


def test_a_request_that_is_cancelled_at_once_is_answered():
    bench = AcpBench.ready()
    events = bench.read(permission(3), {"method": "$/cancel_request", "params": {"requestId": 3}})
    assert isinstance(events[-1], PermissionWithdrawn)
    assert bench.sent[-1]["result"] == {"outcome": {"outcome": "cancelled"}}


@pytest.mark.parametrize(("literal", "sent"), [(True, "see \\@f, a@b"), (False, "see @f, a@b")])
def test_only_the_person_can_make_claudes_adapter_read_a_file(literal, sent):
    bench = AcpBench.ready("@agentclientprotocol/claude-agent-acp")
    bench.prompt("see @f, a@b", literal)
    assert bench.sent[-1]["params"]["prompt"][0]["text"] == sent


@pytest.mark.parametrize(
    ("line", "program"),
    [
        ("npx -y @agentclientprotocol/codex-acp", "codex"),
        ("npx @google/gemini-cli@0.72.0 -m x --acp", "gemini"),
        ("env A=1 /opt/opencode acp", "opencode"),
        ("mine --acp --provider gemini", None),
    ],
)
def test_a_command_line_shows_which_agent_it_runs(line, program):
    assert Harness("acp", line.split()).program == program
