"""The gate: the hub's own permission request, for an agent that asks the hub to act.

An agent passes it to start a task or a child chat, and its hook passes it to run a command. The
asker waits on its connection, and asks again with the same key after a restart of the hub.
"""

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Json
from acpmuxd.core.access import gate_decisions, permission_requests
from acpmuxd.core.chat import Chat, FromGate
from acpmuxd.core.queue import intake
from acpmuxd.core.step import Step

ASKER_RETURN_MS = 60_000

_OPTIONS = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "deny", "name": "Deny", "kind": "reject_once"},
]


def is_open(chat: Chat, key: str, granted_command: str | None) -> bool:
    """True if no request is needed: the policy allows all, or `key` is a grant for this command."""
    is_granted = granted_command and gate_decisions.allows(chat, FromGate(key, granted_command))
    return not chat.must_ask or bool(is_granted)


def applies_to_command(chat: Chat, only_reads: bool) -> bool:
    """True if a command that an agent's hook reports must pass the gate."""
    return chat.asks_every_command or not (only_reads or chat.wide_mode_by_person)


def ask(step: Step, key: str, tool_call: Json, by_subagent: bool = False) -> FromGate:
    """Opens a request, unless the same one is pending or decided. Returns what identifies it."""
    chat = step.chat
    if chat.closed:
        raise intake.closed(chat.name)
    source = FromGate(key, gate_decisions.subject_of(tool_call["rawInput"]))
    chat.unclaimed = [other for other in chat.unclaimed if other != key]
    if not (gate_decisions.find(chat, source) or is_pending(chat, source)):
        call = {"toolCallId": key, **tool_call}
        permission_requests.open_request(step, source, call, _OPTIONS, [], by_subagent)
    return source


def is_pending(chat: Chat, source: FromGate) -> bool:
    return any(request.source == source for request in chat.requests.values())


def check_allowed(chat: Chat, source: FromGate) -> None:
    """Refuses a request that was denied or cancelled."""
    decision = gate_decisions.find(chat, source)
    if not (decision and decision.allowed):
        why = (decision and decision.message) or "The person did not allow it."
        raise Refusal("permission.denied", f"not allowed: {why}", "Do not retry; ask the person.")


def await_askers(step: Step) -> None:
    """Starts the time in which each asker must be back after a restart of the hub.

    The request of an asker that died meanwhile would otherwise be pending for ever.
    """
    sources = [request.source for request in step.chat.requests.values()]
    step.chat.unclaimed = [source.key for source in sources if isinstance(source, FromGate)]
    if step.chat.unclaimed:
        step.arm("unclaimed", ASKER_RETURN_MS)


def withdraw_unclaimed(step: Step) -> None:
    while step.chat.unclaimed:
        permission_requests.withdraw(step, step.chat.unclaimed.pop(), FromGate)
