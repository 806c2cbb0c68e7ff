"""The commands that measure and stop a swarm's work: `usage`, `pause` and `resume`."""

from argparse import Namespace

from acpmuxctl.failure import OUTCOME_UNKNOWN, Failure
from acpmuxctl.output.console import console
from acpmuxctl.output.table import name_list
from acpmuxctl.output.usage import budget_remedy, print_ledger
from acpmuxctl.remedies import command_prefix
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json, given
from acpmuxd.common.text import count


def usage(args: Namespace) -> None:
    with Client(args.host) as client:
        params = given(sessionId=args.name, since=args.since, by=args.by)
        ledger = client.call("_acpmux/usage", params)
    if args.json:
        console.json_line(ledger)
    else:
        print_ledger(ledger, args.by, args.since, args.host)


def pause(args: Namespace) -> None:
    from shlex import join

    with Client(args.host) as client:
        result = client.call("_acpmux/pause", {"sessionIds": args.names, "now": args.now})
    paused, running = result["paused"], result["running"]
    if not args.names:
        lines = [f"Paused this host: {count(len(paused), 'open chat')}, and any new one."]
    elif paused:
        lines = [f"Paused {name_list(paused)}."]
    else:
        lines = ["No chat there is open. One that is reopened will be paused."]
    if running:
        turns = f"{count(len(running), 'running turn')} ({name_list(running)})"
        if args.now:
            lines.append(f"Cancelled {turns}, to be continued at resume.")
        else:
            lines.append(f"{turns} may finish. --now cancels running turns.")
    lines.append(f"To go on: {command_prefix(args.host)} {join(['resume', *args.names])}")
    console.result(result, "\n".join(lines))


def resume(args: Namespace) -> None:
    with Client(args.host) as client:
        try:
            result = client.call("_acpmux/resume", {"sessionIds": args.names})
        except Failure as failure:
            if failure.reason == OUTCOME_UNKNOWN:
                failure.hint = f"Run it again if `{command_prefix(args.host)} ls` shows the need."
            raise
        lines = _describe_resumed(result) or [
            f"Nothing to resume. For anything else that waits: {command_prefix(args.host)} pending"
        ]
        if result["overBudget"] and not args.json:
            lines.append(f"A spent budget still blocks {name_list(result['overBudget'])}.")
            lines += _budget_remedies(client, args.names)
    console.result(result, "\n".join(lines))


def _describe_resumed(result: Json) -> list[str]:
    lines = ["The host is no longer paused."] if result["host"] else []
    if result["resumed"]:
        lines.append(f"Resumed {name_list(result['resumed'])}.")
    if result["freed"]:
        lines.append(f"Freed {count(result['freed'], 'held prompt')}.")
    if result["probed"]:
        lines.append(f"Probing {count(result['probed'], 'outage')} now.")
    return lines


def _budget_remedies(client: Client, names: list[str]) -> list[str]:
    """Returns a remedy for each spent budget that bounds these trees, or with none the host."""
    trees = [{"sessionId": name} for name in names] or [{}]
    ledgers = [client.call("_acpmux/usage", tree) for tree in trees]
    spent = {
        each["name"]: each for ledger in ledgers for each in ledger["budgets"] if each["spent"]
    }
    return [f"  {budget_remedy(budget, client.host)}" for budget in spent.values()]
