"""`acpmuxctl session`: a chat's state, life and settings."""

import json
from argparse import Namespace

from acpmuxctl.client import Client, LinkLost
from acpmuxctl.console import console
from acpmuxctl.failure import usage_error
from acpmuxctl.surroundings import OF_THE_BRIDGE, environment
from acpmuxctl.table import age, print_fields
from acpmuxctl.wire import Json


def _print_request(request: Json) -> None:
    console.line(f"\nRequest {request['requestId']}: {request['title']}", "yellow")
    for question in request["questions"]:
        labels = ", ".join(option["label"] for option in question.get("options", []))
        console.line(f"  {question['question']} ({labels})")
    if not request["questions"]:
        if raw_input := request["toolCall"].get("rawInput"):
            console.line(json.dumps(raw_input, indent=2, ensure_ascii=False))
        for option in request["options"]:
            console.line(f"  --option {option['optionId']}: {option['name']}")


def info(args: Namespace) -> None:
    with Client(args.host) as client:
        chat = client.chat(args.name, with_queue=args.json)
    if args.json:
        console.json_line(chat)
        return
    turn = chat["lastTurn"]
    print_fields(
        {
            "name": chat["name"],
            "id": chat["sessionId"],
            "state": chat["status"] + (", unread" if chat["unread"] else ""),
            "problem": chat["problem"],
            "harness": chat["harness"],
            "model": chat["model"],
            "mode": chat["mode"],
            "policy": chat["policy"],
            "turn cap": f"{chat['turnCapMs'] / 1000:g}s" if chat["turnCapMs"] else None,
            "folder": chat["cwd"],
            "parent": chat["parent"],
            "agent": chat["agent"],
            "pid": chat["pid"],
            "unit": chat["unit"],
            "queued": chat["queued"],
            "tasks": f"{chat['runningTasks']} running",
            "created": f"{age(chat['createdAt'])} ago",
            "last turn": turn and f"{turn['status']}, {age(turn['endedAt'])} ago",
            "preview": chat["preview"],
        }
    )
    for request in chat["pendingPermissions"]:
        _print_request(request)


def _cancel_this_turn(client: Client, name: str) -> Json:
    """A blind repeat could hit the next turn."""
    before = client.chat(name)
    while True:
        try:
            return client.call_once("session/cancel", {"sessionId": before["sessionId"]})
        except LinkLost:
            if client.chat(before["sessionId"])["turnId"] != before["turnId"]:
                return {"cancelled": before["turnId"] is not None}


def cancel(args: Namespace) -> None:
    with Client(args.host) as client:
        result = _cancel_this_turn(client, args.name)
    done = f"Cancelled the turn of {args.name}."
    console.result(result, done if result["cancelled"] else f"No turn runs in {args.name}.")


def stop(args: Namespace) -> None:
    with Client(args.host) as client:
        chat = client.chat(args.name)
        console.progress(f"stopping {chat['name']}")
        params = {"sessionId": chat["sessionId"], "purge": args.purge}
        result = client.call("_acpmux/kill", params, done_if="session.not_found")
    console.result(result, f"{'Purged' if args.purge else 'Closed'} {chat['name']}.")


def start(args: Namespace) -> None:
    params = {"sessionId": args.name}
    if args.new_env:
        params["env"] = OF_THE_BRIDGE if args.host else environment()
    with Client(args.host) as client:
        console.progress(f"starting {args.name}")
        chat = client.call("_acpmux/start", params)
    console.result(
        chat, f"Started {chat['name']}{' with a new environment' if args.new_env else ''}."
    )


def rename(args: Namespace) -> None:
    with Client(args.host) as client:
        old = client.chat(args.name)
        chat = client.call("_acpmux/rename", {"sessionId": old["sessionId"], "name": args.new_name})
    console.result(chat, f"Renamed {old['name']} to {chat['name']}.")


def configure(args: Namespace) -> None:
    changes: list[tuple[str, Json]] = []
    if args.policy is not None:
        changes.append(("_acpmux/set_policy", {"policy": args.policy}))
    if args.trust or args.no_trust:
        changes.append(("_acpmux/set_trust", {"trusted": args.trust}))
    for option, value in (("model", args.model), ("mode", args.mode)):
        if value is not None:
            changes.append(("session/set_config_option", {"configId": option, "value": value}))
    if args.turn_cap is not None:
        changes.append(("_acpmux/set_turn_cap", {"turnCapMs": round(args.turn_cap * 1000)}))
    if not changes:
        hint = "Add --policy, --trust, --model, --mode or --turn-cap."
        raise usage_error("there is nothing to set", hint)
    with Client(args.host) as client:
        for method, params in changes:
            client.call(method, {"sessionId": args.name, **params})
        chat = client.chat(args.name, with_queue=args.json)
    console.result(chat, f"Updated {chat['name']}.")
