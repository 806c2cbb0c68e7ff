"""Opens a connection to the hub, here or over ssh, and starts the hub if need be."""

import _socket
import os

from acpmuxctl.failure import HUB_NOT_RUNNING, Failure
from acpmuxctl.wire import Json
from acpmuxd.common import paths

Socket = _socket.socket
"""The base of `socket.socket`. That module's enums would add a fifteenth to a command's time."""

_START_TRIES = 10


class HubNotRunning(Failure):
    """Nothing listens, and this client may not start a hub. A later try may succeed."""

    def __init__(self) -> None:
        super().__init__(
            HUB_NOT_RUNNING,
            f"the hub is not running at {paths.socket_path()}",
            "`acpmuxctl ls` from a login of your own starts it.",
        )


def inside_chat() -> bool:
    return bool(os.environ.get("ACPMUX_SESSION_ID"))


def _runs_under_hub() -> bool:
    """True in an agent or a task, along with which a hub started from here would be killed."""
    in_task = os.environ.get("ACPMUX_TASK_ID") and os.environ.get("ACPMUX_SOCKET")
    return inside_chat() or bool(in_task)


def connect_if_listening() -> Socket | None:
    path = paths.socket_path()
    hub = Socket(_socket.AF_UNIX)
    try:
        hub.connect(path)
    except (FileNotFoundError, ConnectionRefusedError):
        hub.close()
        return None
    except OSError as error:
        hub.close()
        hint = "Set ACPMUX_SOCKET to a path of under 108 bytes, in a folder of your own."
        if isinstance(error, PermissionError) and inside_chat():
            hint = "A sandbox bars the socket. Use the tools of the MCP server acpmux instead."
        problem = f"cannot connect to {path}: {error.strerror or error}"
        raise Failure("hub.unreachable", problem, hint) from None
    return hub


def open_connection(host: str | None = None, *, is_reconnect: bool = False) -> Socket:
    """Returns a connected, blocking socket that speaks the hub's protocol. Raises `Failure`.

    With `is_reconnect`, a hub that crashed is started anew, but a hub that was stopped stays
    stopped: `HubNotRunning` is raised, as it always is inside a chat or a task.
    """
    if host is not None:
        from acpmuxctl.rpc.ssh import SshSocket

        return SshSocket(host, may_prompt=not is_reconnect)
    if hub := connect_if_listening():
        return hub
    # A clean stop removes the socket; a crash leaves it.
    if _runs_under_hub() or (is_reconnect and not os.path.exists(paths.socket_path())):
        raise HubNotRunning
    return _start_hub(is_reconnect)


def _start_hub(is_reconnect: bool) -> Socket:
    from acpmuxctl.host import hub_control

    by_units = hub_control.units_serve_socket()
    if by_units and is_reconnect:
        # systemd keeps listening through a crash, so somebody stopped the socket.
        raise HubNotRunning
    for _ in range(_START_TRIES):
        if by_units:
            hub_control.start_units()
        else:
            hub_control.start_detached()
        if hub := connect_if_listening():
            return hub
    raise Failure(
        "hub.start_failed",
        f"each hub that was started ended before it listened at {paths.socket_path()}",
        "Run `acpmuxd` in a terminal to see why.",
    )


def why_closed(connection: Socket) -> Failure:
    """Returns the error to report if connections keep ending. Call it before `close`."""
    if explain := getattr(connection, "why_closed", None):
        failure: Failure = explain()
        return failure
    return Failure(
        "hub.unreachable",
        "the hub closes every connection without an answer",
        "See `journalctl --user-unit acpmux.service` and `acpmuxctl doctor`.",
    )


def initialize_params() -> Json:
    params: Json = {"protocolVersion": 1}
    if inside_chat():
        caller = {
            "sessionId": os.environ["ACPMUX_SESSION_ID"],
            "token": os.environ.get("ACPMUX_SESSION_TOKEN", ""),
        }
        params["_meta"] = {"acpmux": {"callerSession": caller}}
    return params
