"""A turn that the hub starts on an ACP agent: its prompt, its steers, its cancel and its end."""

from dataclasses import replace

from acpmuxd.agents.acp import permissions, tool_calls, usage
from acpmuxd.agents.acp.connection import METHOD_NOT_FOUND, AcpConnection, error_code
from acpmuxd.agents.acp.frames import PromptResult, SteerResult
from acpmuxd.agents.acp.state import AcpTurn
from acpmuxd.agents.content import as_text, slash_command
from acpmuxd.agents.failures import classify
from acpmuxd.agents.translator import Ending
from acpmuxd.common.json_access import text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import SendPrompt, SendSteer
from acpmuxd.core.agent.events import (
    ContextChanged,
    ContextReduced,
    PromptTaken,
    Remark,
    SteerRead,
    SteerRefused,
    TurnEnded,
)

STOP_REASONS = ("end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled")


def _params(agent: AcpConnection, command: SendPrompt | SendSteer) -> Json:
    blocks = [
        block if block["type"] in agent.state.block_types else as_text(block, agent.events)
        for block in command.content
    ]
    if command.literal:
        escape = agent.quirks.escape
        blocks = [
            block | {"text": escape(block["text"])} if block["type"] == "text" else block
            for block in blocks
        ]
        # ACP has no flag for literal text, but agents look for a command only at the very start.
        if blocks and blocks[0]["type"] == "text" and blocks[0]["text"].lstrip().startswith("/"):
            blocks[0]["text"] = f"Message:\n{blocks[0]['text']}"
    preamble = command.preamble if isinstance(command, SendPrompt) else []
    escaped = [block | {"text": agent.quirks.escape(block["text"])} for block in preamble]
    return {"sessionId": agent.state.session_id, "prompt": escaped + blocks}


def prompt(agent: AcpConnection, command: SendPrompt) -> None:
    state = agent.state
    params = _params(agent, command)
    is_slash_command = any(text_at(b, "text").lstrip()[:1] == "/" for b in params["prompt"][:1])
    state.turn = AcpTurn(is_slash_command=is_slash_command)
    agent.request("session/prompt", params, "prompt")
    if not state.context_known:  # Agents store a session only once it has had a prompt.
        state.context_known = True
        agent.events.append(ContextChanged(state.session_id))
    agent.events.append(PromptTaken())
    if slash_command(command) in ("/compact", "/clear"):  # Most agents give no other sign.
        agent.events.append(ContextReduced("prompt"))


def steer(agent: AcpConnection, command: SendSteer) -> None:
    turn = agent.state.turn
    if not agent.state.can_steer or turn is None or turn.cancelled or turn.end:
        agent.events.append(SteerRefused(command.delivery_id))
        return
    # Without this, a steer that comes too late starts a turn that no response ends.
    meta = {"steering": {"idleBehavior": "promptRequired"}}
    params = {**_params(agent, command), "_meta": meta}
    agent.request("_session/steering", params, "steer", delivery=command.delivery_id)


def cancel(agent: AcpConnection) -> None:
    if agent.state.turn is not None:
        agent.state.turn.cancelled = True
    agent.send(method="session/cancel", params={"sessionId": agent.state.session_id})
    permissions.withdraw(agent, list(agent.state.permissions))


def on_steer_answered(agent: AcpConnection, call: Json, response: Json) -> None:
    outcome = SteerResult.parse(response.get("result")).outcome
    if outcome == "startedNewTurn":  # Unwanted, but the steer must not be delivered again.
        agent.events.append(SteerRead(call["delivery"]))
    elif outcome != "injected":
        agent.events.append(SteerRefused(call["delivery"]))
    elif agent.state.turn is not None:
        agent.state.turn.steers.append(call["delivery"])
        agent.state.turn.accepted_steers.append(call["delivery"])
    if error_code(response) == METHOD_NOT_FOUND:
        agent.state.can_steer = False
    _end_once_answered(agent)


def on_prompt_answered(agent: AcpConnection, call: Json, response: Json) -> None:
    turn = agent.state.turn
    assert turn is not None
    result = PromptResult.parse(response.get("result"))
    usage.on_prompt_answered(agent, turn, result)
    reason, failure = result.stop_reason, agent.failure_in(response)
    if failure is None and turn.model_error is not None:
        failure = classify(turn.model_error)
    if reason == "cancelled" or (failure and turn.cancelled):
        turn.end = Ending("cancelled")
    elif failure:
        is_kept = failure.kind != "error" and agent.quirks.keeps_prompt(turn)
        turn.end = Ending("end_turn", replace(failure, prompt_in_context=is_kept))
    else:
        turn.end = Ending(reason if reason in STOP_REASONS else "end_turn")
    if failure or reason == "cancelled":
        permissions.withdraw(agent, list(agent.state.permissions))
    _end_once_answered(agent)


def _end_once_answered(agent: AcpConnection) -> None:
    """Reports the end of the turn, once the prompt and all of its steers have their answers."""
    turn = agent.state.turn
    if turn is None or turn.end is None or agent.awaits("steer"):
        return
    agent.state.turn = None
    reason, failure = turn.end.reason, turn.end.failure
    tool_calls.on_turn_ended(agent, ended_well=reason != "cancelled" and not failure)
    # With some agents a denial aborts the turn, and drops the steers that were not yet read.
    # Taken for a cancel, that would hold the chat's whole queue until the person came by.
    if reason == "cancelled" and turn.denied and not turn.cancelled:
        reason = "end_turn"
        agent.events.append(Remark("the agent ended its turn because a permission was denied"))
        agent.events += map(SteerRefused, turn.steers)
    if failure and failure.prompt_in_context:
        agent.events += map(SteerRead, turn.accepted_steers)
    if failure and failure.kind == "startup":  # Only a call shows that a model is unknown.
        agent.fail_start(failure)
    else:
        is_kept = reason == "cancelled" and agent.quirks.keeps_prompt(turn)
        agent.events.append(TurnEnded(reason, failure, prompt_in_context=is_kept))
