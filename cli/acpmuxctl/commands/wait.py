"""`acpmuxctl wait`, on one host or on several."""

import time
from argparse import Namespace

from acpmuxctl.failure import GAVE_UP, Failure
from acpmuxctl.output.chat_state import state_line
from acpmuxctl.output.console import console
from acpmuxctl.remedies import command_prefix
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json, given

# The hub times a wait out. Our own limit is for a hub that is away, and lets `--timeout 0` ask.
_TIMEOUT_SLACK_SECS = 1


def _wait_on(client: Client, args: Namespace, names: list[str], timeout: float | None) -> Json:
    params = given(sessionIds=names, all=args.all, settled=args.settled or None)
    if timeout is not None:
        params["timeoutMs"] = round(timeout * 1000)
    client.set_timeout(None if timeout is None else timeout + _TIMEOUT_SLACK_SECS)
    return client.call("_acpmux/wait", params)


def wait(args: Namespace) -> int:
    if len(args.hosts) > 1:
        return _wait_on_hosts(args)
    with Client(args.host) as client:
        console.progress(f"waiting for {', '.join(args.names)}")
        result = _wait_on(client, args, args.names, args.timeout)
    console.result(result, "\n".join(state_line(chat, args.host) for chat in result["sessions"]))
    return 0


def _known_names(client: Client, names: list[str]) -> Json:
    known = []
    for name in names:
        try:
            client.chat(name)
            known.append(name)
        except Failure as failure:
            if failure.reason != "session.not_found":
                raise
    return {"names": known}


def _wait_on_hosts(args: Namespace) -> int:
    """Waits for each name on every host that has it. Returns the exit status."""
    from acpmuxctl.rpc.fleet import ask_hosts

    began = time.monotonic()
    names: dict[str, list[str]] = {}
    results: dict[str, Json] = {}
    failures: dict[str, Failure] = {}

    def note_failure(host: str, failure: Failure) -> None:
        failures[host] = failure
        console.note(f"acpmuxctl: {host}: {failure.message.removeprefix(f'{host}: ')}")

    def wait_there(client: Client) -> Json:
        client.caller()  # Logging in has the short time limit of any listing.
        left = args.timeout and max(0, began + args.timeout - time.monotonic())
        return _wait_on(client, args, names[str(client.host)], left)

    for batch in ask_hosts(args.hosts, lambda client: _known_names(client, args.names)):
        for host, got in batch.items():
            if isinstance(got, Failure):
                note_failure(host, got)
            elif got["names"]:
                names[host] = got["names"]
    missing = [name for name in args.names if not any(name in each for each in names.values())]
    if missing and not failures:
        hint = f"List them with: {command_prefix(','.join(args.hosts))} ls"
        raise Failure("session.not_found", f"none of these hosts has a chat {missing[0]}", hint)
    for batch in ask_hosts(list(names), wait_there):
        for host, got in batch.items():
            if isinstance(got, Failure):
                note_failure(host, got)
                continue
            results[host] = got
            for chat in () if console.json else got["sessions"]:
                console.line(f"{host} {state_line(chat, host)}")
        console.flush()
        if results and not args.all:
            break
    if console.json:
        errors = {host: failure.as_error() for host, failure in failures.items()}
        console.json_line({"hosts": results, "errors": errors})
    timeouts = [each.reason == "wait.timeout" for each in failures.values()]
    if not all(timeouts):
        return 1
    return GAVE_UP if timeouts and (args.all or not results) else 0
