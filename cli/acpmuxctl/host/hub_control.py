"""Starting and stopping the hub of this host, through systemd where its units serve the socket."""

import json
import os
import subprocess
import sys
import tempfile

from acpmuxctl.failure import Failure
from acpmuxctl.host import manager
from acpmuxctl.rpc.connection import HubAway, Socket, connect_if_listening
from acpmuxd.common import paths

# The hub outlives this login, and must not hand its secrets to another login's tasks.
_KEPT_VARIABLES = (
    "HOME",
    "PATH",
    "USER",
    "LOGNAME",
    "LANG",
    "TZ",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
    "XDG_CONFIG_HOME",
    "DBUS_SESSION_BUS_ADDRESS",
)
_START_TRIES = 10


def _state_of(unit: str, name: str) -> str:
    """Empty where no manager answers."""
    return manager.run("systemctl", "--user", "show", "-P", name, unit).stdout.strip()


def units_serve_socket() -> bool:
    is_theirs = paths.socket_path() == paths.unit_socket()
    return is_theirs and _state_of("acpmux.socket", "LoadState") == "loaded"


def service_is_down() -> bool:
    return _state_of("acpmux.service", "ActiveState") in ("inactive", "failed")


def stop_units() -> None:
    """The socket too, or the next task that ends would wake the hub."""
    manager.systemctl("stop", "acpmux.socket", "acpmux.service")


def _spawn() -> None:
    env = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    for name, find in (("ACPMUX_HOME", paths.state_dir), ("ACPMUX_SOCKET", paths.socket_path)):
        if os.environ.get(name):
            env[name] = find()
    with tempfile.TemporaryFile() as stderr:
        status = subprocess.call(
            [sys.executable, "-E", "-P", "-m", "acpmuxd", "--daemon"],
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            start_new_session=True,
        )
        stderr.seek(0)
        last_line = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
    if status <= 0:  # One that a signal ended is tried again.
        return
    try:
        failure = Failure.from_error(json.loads(last_line))
    except (ValueError, KeyError, AttributeError):
        failure = Failure(
            "hub.start_failed",
            f"the hub did not start: {last_line or f'exit {status}'}",
            "Run `acpmuxd` in a terminal to see why.",
        )
    raise failure


def start_hub(*, again: bool) -> Socket:
    by_units = units_serve_socket()
    if by_units and again:
        raise HubAway  # systemd keeps listening through a crash, so somebody stopped the socket.
    for _ in range(_START_TRIES):
        if by_units:
            manager.systemctl("start", "acpmux.socket")
        else:
            _spawn()
        if hub := connect_if_listening():
            return hub
    raise Failure(
        "hub.start_failed",
        f"each hub that was started ended before it listened at {paths.socket_path()}",
        "Run `acpmuxd` in a terminal to see why.",
    )
