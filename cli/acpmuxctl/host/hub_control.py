"""Starts and stops this host's hub, through systemd where its units serve the socket."""

import json
import os
import subprocess
import sys
import tempfile

from acpmuxctl.failure import Failure
from acpmuxctl.host import manager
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


def _state_of(unit: str, name: str) -> str:
    """Returns a unit's property, or an empty text if no user manager answers."""
    return manager.run("systemctl", "--user", "show", "-P", name, unit).stdout.strip()


def units_serve_socket() -> bool:
    is_theirs = paths.socket_path() == paths.unit_socket()
    return is_theirs and _state_of("acpmux.socket", "LoadState") == "loaded"


def service_is_down() -> bool:
    return _state_of("acpmux.service", "ActiveState") in ("inactive", "failed")


def start_units() -> None:
    manager.systemctl("start", "acpmux.socket")


def stop_units() -> None:
    """Stops the service and the socket, or the next task that ends would wake the hub."""
    manager.systemctl("stop", "acpmux.socket", "acpmux.service")


def start_detached() -> None:
    """Starts a hub as a daemon, and returns once it listens or has ended."""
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
