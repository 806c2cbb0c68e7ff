"""What needs the person, their answers, and the gate for agents' hooks."""

from functools import partial

from acpmuxd.common.types import Json
from acpmuxd.hub.services import Services
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles
from acpmuxd.server.subscriptions import PERMISSION_PREFIX


@handles("_acpmux/pending")
async def pending(call: Call, params: requests.Nothing) -> Json:
    return {"pending": call.services.queries.pending()}


@handles("_acpmux/permission_respond")
async def respond(call: Call, params: requests.PermissionRespond) -> Json:
    answered = partial(call.peer.subscriptions.answered, call.ref.id)
    request, is_allowed = await call.services.permissions.respond(call.ref.id, params, answered)
    return {"requestId": request.id, "title": request.title, "allowed": is_allowed}


@handles("_acpmux/gate")
async def gate(call: Call, params: requests.Gate) -> Json:
    await call.services.permissions.pass_command(call.caller, params)
    return {}


def as_respond_params(services: Services, rpc_id: str, response: Json) -> Json | None:
    """Turns a client's answer to `session/request_permission` into the params of `respond`.

    A client that cancels, or does not know the method, has decided nothing for the person. One
    that selects what was never offered believes that it has answered, so that is a denial.
    """
    match response, services.permissions.find(rpc_id.removeprefix(PERMISSION_PREFIX)):
        case {"result": {"outcome": {"outcome": "selected"} as outcome}}, (chat_id, request):
            chosen = outcome.get("optionId")
            is_offered = any(option["optionId"] == chosen for option in request.options)
            answer = {"optionId": chosen} if is_offered else {"decision": "deny"}
            return {"sessionId": chat_id, "requestId": request.id, **answer}
    return None
