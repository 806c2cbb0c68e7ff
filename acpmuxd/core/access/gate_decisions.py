"""The answers to the gate's requests, which a chat keeps until the asker uses them."""

import hashlib

import orjson

from acpmuxd.common.text import one_line
from acpmuxd.common.types import Json
from acpmuxd.core.chat import Chat, FromGate, GateDecision, Live, PermissionRequest
from acpmuxd.core.queue import intake
from acpmuxd.core.queue.prompts import HUB, Prompt, notice_provenance, text_content
from acpmuxd.core.step import Step

MAX_DECISIONS = 100


def subject_of(raw_input: Json) -> str:
    """Returns what a decision is good for. It is a hash, since every step saves all decisions."""
    return hashlib.sha256(orjson.dumps(raw_input)).hexdigest()[:32]


def command_input(command: str, cwd: str, leaves_sandbox: bool) -> Json:
    """Returns the `rawInput` of a request that comes from an agent's hook."""
    return {"command": command, "cwd": cwd} | ({"leavesSandbox": True} if leaves_sandbox else {})


def find(chat: Chat, source: FromGate) -> GateDecision | None:
    decision = chat.gate_decisions.get(source.key)
    return decision if decision and decision.subject == source.subject else None


def allows(chat: Chat, source: FromGate) -> bool:
    decision = find(chat, source)
    return decision is not None and decision.allowed


def add(chat: Chat, key: str, decision: GateDecision) -> None:
    decisions = chat.gate_decisions
    decisions[key] = decision
    if len(decisions) > MAX_DECISIONS:
        del decisions[next(iter(decisions))]


def use_up(chat: Chat, key: str) -> None:
    chat.gate_decisions.pop(key, None)


def report_if_late(step: Step, request: PermissionRequest, decision: GateDecision) -> None:
    """Queues a message with the decision for a model that ended its turn while its call waited."""
    chat = step.chat
    is_late = chat.turn is None or chat.turn.id != request.turn_id
    if not (isinstance(chat.agent, Live) and chat.agent.leaves_calls_running and is_late):
        return
    if decision.allowed:
        outcome = (
            "was allowed. Its script went on: get the result with `wait`. "
            "Repeat the call only if that says that it was aborted."
        )
    else:
        reason = decision.message or "Do not retry; ask the person."
        outcome = f"was denied, and has not run. {reason}"
    text = f"Your call that waited for approval {outcome}\nThe call: {request.title}"
    notice = Prompt(f"decided-{request.id}", step.context.new_id(), HUB, text_content(text))
    title = f"{'Allowed' if decision.allowed else 'Denied'}: {one_line(request.title, 150)}"
    notice.provenance = notice_provenance(title)
    intake.accept(step, notice)
