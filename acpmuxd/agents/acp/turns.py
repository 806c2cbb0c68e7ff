"""The hub's turn on an ACP agent: its prompt, its steers, its cancel and its end."""

import re

from acpmuxd.agents.acp import permissions, tool_calls
from acpmuxd.agents.acp.link import CLAUDE_ADAPTER, METHOD_NOT_FOUND, AcpTurn, Link
from acpmuxd.agents.content import as_text
from acpmuxd.agents.failures import classify
from acpmuxd.agents.translator import Ending
from acpmuxd.common.json_access import at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import SendPrompt, SendSteer
from acpmuxd.core.agent.events import (
    ContextChanged,
    PromptTaken,
    Remark,
    SteerRead,
    SteerRefused,
    TurnEnded,
)

STOP_REASONS = ("end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled")


def _params(link: Link, command: SendPrompt | SendSteer) -> Json:
    blocks = [
        block if block["type"] in link.state.block_types else as_text(block, link.events)
        for block in command.content
    ]
    # ACP has no flag for literal text, but agents look for a command only at the very start.
    if command.literal and blocks and text_at(blocks[0], "text").lstrip().startswith("/"):
        blocks[0] = {**blocks[0], "text": f"Message:\n{blocks[0]['text']}"}
    if command.literal and link.state.agent_name == CLAUDE_ADAPTER:
        blocks = [_without_mentions(block) for block in blocks]
    return {"sessionId": link.state.session_id, "prompt": blocks}


def _without_mentions(block: Json) -> Json:
    """Claude Code puts the file that `@path` names into the prompt, and asks nobody."""
    if block["type"] != "text":
        return block
    return block | {"text": re.sub(r"(?<![A-Za-z0-9\\])@", r"\\@", block["text"])}


def prompt(link: Link, command: SendPrompt) -> None:
    state = link.state
    state.turn = AcpTurn()
    link.request("session/prompt", _params(link, command), "prompt")
    if not state.context_known:  # Agents store a session only once it has had a prompt.
        state.context_known = True
        link.events.append(ContextChanged(state.session_id))
    link.events.append(PromptTaken())


def steer(link: Link, command: SendSteer) -> None:
    turn = link.state.turn
    if not link.state.can_steer or turn is None or turn.cancelled or turn.end:
        link.events.append(SteerRefused(command.delivery_id))
        return
    # Without this, a steer that comes too late starts a turn that no response ends.
    meta = {"steering": {"idleBehavior": "promptRequired"}}
    params = {**_params(link, command), "_meta": meta}
    link.request("_session/steering", params, "steer", delivery=command.delivery_id)


def cancel(link: Link) -> None:
    if link.state.turn is not None:
        link.state.turn.cancelled = True
    link.send(method="session/cancel", params={"sessionId": link.state.session_id})
    permissions.withdraw(link, list(link.state.permissions))


def on_steer_answered(link: Link, call: Json, response: Json) -> None:
    outcome = text_at(response, "result", "outcome")
    if outcome == "startedNewTurn":  # Against our wish, but it must not be delivered again.
        link.events.append(SteerRead(call["delivery"]))
    elif outcome != "injected":
        link.events.append(SteerRefused(call["delivery"]))
    elif link.state.turn is not None:
        link.state.turn.steers.append(call["delivery"])
    if at(response, "error", "code") == METHOD_NOT_FOUND:
        link.state.can_steer = False
    _end_once_answered(link)


def on_prompt_answered(link: Link, call: Json, response: Json) -> None:
    turn = link.state.turn
    assert turn is not None
    reason, failure = text_at(response, "result", "stopReason"), link.failure_in(response)
    if failure is None and turn.model_error is not None:
        failure = classify(turn.model_error)
    if reason == "cancelled" or (failure and turn.cancelled):
        turn.end = Ending("cancelled")
    elif failure:
        turn.end = Ending("end_turn", failure)
    else:
        turn.end = Ending(reason if reason in STOP_REASONS else "end_turn")
    if failure or reason == "cancelled":
        permissions.withdraw(link, list(link.state.permissions))
    _end_once_answered(link)


def _end_once_answered(link: Link) -> None:
    turn = link.state.turn
    if turn is None or turn.end is None or link.awaits("steer"):
        return
    link.state.turn = None
    reason, failure = turn.end.reason, turn.end.failure
    tool_calls.on_turn_ended(link, ended_well=reason != "cancelled" and not failure)
    # Codex's only way to deny a command aborts the turn, and drops the steers it has not read.
    # Taken for a cancel, that would hold the chat's whole queue until the person came by.
    if reason == "cancelled" and turn.denied and not turn.cancelled:
        reason = "end_turn"
        link.events.append(Remark("the agent ended its turn because a permission was denied"))
        link.events += map(SteerRefused, turn.steers)
    link.events.append(TurnEnded(reason, failure))
