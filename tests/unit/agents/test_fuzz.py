"""Both translators under real frames in any order, with any part replaced or missing."""

import copy
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acpmuxd.agents.dialects import open_translator, save
from acpmuxd.core.agent.commands import AnswerPermission, Cancel, Configure, SendPrompt, SendSteer
from acpmuxd.core.agent.events import PermissionAsked, PromptTaken, TurnEnded
from tests.unit.agents.acp import frames as acp
from tests.unit.agents.claude import frames as claude

JUNK = [None, True, 0, -1, 2**63, 1.5, "", "x", "٣" * 5000, [], [None], [{}], {}, {"type": []}]
TEXT = [{"type": "text", "text": "hello"}]
RULES = [{"type": "addRules", "behavior": "allow", "rules": [{"toolName": "Bash"}]}]
QUESTIONS = [{"question": "?", "options": [{"label": "a"}]}]
SELECT = {"id": "m", "name": "M", "type": "select", "currentValue": "a"}
SELECT |= {"category": "mode", "options": [{"value": "default", "name": "D"}]}

ACP_FRAMES = [
    acp.chunk("hi", messageId="m"),
    acp.chunk("Warning: x"),
    acp.chunk("hi", _meta={"claudeCode": {"parentToolUseId": "t"}}),
    acp.update(
        "tool_call",
        toolCallId="t",
        title="x",
        kind="execute",
        name="x",
        rawInput={"server": "acpmux", "arguments": {"description": "d"}},
        content=[{"type": "terminal", "terminalId": "t"}],
        locations=[{"path": "/", "line": 1}],
        _meta={"is_mcp_tool_call": True, "terminal_output_delta": {"data": "x"}},
    ),
    acp.update(
        "tool_call_update",
        toolCallId="t",
        status="completed",
        content=[{"type": "diff", "path": "/", "newText": ""}],
        rawOutput={"result": {"content": TEXT, "structuredContent": {}}},
    ),
    acp.update("plan", entries=[{"content": "x", "priority": "low", "status": "pending"}]),
    acp.update("available_commands_update", availableCommands=[{"name": "a", "description": ""}]),
    acp.update("current_mode_update", currentModeId="plan"),
    acp.update("config_option_update", configOptions=[SELECT]),
    acp.update("usage_update", used=1, size=2, cost={"amount": 1, "currency": "USD"}),
    acp.update("session_info_update", _meta={"codex": {"threadStatus": {"type": "systemError"}}}),
    acp.permission(title="x", kind="edit"),
    {"method": "$/cancel_request", "params": {"requestId": 0}},
    {"id": 1, "method": "fs/read_text_file", "params": {}},
]
ACP_ANSWERS = [
    {"result": {"stopReason": "end_turn", "outcome": "injected"}},
    {"result": {"stopReason": "cancelled", "outcome": "promptRequired"}},
    {"result": {"usage": {"totalTokens": 3, "inputTokens": 2, "cachedReadTokens": 1}}},
    {"error": {"code": -32003, "message": "no", "data": {"resetsAt": "2030-01-01T00:00:00Z"}}},
    {"error": {"code": -32000, "message": "no", "data": {"details": "why"}}},
    {
        "result": {
            "protocolVersion": 1,
            "agentCapabilities": {"loadSession": True, "promptCapabilities": {"image": True}},
            "authMethods": [{"description": "sign in"}],
            "sessionId": "s",
            "modes": {"currentModeId": "a", "availableModes": [{"id": "default"}]},
            "configOptions": [SELECT],
        }
    },
]
TOKENS = {"input_tokens": 1, "output_tokens": 2}
CLAUDE_FRAMES = [
    claude.INIT,
    *(
        claude.lifecycle(message, state)
        for message in ("prompt", "steer")
        for state in ("started", "completed", "cancelled")
    ),
    claude.stream(type="message_start", message={"id": "m", "model": "m", "usage": TOKENS}),
    claude.stream(type="message_delta", delta={"stop_reason": "end_turn"}, usage=TOKENS),
    claude.result(modelUsage={"m": {"inputTokens": 1, "costUSD": 0.5, "contextWindow": 9}}),
    {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1}},
    {"type": "conversation_reset"},
    claude.stream(type="content_block_delta", delta={"type": "text_delta", "text": "a"}),
    claude.say("hi", parent="t"),
    claude.say("no") | {"is_api_error_message": True, "error": "rate_limit"},
    claude.tool_use("Edit", file_path="/", old_string="a", new_string="b", description="d"),
    claude.tool_use("TodoWrite", todos=[{"content": "x", "status": "pending"}]),
    claude.tool_use("TaskUpdate", taskId="1", subject="x", status="deleted"),
    claude.tool_use("CronCreate"),
    claude.tool_result({"task": {"id": "1"}, "structuredContent": {"a": 1}}, content=TEXT),
    claude.result(stop_reason="end_turn"),
    claude.result(is_error=True, errors=["x"], api_error_status=429),
    claude.ABORTED,
    claude.can_use("Bash", {"command": "x", "run_in_background": True, "description": "d"}),
    claude.can_use("Bash", {"command": "x"}, permission_suggestions=RULES),
    claude.can_use("AskUserQuestion", {"questions": QUESTIONS}),
    claude.control("hook_callback", input={"tool_name": "Bash", "tool_input": {"command": "x"}}),
    {"type": "control_cancel_request", "request_id": "r"},
    claude.tasks("task"),
    claude.system("task_notification", task_id="task"),
    claude.system("api_retry", attempt=2, error="authentication_failed"),
    claude.system("status", permissionMode="plan"),
    claude.system("model_fallback", content="x"),
]
CLAUDE_ANSWERS = [
    {"subtype": "error", "error": "no"},
    {
        "subtype": "success",
        "response": {
            "claude_code_version": "2.1.358",
            "commands": [{"name": "a", "description": "b"}],
            "work_in_flight": {"session_crons": 1},
            "errors": {"server": "why"},
            "mode": "plan",
        },
    },
]


def frames_for(bench):
    """The fixed frames, and answers to the newest requests."""
    if bench.kind == "acp":
        ids = [frame["id"] for frame in bench.sent if "method" in frame and "id" in frame]
        return [{"id": n, **body} for n in ids[-2:] for body in ACP_ANSWERS] + ACP_FRAMES
    ids = [frame["request_id"] for frame in bench.sent if "request" in frame]
    responses = [{"request_id": n, **body} for n in ids[-2:] for body in CLAUDE_ANSWERS]
    return [{"type": "control_response", "response": each} for each in responses] + CLAUDE_FRAMES


def paths_in(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (key,)
            yield from ((key, *rest) for rest in paths_in(node[key]))


def damaged(frame, path, junk):
    """With `...` for junk, that part is removed."""
    frame = node = copy.deepcopy(frame)
    for key in path[:-1]:
        node = node[key]
    if junk is ...:
        del node[path[-1]]
    else:
        node[path[-1]] = copy.deepcopy(junk)
    return frame


def in_a_turn(bench):
    bench.prompt()
    bench.steer()
    return bench


def initialized(bench):
    bench.initialize()
    return bench


CODEX = "@agentclientprotocol/codex-acp"
STARTS = {
    "new acp": acp.AcpBench,
    "opening acp": lambda: initialized(acp.AcpBench()),
    "busy acp": lambda: in_a_turn(acp.AcpBench.ready()),
    "busy codex": lambda: in_a_turn(acp.AcpBench.ready(CODEX)),
    "new claude": claude.ClaudeBench,
    "busy claude": lambda: in_a_turn(claude.ClaudeBench.ready()),
}


@pytest.mark.parametrize("start", STARTS)
def test_no_single_fault_in_a_frame_raises_or_lets_an_invalid_update_out(start):
    bench = STARTS[start]()
    saved = bench.saved
    for frame in frames_for(bench):
        for path in paths_in(frame):
            for junk in [..., *JUNK]:
                bench.saved = saved
                bench.read(damaged(frame, path, junk))


def draw_command(data, bench):
    marks = [event for event in bench.marks() if isinstance(event, TurnEnded)]
    prompts = [frame for frame in bench.sent if "hello" in str(frame) and "steer" not in str(frame)]
    is_idle = len(prompts) == sum(not ended.kept_steers for ended in marks)
    message = SendPrompt("prompt", TEXT, True) if is_idle else SendSteer("steer", TEXT, True)
    answers = [
        AnswerPermission(asked.key, option["optionId"], grant="g")
        for asked in bench.all(PermissionAsked)[-1:]
        for option in asked.options
    ]
    return data.draw(st.sampled_from([message, Cancel(), Configure("a", "b"), *answers]))


@pytest.mark.parametrize("start", [name for name in STARTS if name.startswith("busy")])
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_a_translator_reloaded_at_every_line_acts_like_one_that_never_was(start, data):
    bench = STARTS[start]()
    unbroken = open_translator(bench.kind, bench.setup, bench.saved)
    unbroken.events, unbroken.outgoing = list(bench.events), list(bench.sent)
    for _ in range(30):
        step = data.draw(st.sampled_from(["frame", "frame", "damaged frame", "command"]))
        if step == "command":
            command = draw_command(data, bench)
            bench.run_command(command)
            unbroken.run_command(command)
            continue
        frame = data.draw(st.sampled_from(frames_for(bench)))
        if step == "damaged frame":
            path = data.draw(st.sampled_from(list(paths_in(frame))))
            frame = damaged(frame, path, data.draw(st.sampled_from([..., *JUNK])))
        bench.read(copy.deepcopy(frame))
        unbroken.read(copy.deepcopy(frame))
    assert (bench.events, bench.sent) == (unbroken.events, unbroken.outgoing)
    assert bench.saved == save(unbroken)
    handovers = [type(event) for event in bench.all(PromptTaken | TurnEnded)]
    assert (PromptTaken, PromptTaken) not in pairwise(handovers)
