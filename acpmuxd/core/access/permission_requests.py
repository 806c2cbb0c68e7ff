"""Permission requests and questions: opening them, applying the policy, and answering them."""

from dataclasses import replace
from typing import Literal

import orjson

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Json
from acpmuxd.core.access import gate_decisions, policy
from acpmuxd.core.access.call_paths import paths_in
from acpmuxd.core.access.request_title import title_of
from acpmuxd.core.agent.commands import AnswerPermission
from acpmuxd.core.agent.events import PermissionAsked
from acpmuxd.core.chat import Chat, FromAgent, FromGate, GateDecision, Live, PermissionRequest
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes

Decision = Literal["allow", "allow_always", "deny"]
By = Literal["person", "policy", "hub"]

MAX_PENDING = 100
MAX_LISTED_CALL_BYTES = 64 * 1024

# A plain "allow" never picks an option that lasts, unless there is no other.
_OPTION_KINDS: dict[Decision, tuple[str, ...]] = {
    "allow": ("allow_once", "allow_always"),
    "allow_always": ("allow_always", "allow_once"),
    "deny": ("reject_once", "reject_always"),
}


def describe(request: PermissionRequest) -> Json:
    return {
        "requestId": request.id,
        "title": request.title,
        "toolCall": request.tool_call,
        "options": request.options,
        "questions": request.questions,
        "askedAt": request.asked_at,
        **({"wholeInSeq": request.whole_in_seq} if request.whole_in_seq else {}),
    }


def allowing_once(options: list[Json]) -> str | None:
    """Returns the id of the option that allows one call, if there is one."""
    return next((option["optionId"] for option in options if option["kind"] == "allow_once"), None)


def agent_asks(step: Step, asked: PermissionAsked) -> None:
    """Opens the agent's request, or answers it if the gate has allowed that very call."""
    chat, key, once = step.chat, asked.tool_call["toolCallId"], allowing_once(asked.options)
    sources = (FromGate(key, gate_decisions.subject_of(each)) for each in asked.gate_inputs)
    if once is not None and any(gate_decisions.allows(chat, source) for source in sources):
        gate_decisions.use_up(chat, key)
        step.commands.append(AnswerPermission(asked.key, once))
        return
    source = FromAgent(asked.key, asked.background_command)
    open_request(step, source, asked.tool_call, asked.options, asked.questions)


def open_request(
    step: Step,
    source: FromAgent | FromGate,
    call: Json,
    options: list[Json],
    questions: list[Json],
    by_subagent: bool = False,
) -> None:
    """Records a request, and has the policy answer it or pings the person."""
    chat = step.chat
    request_id = step.context.new_id()[-12:]
    call = step.redacted(call)
    title = title_of(call, questions, chat.cwd)
    request = PermissionRequest(request_id, source, title, call, options, questions, step.now)
    request = replace(request, turn_id=chat.turn.id if chat.turn else None, by_subagent=by_subagent)
    seq = step.record("permission_request", describe(request))
    if len(orjson.dumps(call)) > MAX_LISTED_CALL_BYTES:
        request = replace(request, tool_call=_outline(call), whole_in_seq=seq)
    chat.requests[request.id] = request
    if (chat.turn and chat.turn.cancelled) or len(chat.requests) > MAX_PENDING:
        answer(step, request, None, "hub")
    elif not _apply_policy(step, request):
        outcomes.ping_person(step, "question" if questions else "permission", request.title)


def _outline(call: Json) -> Json:
    """Returns what a policy needs of a call that is too large for every summary to repeat."""
    outline = {key: call[key] for key in ("toolCallId", "kind") if key in call}
    if call.get("kind") in policy.EDITS:
        return outline | {"locations": [{"path": path} for path in paths_in(call)]}
    return outline | {"kind": "execute" if call.get("kind") == "execute" else "other"}


def _apply_policy(step: Step, request: PermissionRequest) -> bool:
    """Answers a request by the chat's policy. Returns False if it is left to the person."""
    chat = step.chat
    decision = policy.decide(
        chat.effective_policy,
        chat.cwd,
        request.tool_call,
        bool(request.questions),
        step.context.files,
    )
    # An option that lasts would also allow later calls, which this policy might not.
    only_lasting = decision == "allow" and chat.must_ask and allowing_once(request.options) is None
    if decision == "ask" or only_lasting:
        return False
    message = f"Denied by the chat's policy, {chat.policy}." if decision == "deny" else None
    answer(step, request, option_for(request, decision), "policy", message=message)
    return True


def apply_new_policy(step: Step) -> None:
    for request in list(step.chat.requests.values()):
        _apply_policy(step, request)


def option_for(request: PermissionRequest, decision: Decision) -> Json | None:
    kinds = _OPTION_KINDS[decision]
    return next((o for kind in kinds for o in request.options if o["kind"] == kind), None)


def is_allowing(option: Json | None) -> bool:
    return option is not None and option["kind"] in _OPTION_KINDS["allow"]


def answer(
    step: Step,
    request: PermissionRequest,
    option: Json | None,
    by: By,
    answers: dict[str, str] | None = None,
    message: str | None = None,
) -> None:
    """Closes a request, and gives its asker the option.

    With no option it is cancelled or denied.
    """
    allowed, source = is_allowing(option), request.source
    outcome = "allowed" if allowed else "cancelled" if by == "hub" else "denied"
    option_id = option["optionId"] if option else None
    _close(step, request, outcome, by, option_id)
    if isinstance(source, FromGate):
        decision = GateDecision(source.subject, allowed, message)
        gate_decisions.add(step.chat, source.key, decision)
        has_waited = by == "person" or (by == "policy" and request.asked_at < step.now)
        if has_waited and not request.by_subagent:
            gate_decisions.report_if_late(step, request, decision)
        return
    chat, grant = step.chat, None
    if option and option["kind"] == "allow_always" and isinstance(chat.agent, Live):
        chat.agent = replace(chat.agent, has_lasting_grants=True)
    if allowed and chat.mode == policy.PLAN and request.tool_call.get("kind") == "switch_mode":
        # Only the person can have allowed it: they have approved the plan.
        chat.mode, chat.reported_mode = None, policy.PLAN
    if allowed and source.background_command is not None:
        grant = step.context.new_id()
        gate_decisions.add(chat, grant, GateDecision(source.background_command, True))
    step.commands.append(AnswerPermission(source.key, option_id, answers or {}, message, grant))


def _close(
    step: Step, request: PermissionRequest, outcome: str, by: By, option_id: str | None
) -> None:
    del step.chat.requests[request.id]
    msg = {"requestId": request.id, "outcome": outcome, "by": by, "optionId": option_id}
    step.record("permission_decision", msg)


def cancel_all(step: Step) -> None:
    for request in list(step.chat.requests.values()):
        answer(step, request, None, "hub")


def withdraw(step: Step, key: str, of: type[FromAgent | FromGate]) -> None:
    """Closes a request whose asker no longer waits for the answer."""
    for request in list(step.chat.requests.values()):
        if isinstance(request.source, of) and request.source.key == key:
            _close(step, request, "cancelled", "hub", None)


def find(chat: Chat, request_id: str | None) -> PermissionRequest:
    """Returns the pending request with that id, or with None the only one."""
    pending, name = chat.requests, chat.name
    if request_id is None and len(pending) > 1:
        raise _invalid_answer(
            f"{len(pending)} requests of {name} are pending",
            f"Name one of them: {', '.join(pending)}",
        )
    if request := pending.get(request_id or next(iter(pending), "")):
        return request
    raise Refusal(
        "permission.not_pending",
        f"{name} has no request {f'with the id {request_id} ' if request_id else ''}pending",
        f"Its pending requests are: {', '.join(pending)}"
        if pending
        else "Any that it had were answered, or ended with their turn. See: acpmuxctl pending",
    )


def chosen_option(
    request: PermissionRequest,
    decision: Decision | None,
    option_id: str | None,
    answers: dict[str, str],
) -> Json | None:
    """Returns the option that the person's answer means. A denial needs none."""
    offered = {option["optionId"]: option for option in request.options}
    decision = decision or ("allow" if answers else None)
    option = option_for(request, decision) if decision else None
    if option_id is not None:
        option = offered.get(option_id)
    if option is None and (option_id is not None or decision != "deny"):
        hint = f"Give a decision, or one of these as optionId: {', '.join(offered)}"
        raise _invalid_answer("that is not one of the request's options", hint)
    asked = [question.get("question") for question in request.questions]
    if unknown := [question for question in answers if question not in asked]:
        raise _invalid_answer(
            f"the agent did not ask: {unknown[0]}", "Key answers by question text."
        )
    return option


def _invalid_answer(message: str, hint: str) -> Refusal:
    return Refusal("permission.invalid_answer", message, hint)
