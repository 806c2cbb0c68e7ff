"""`acpmuxctl daemon` and `backup`: the commands about the hub itself."""

import contextlib
import json
import os
import select
from argparse import Namespace

from acpmuxctl.caller_env import os_string
from acpmuxctl.failure import Failure, usage_error
from acpmuxctl.output.console import console
from acpmuxctl.output.listing import print_listing
from acpmuxctl.output.table import Row, Table, age, print_fields
from acpmuxctl.rpc.client import Client, ConnectionLost
from acpmuxctl.rpc.connection import HubNotRunning, connect_if_listening, inside_chat
from acpmuxctl.wire import Json

_STOP_TIMEOUT_SECS = 30


def _status_if_running(client: Client) -> Json | None:
    """Returns the hub's status, or None. It starts no hub, unless systemd holds the socket."""
    for tries_left in reversed(range(3)):
        if not (connection := connect_if_listening()):
            break
        try:
            client.use_connection(connection)
            return client.call_once("_acpmux/status", {})
        except ConnectionLost as lost:
            if not tries_left:
                raise lost.cause from None
    return None


def _status_rows(hub: Json) -> list[Row]:
    counts = [str(hub[name]) for name in ("sessions", "liveAgents", "runningTasks")]
    problem = (hub["configError"] or ("paused" if hub.get("paused") else ""), "red")
    return [[hub["version"], age(hub["startedAt"]), hub["launcher"], *counts, problem]]


def status(args: Namespace) -> int:
    if len(args.hosts) > 1:
        table = Table("VERSION", "UP", "LAUNCHER", "CHATS", "AGENTS", "TASKS", "PROBLEM")
        return print_listing(
            args, lambda client: client.call("_acpmux/status", {}), table, _status_rows, ""
        )
    with Client(args.host) as client:
        hub = client.call("_acpmux/status", {}) if args.host else _status_if_running(client)
    if hub is None:
        raise HubNotRunning
    if args.json:
        console.json_line(hub)
        return 0
    print_fields(
        {
            "version": hub["version"],
            "pid": f"{hub['pid']}{', run by systemd' if hub['runBySystemd'] else ''}",
            "up": age(hub["startedAt"]),
            "launcher": f"{hub['launcher']} ({hub['launcherReason']})",
            "chats": f"{hub['sessions']}, {hub['liveAgents']} with a live agent",
            "paused": "yes; nothing starts until `resume`" if hub.get("paused") else None,
            "tasks": f"{hub['runningTasks']} running",
            "harnesses": f"{', '.join(hub['harnesses'])} (default: {hub['defaultHarness']})",
            "socket": hub["socket"],
            "state": hub["stateDir"],
            "config": hub["configFile"],
            "problem": hub["configError"],
        }
    )
    return 0


def _shut_down(client: Client) -> None:
    with contextlib.suppress(ConnectionLost):
        client.call_once("_acpmux/shutdown", {})


def _wait_for_exit(pid: int) -> None:
    from acpmuxd.common.fds import pidfd_open  # It imports ctypes, which `status` can do without.

    try:
        process = pidfd_open(pid)
    except ProcessLookupError:
        return
    if not select.select([process], [], [], _STOP_TIMEOUT_SECS)[0]:
        raise Failure(
            "wait.timeout", "the hub has not ended yet", f"`kill -KILL {pid}` loses nothing."
        )


def _stop_local_hub(client: Client) -> bool:
    """Stops this host's hub and its units. Returns whether a hub was running."""
    from acpmuxctl.host import hub_control

    by_units = not inside_chat() and hub_control.units_serve_socket()
    try:
        hub = None if by_units and hub_control.service_is_down() else _status_if_running(client)
    except Failure as failure:
        # A hub that cannot open its state refuses every call, but systemd can stop it.
        if not by_units or not failure.reason.startswith("storage."):
            raise
        hub_control.stop_units()
        return True
    if hub:
        _shut_down(client)  # First, since the hub decides who may.
    if by_units:
        hub_control.stop_units()
    if hub:
        _wait_for_exit(hub["pid"])
    return hub is not None


def stop(args: Namespace) -> None:
    with Client(args.host) as client:
        if args.host:
            _shut_down(client)
        ran = args.host or _stop_local_hub(client)
    console.result({}, "Stopped the hub. Agents and tasks run on." if ran else "No hub runs.")


def reload(args: Namespace) -> None:
    with Client(args.host) as client:
        hub = client.call("_acpmux/reload", {})
    console.result(hub, f"Reloaded {hub['configFile']}.")


def schema(args: Namespace) -> None:
    with Client(args.host) as client:
        result = client.call("_acpmux/schema", {})
    console.result(result, json.dumps(result, indent=2))


def backup(args: Namespace) -> None:
    if args.file == "-" or not os.path.basename(args.file):
        raise usage_error(f"{args.file!r} is not a file's name", "Name one, such as acpmux.db.")
    path = args.file if args.host else os.path.abspath(os.path.expanduser(args.file))
    with Client(args.host) as client:
        console.progress("backing up")
        result = client.call("_acpmux/backup", {"path": os_string(path)})
    place = f"{args.host}:{result['path']}" if args.host else result["path"]
    console.result(result, f"Backed up {result['bytes'] / 2**20:.1f} MiB to {place}")
