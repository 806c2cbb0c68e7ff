"""`acpmuxctl session`: a chat's state, life and settings."""

import json
from argparse import Namespace

from acpmuxctl.caller_env import BRIDGE_ENVIRONMENT, environment
from acpmuxctl.failure import Failure, usage_error
from acpmuxctl.grammar.parts import POLICIES
from acpmuxctl.output.chat_state import brake_note, cut_note
from acpmuxctl.output.console import console
from acpmuxctl.output.table import age, print_fields
from acpmuxctl.output.usage import context_line, usage_line
from acpmuxctl.remedies import for_host
from acpmuxctl.rpc.client import Client, ConnectionLost
from acpmuxctl.wire import Json


def _whole_call(client: Client, chat: Json, request: Json) -> Json:
    if seq := request.get("wholeInSeq"):
        params = {"sessionId": chat["sessionId"], "afterSeq": seq - 1, "limit": 1}
        request = client.call("_acpmux/events", params)["events"][0]["msg"]
    return dict(request["toolCall"])


def _print_request(request: Json, call: Json) -> None:
    console.line(f"\nRequest {request['requestId']}: {request['title']}", "yellow")
    for question in request["questions"]:
        labels = ", ".join(option["label"] for option in question.get("options", []))
        console.line(f"  {question['question']} ({labels})")
    if not request["questions"]:
        # Agents give an edit as arguments, as diffs, or only as the files that it touches.
        if details := call.get("rawInput") or call.get("content") or call.get("locations"):
            console.line(json.dumps(details, indent=2, ensure_ascii=False))
        for option in request["options"]:
            console.line(f"  --option {option['optionId']}: {option['name']}")


def _running_turn(chat: Json) -> str | None:
    if not (started := chat.get("turnStartedAt")):
        return None
    silent_since = max(started, chat.get("lastActivityAt") or 0)
    return f"has run for {age(started)}, silent for {age(silent_since)}"


def _last_turn(chat: Json) -> str:
    turn, cut = chat["lastTurn"], cut_note(chat)
    ago = f"{age(turn['endedAt'])} ago"
    return f"{ago}, {cut}" if cut else f"{turn['status']}, {ago}"


def _parent_name(client: Client, chat: Json) -> str | None:
    return str(client.chat(chat["parent"])["name"]) if chat["parent"] else None


def info(args: Namespace) -> None:
    with Client(args.host) as client:
        chat = client.chat(args.name, with_queue=args.json)
        requests = chat["pendingPermissions"]
        calls = [] if args.json else [_whole_call(client, chat, each) for each in requests]
        parent = None if args.json else _parent_name(client, chat)
    if args.json:
        console.json_line(chat)
        return
    turn, usage = chat["lastTurn"], chat.get("usage")
    flags = [flag for flag in ("stalled", "unread") if chat.get(flag)]
    print_fields(
        {
            "name": chat["name"],
            "id": chat["sessionId"],
            "state": ", ".join([chat["status"], *flags]),
            "reason": brake_note(chat, args.host),
            "problem": chat["problem"] and for_host(chat["problem"], args.host),
            "warning": chat.get("warning") and for_host(chat["warning"], args.host),
            "harness": chat["harness"],
            "model": chat["model"],
            "mode": chat["mode"],
            "policy": chat["policy"],
            "turn cap": f"{chat['turnCapMs'] / 1000:g}s" if chat["turnCapMs"] else None,
            "folder": chat["cwd"],
            "trusted": chat.get("trustedFolder"),
            "parent": parent,
            "agent": chat["agent"],
            "pid": chat["pid"],
            "unit": chat["unit"],
            "queued": chat["queued"],
            "tasks": f"{chat['runningTasks']} running",
            "created": f"{age(chat['createdAt'])} ago",
            "turn": _running_turn(chat),
            "last turn": turn and _last_turn(chat),
            "usage": usage and usage_line(usage),
            "context": context_line(chat),
            "budget": chat.get("budget"),
            "preview": chat["preview"],
        }
    )
    if brief := chat.get("brief"):
        own = chat["ownBrief"]
        source = "" if brief == own else ", partly inherited" if own else ", inherited"
        console.line(f"\nBrief{source}:", "dim")
        for line in brief.splitlines():
            console.line(f"  {line}")
    for request, call in zip(requests, calls, strict=True):
        _print_request(request, call)


def _cancel_this_turn(client: Client, name: str) -> Json:
    """Cancels the running turn. A repeat first checks that the same turn still runs."""
    before = client.chat(name)
    while True:
        try:
            return client.call_once("session/cancel", {"sessionId": before["sessionId"]})
        except ConnectionLost:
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
        # A repeat must not find a later chat of that name. The hub refuses to purge by a prefix.
        is_whole = args.name in (chat["name"], chat["sessionId"])
        params = {"sessionId": chat["sessionId"] if is_whole else args.name, "purge": args.purge}
        result = client.call("_acpmux/kill", params, done_if="session.not_found")
    console.result(result, f"{'Purged' if args.purge else 'Closed'} {chat['name']}.")


def start(args: Namespace) -> None:
    params = {"sessionId": args.name}
    with_env = params | {"env": BRIDGE_ENVIRONMENT if args.host else environment()}
    with Client(args.host) as client:
        console.progress(f"starting {args.name}")
        try:
            chat = client.call("_acpmux/start", with_env if args.new_env else params)
        except Failure as failure:
            if failure.reason != "session.no_environment":
                raise
            chat = client.call("_acpmux/start", with_env)
    how = " with a new environment" if args.new_env else ""
    sequel = " It is paused, so its agent waits for `resume`." if chat.get("paused") else ""
    console.result(chat, f"Started {chat['name']}{how}.{sequel}")


def rename(args: Namespace) -> None:
    with Client(args.host) as client:
        old = client.chat(args.name)
        chat = client.call("_acpmux/rename", {"sessionId": old["sessionId"], "name": args.new_name})
    console.result(chat, f"Renamed {old['name']} to {chat['name']}.")


def _config_change(name: str, value: str) -> tuple[str, str, Json]:
    return name, "session/set_config_option", {"configId": name, "value": value}


def _ordered_changes(client: Client, args: Namespace) -> list[tuple[str, str, Json]]:
    """Returns the name, method and params of each change, in the order in which to make them.

    Narrowing comes first and widening last, so that a refused value leaves nothing widened. A mode
    can both widen and be refused, so it follows everything else that can be refused.
    """
    narrowing: list[tuple[str, str, Json]] = []
    refusable: list[tuple[str, str, Json]] = []
    widening: list[tuple[str, str, Json]] = []
    if args.policy is not None:
        widens = POLICIES.index(args.policy) > POLICIES.index(client.chat(args.name)["policy"])
        group = widening if widens else narrowing
        group.append(("policy", "_acpmux/set_policy", {"policy": args.policy}))
    if args.trust or args.no_trust:
        group = widening if args.trust else narrowing
        group.append(("trust", "_acpmux/set_trust", {"trusted": args.trust}))
    if args.turn_cap is not None:
        cap = {"turnCapMs": round(args.turn_cap * 1000)}
        refusable.append(("turn cap", "_acpmux/set_turn_cap", cap))
    if args.model is not None:
        refusable.append(_config_change("model", args.model))
    if args.budget is not None:
        refusable.append(("budget", "_acpmux/set_budget", {"budget": args.budget}))
    if args.parent is not None:
        refusable.append(("parent", "_acpmux/set_parent", {"parent": args.parent or None}))
    if args.brief is not None:
        refusable.append(("brief", "_acpmux/set_brief", {"brief": args.brief}))
    if args.mode is not None:
        refusable.append(_config_change("mode", args.mode))
    if args.mode and widening and widening[0][0] == "policy":
        # The hub judges a mode against the policy of the moment, so it must judge it again.
        widening.append(refusable[-1])
    return narrowing + refusable + widening


def configure(args: Namespace) -> None:
    changed: list[str] = []
    with Client(args.host) as client:
        if not (changes := _ordered_changes(client, args)):
            hint = (
                "Add --policy, --trust, --model, --mode, --turn-cap, --budget, --parent or --brief."
            )
            raise usage_error("there is nothing to set", hint)
        try:
            for name, method, params in changes:
                result = client.call(method, {"sessionId": args.name, **params})
                if name == "budget" and (warning := result.get("warning")):
                    console.warn(for_host(warning, args.host))
                if name not in changed:
                    changed.append(name)
            chat = client.chat(args.name, with_queue=args.json)
        except Failure as failure:
            if changed:
                failure.details["changed"] = changed
                failure.add_hint(f"Already changed: {', '.join(changed)}.")
            raise
    is_unchecked = (args.model or args.mode) and chat["agent"] != "live"
    note = " Its agent does not run, and checks that when it starts." if is_unchecked else ""
    console.result(chat, f"Updated {chat['name']}.{note}")
