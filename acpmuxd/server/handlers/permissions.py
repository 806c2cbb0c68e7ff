"""What needs the person, their answers, and the gate on what agents ask of the hub."""

from contextlib import suppress

from acpmuxd.core import admission, attention, permissions
from acpmuxd.core.chat import Ask, FromGate
from acpmuxd.core.errors import Refusal
from acpmuxd.core.frames import Json
from acpmuxd.hub.hub import Hub
from acpmuxd.protocol import requests as ask
from acpmuxd.server.calls import Call, handles


@handles("_acpmux/pending")
async def pending(call: Call, params: ask.Nothing) -> Json:
    call.hub.writer.flush()
    chats = call.hub.chats.open.values()
    needs = [need for opened in chats for need in attention.list_needs(opened.chat, opened.queue)]
    return {"pending": sorted(needs, key=lambda need: need["since"])}


def _invalid_answer(message: str, hint: str) -> Refusal:
    return Refusal("permission.invalid_answer", message, hint)


def _chosen_option(request: Ask, params: ask.PermissionRespond) -> Json | None:
    offered = {option["optionId"]: option for option in request.options}
    decision = params.decision or ("allow" if params.answers else None)
    option = permissions.option_for(request, decision) if decision else None
    if params.option_id is not None:
        option = offered.get(params.option_id)
    if option is None and (params.option_id is not None or decision != "deny"):
        hint = f"Give a decision, or one of these as optionId: {', '.join(offered)}"
        raise _invalid_answer("that is not one of the request's options", hint)
    asked = [question.get("question") for question in request.questions]
    if unknown := [question for question in params.answers if question not in asked]:
        raise _invalid_answer(
            f"the agent did not ask: {unknown[0]}", "Key answers by question text."
        )
    return option


@handles("_acpmux/permission_respond")
async def respond(call: Call, params: ask.PermissionRespond) -> Json:
    with call.hub.chats.step(call.ref.id) as step:
        request = permissions.find(step, params.request_id)
        option = _chosen_option(request, params)
        permissions.settle(step, request, option, "person", params.answers, params.message)
    call.peer.subscriptions.answered(call.ref.id, request.id)
    await call.hub.writer.stored()
    allowed = permissions.is_allowing(option)
    return {"requestId": request.id, "title": request.title, "allowed": allowed}


def answer_in(hub: Hub, rpc_id: str, prefix: str, response: Json) -> Json | None:
    """The params for `respond` in a client's answer to `session/request_permission`.

    A client that cancels, or does not know the method, has decided nothing for the person. One
    that selects what was never offered believes that it has answered, so that is a denial.
    """
    request_id = rpc_id.removeprefix(prefix)
    match response:
        case {"result": {"outcome": {"outcome": "selected"} as outcome}}:
            for chat_id, opened in hub.chats.open.items():
                if request := opened.chat.asks.get(request_id):
                    chosen = outcome.get("optionId")
                    is_offered = any(option["optionId"] == chosen for option in request.options)
                    answer = {"optionId": chosen} if is_offered else {"decision": "deny"}
                    return {"sessionId": chat_id, "requestId": request_id, **answer}
    return None


@handles("_acpmux/gate")
async def gate(call: Call, params: ask.Gate) -> Json:
    chat_id = call.caller.chat_id
    chat = call.hub.chats.get(chat_id).chat if chat_id else None
    if chat and (chat.asks_every_command or not (params.only_reads or chat.wide_mode_by_person)):
        wish = permissions.command_input(params.command, params.cwd, params.leaves_sandbox)
        tool_call = {"kind": "execute", "title": params.command, "rawInput": wish}
        await pass_gate(call, params.tool_call_id, tool_call, by_subagent=params.by_subagent)
    return {}


async def pass_gate(
    call: Call, key: str, tool_call: Json, granted: str | None = None, by_subagent: bool = False
) -> None:
    """Returns once the caller's policy or the person allows it. Doing it uses up the verdict.

    `granted` is the command for which the caller claims that `key` is a grant.
    """
    hub, chat_id = call.hub, call.caller.chat_id
    if chat_id is None:
        return
    chat = hub.chats.get(chat_id).chat
    grant = permissions.verdict_on(chat, FromGate(key, granted)) if granted else None
    if not chat.must_ask or (grant and grant.allowed):
        return
    source = FromGate(key, permissions.subject_of(tool_call["rawInput"]))
    with hub.audience.changes([chat_id]) as changed:
        with hub.chats.step(chat_id) as step:
            if step.chat.closed:
                raise admission.closed(chat.name)
            permissions.gate_asks(step, source, {"toolCallId": key, **tool_call}, by_subagent)
        try:
            await hub.writer.stored()
            while _is_pending(hub, chat_id, source):
                changed.clear()
                await changed.wait()
        except BaseException:
            # A hub that is stopping leaves the request for the next, where it is made again.
            if not hub.stopping.is_set():
                with suppress(Refusal), hub.chats.step(chat_id) as step:
                    permissions.withdraw(step, key, FromGate)
            raise
    verdict = permissions.verdict_on(hub.chats.get(chat_id).chat, source)
    if not (verdict and verdict.allowed):
        why = (verdict and verdict.message) or "The person did not allow it."
        raise Refusal("permission.denied", f"not allowed: {why}", "Do not retry; ask the person.")


def _is_pending(hub: Hub, chat_id: str, source: FromGate) -> bool:
    hub.writer.flush()
    return any(request.source == source for request in hub.chats.get(chat_id).chat.asks.values())
