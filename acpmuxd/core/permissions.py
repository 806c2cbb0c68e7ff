"""Permission requests and questions: the agent's own, and the hub's about what it is asked."""

import hashlib
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import orjson

from acpmuxd.core import late_outcomes, outcomes, policy
from acpmuxd.core.call_paths import paths_in
from acpmuxd.core.chat import Ask, Chat, FromAgent, FromGate, Live, Verdict
from acpmuxd.core.errors import Refusal
from acpmuxd.core.events import PermissionAsked
from acpmuxd.core.frames import Json
from acpmuxd.core.orders import AnswerPermission
from acpmuxd.core.request_title import title_of
from acpmuxd.core.step import Step

Decision = Literal["allow", "allow_always", "deny"]
By = Literal["person", "policy", "hub"]

ASKER_RETURN_MS = 60_000
MAX_PENDING = 100
MAX_VERDICTS = 100
MAX_LISTED_CALL_BYTES = 64 * 1024

# A plain "allow" never picks an option that lasts, unless there is no other.
_OPTION_KINDS: dict[Decision, tuple[str, ...]] = {
    "allow": ("allow_once", "allow_always"),
    "allow_always": ("allow_always", "allow_once"),
    "deny": ("reject_once", "reject_always"),
}
_GATE_OPTIONS = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "deny", "name": "Deny", "kind": "reject_once"},
]


def describe(ask: Ask) -> Json:
    return {
        "requestId": ask.id,
        "title": ask.title,
        "toolCall": ask.tool_call,
        "options": ask.options,
        "questions": ask.questions,
        "askedAt": ask.asked_at,
        **({"wholeInSeq": ask.whole_in_seq} if ask.whole_in_seq else {}),
    }


def subject_of(raw_input: Json) -> str:
    """A hash, since a chat's verdicts are saved with every step."""
    return hashlib.sha256(orjson.dumps(raw_input)).hexdigest()[:32]


def allowing_once(options: list[Json]) -> str | None:
    """The id of the only kind of option that the hub picks with no request on record."""
    return next((option["optionId"] for option in options if option["kind"] == "allow_once"), None)


def agent_asks(step: Step, asked: PermissionAsked) -> None:
    once = allowing_once(asked.options)
    if once is not None and _passed_gate(step.chat, asked.tool_call):
        del step.chat.verdicts[asked.tool_call["toolCallId"]]
        step.orders.append(AnswerPermission(asked.key, once))
        return
    source = FromAgent(asked.key, asked.background_command)
    _open(step, source, asked.tool_call, asked.options, asked.questions)


def _passed_gate(chat: Chat, call: Json) -> bool:
    """After its hook, Codex itself asks about a command that needs more than the sandbox.

    The person has answered that already if the hook's request said that it may leave.
    """
    verdict = chat.verdicts.get(call["toolCallId"])
    match call:
        case {"kind": "execute", "rawInput": {"command": str(line), "cwd": cwd}} if verdict:
            subjects = (subject_of(command_input(form, cwd, True)) for form in _readings(line))
            return verdict.allowed and verdict.subject in subjects
    return False


def command_input(command: str, cwd: str, leaves_sandbox: bool) -> Json:
    return {"command": command, "cwd": cwd} | ({"leavesSandbox": True} if leaves_sandbox else {})


def _readings(line: str) -> Iterator[str]:
    """Codex leaves a line that has both kinds of quote as one quoted word."""
    yield line
    with suppress(ValueError):
        if len(words := shlex.split(line)) == 1:
            yield words[0]


def gate_asks(step: Step, source: FromGate, tool_call: Json, by_subagent: bool = False) -> None:
    """Asking again after a restart finds the first request, or its verdict."""
    chat = step.chat
    chat.unclaimed = [key for key in chat.unclaimed if key != source.key]
    known = verdict_on(chat, source) or any(ask.source == source for ask in chat.asks.values())
    if not known:
        _open(step, source, tool_call, _GATE_OPTIONS, [], by_subagent)


def verdict_on(chat: Chat, source: FromGate) -> Verdict | None:
    verdict = chat.verdicts.get(source.key)
    return verdict if verdict and verdict.subject == source.subject else None


def _open(
    step: Step,
    source: FromAgent | FromGate,
    call: Json,
    options: list[Json],
    questions: list[Json],
    by_subagent: bool = False,
) -> None:
    chat = step.chat
    request_id = step.around.new_id()[-12:]
    call = step.scrubbed(call)
    title = title_of(call, questions, chat.cwd)
    ask = Ask(request_id, source, title, call, options, questions, step.now)
    ask = replace(ask, turn_id=chat.turn.id if chat.turn else None, by_subagent=by_subagent)
    seq = step.record("permission_request", describe(ask))
    if len(orjson.dumps(call)) > MAX_LISTED_CALL_BYTES:
        ask = replace(ask, tool_call=_outline(call), whole_in_seq=seq)
    chat.asks[ask.id] = ask
    if (chat.turn and chat.turn.cancelled) or len(chat.asks) > MAX_PENDING:
        settle(step, ask, None, "hub")
    elif not _apply_policy(step, ask):
        outcomes.call_person(step, "question" if questions else "permission", ask.title)


def _outline(call: Json) -> Json:
    """What a policy needs of a call that is too large for every summary to repeat."""
    outline = {key: call[key] for key in ("toolCallId", "kind") if key in call}
    if call.get("kind") in policy.EDITS:
        return outline | {"locations": [{"path": path} for path in paths_in(call)]}
    return outline | {"kind": "execute" if call.get("kind") == "execute" else "other"}


def _apply_policy(step: Step, ask: Ask) -> bool:
    chat = step.chat
    decision = policy.decide(
        chat.effective_policy, chat.cwd, ask.tool_call, bool(ask.questions), step.around.files
    )
    # An option that lasts would also allow later calls, which this policy might not.
    only_lasting = decision == "allow" and chat.must_ask and allowing_once(ask.options) is None
    if decision == "ask" or only_lasting:
        return False
    message = f"Denied by the chat's policy, {chat.policy}." if decision == "deny" else None
    settle(step, ask, option_for(ask, decision), "policy", message=message)
    return True


def apply_new_policy(step: Step) -> None:
    for ask in list(step.chat.asks.values()):
        _apply_policy(step, ask)


def option_for(ask: Ask, decision: Decision) -> Json | None:
    kinds = _OPTION_KINDS[decision]
    return next((o for kind in kinds for o in ask.options if o["kind"] == kind), None)


def is_allowing(option: Json | None) -> bool:
    return option is not None and option["kind"] in _OPTION_KINDS["allow"]


def settle(
    step: Step,
    ask: Ask,
    option: Json | None,
    by: By,
    answers: dict[str, str] | None = None,
    message: str | None = None,
) -> None:
    """With no option, the request is cancelled."""
    allowed, source = is_allowing(option), ask.source
    outcome = "allowed" if allowed else "cancelled" if by == "hub" else "denied"
    option_id = option["optionId"] if option else None
    _close(step, ask, outcome, by, option_id)
    if isinstance(source, FromGate):
        _remember(step, source.key, Verdict(source.subject, allowed, message))
        has_waited = by == "person" or (by == "policy" and ask.asked_at < step.now)
        if has_waited and not ask.by_subagent:
            late_outcomes.tell(step, ask, allowed, message)
        return
    chat, grant = step.chat, None
    if option and option["kind"] == "allow_always" and isinstance(chat.agent, Live):
        chat.agent = replace(chat.agent, has_lasting_grants=True)
    if allowed and chat.mode == policy.PLAN and ask.tool_call.get("kind") == "switch_mode":
        # Only the person can have allowed it: they have approved the plan.
        chat.mode, chat.reported_mode = None, policy.PLAN
    if allowed and source.background_command is not None:
        grant = step.around.new_id()
        _remember(step, grant, Verdict(source.background_command, True))
    step.orders.append(AnswerPermission(source.key, option_id, answers or {}, message, grant))


def _close(step: Step, ask: Ask, outcome: str, by: By, option_id: str | None) -> None:
    del step.chat.asks[ask.id]
    msg = {"requestId": ask.id, "outcome": outcome, "by": by, "optionId": option_id}
    step.record("permission_decision", msg)


def _remember(step: Step, key: str, verdict: Verdict) -> None:
    verdicts = step.chat.verdicts
    verdicts[key] = verdict
    if len(verdicts) > MAX_VERDICTS:
        del verdicts[next(iter(verdicts))]


def cancel_all(step: Step) -> None:
    for ask in list(step.chat.asks.values()):
        settle(step, ask, None, "hub")


def withdraw(step: Step, key: str, of: type[FromAgent | FromGate]) -> None:
    """Whoever asked no longer waits for the answer."""
    for ask in list(step.chat.asks.values()):
        if isinstance(ask.source, of) and ask.source.key == key:
            _close(step, ask, "cancelled", "hub", None)


def await_askers(step: Step) -> None:
    """After a restart. One that died meanwhile would leave its request pending for ever."""
    sources = [ask.source for ask in step.chat.asks.values()]
    step.chat.unclaimed = [source.key for source in sources if isinstance(source, FromGate)]
    if step.chat.unclaimed:
        step.arm("unclaimed", ASKER_RETURN_MS)


def withdraw_unclaimed(step: Step) -> None:
    while step.chat.unclaimed:
        withdraw(step, step.chat.unclaimed.pop(), FromGate)


def find(step: Step, request_id: str | None) -> Ask:
    asks, name = step.chat.asks, step.chat.name
    if request_id is None and len(asks) > 1:
        raise Refusal(
            "permission.invalid_answer",
            f"{len(asks)} requests of {name} are pending",
            f"Name one of them: {', '.join(asks)}",
        )
    if ask := asks.get(request_id or next(iter(asks), "")):
        return ask
    raise Refusal(
        "permission.not_pending",
        f"{name} has no request {f'with the id {request_id} ' if request_id else ''}pending",
        f"Its pending requests are: {', '.join(asks)}"
        if asks
        else "Any that it had were answered, or ended with their turn. See: acpmuxctl pending",
    )
