"""`acpmuxctl session allow` and `deny`."""

from argparse import Namespace

from acpmuxctl.failure import usage_error
from acpmuxctl.output.console import console
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json, given
from acpmuxd.common.text import count


def _pending_request(client: Client, args: Namespace) -> Json | None:
    """Returns the one request that is meant. With None, the hub will say why there is none."""
    chat = client.chat(args.name)
    found: list[Json] = [
        request
        for request in chat["pendingPermissions"]
        if args.request_id in (None, request["requestId"])
    ]
    return found[0] if len(found) == 1 else None


def _respond(client: Client, args: Namespace, request: Json | None, answer: Json) -> None:
    # With its id, a repeat after a restart cannot answer the agent's next request.
    request_id = request["requestId"] if request else args.request_id
    params = given(sessionId=args.name, requestId=request_id, **answer)
    done_if = "permission.not_pending" if request else ""
    decided = client.call("_acpmux/permission_respond", params, done_if=done_if)
    if decided:
        console.result(
            decided, f"{'Allowed' if decided['allowed'] else 'Denied'}: {decided['title']}"
        )
    else:
        console.result(decided, f"The hub restarted; request {request_id} is no longer pending.")


def _answers(request: Json, texts: list[str]) -> dict[str, str]:
    questions = [question["question"] for question in request["questions"]]
    if len(questions) != len(texts):
        raise usage_error(
            f"the request holds {count(len(questions), 'question')}, "
            f"and you gave {count(len(texts), 'answer')}",
            " ".join(["Give one --answer for each.", *questions]),
        )
    return dict(zip(questions, texts, strict=True))


def allow(args: Namespace) -> None:
    decision = "allow_always" if args.always else "allow"
    answer: Json = {"optionId": args.option} if args.option else {"decision": decision}
    with Client(args.host) as client:
        request = _pending_request(client, args)
        if request and not args.option:
            answer["answers"] = _answers(request, args.answers)
        _respond(client, args, request, answer)


def deny(args: Namespace) -> None:
    with Client(args.host) as client:
        answer = {"decision": "deny", "message": args.message}
        _respond(client, args, _pending_request(client, args), answer)
