"""Starting and stopping the hub of this host, through systemd where its units serve the socket."""

import json
import os
import socket
import subprocess
import sys
import tempfile

from acpmuxctl.connection import HubAway, connect_if_listening
from acpmuxctl.failure import Failure
from acpmuxd import paths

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


def _systemctl(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["systemctl", "--user", *arguments],
        env={**os.environ, "XDG_RUNTIME_DIR": paths.runtime_dir()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def _change_units(*arguments: str) -> None:
    done = _systemctl(*arguments)
    if done.returncode:
        raise Failure(
            "hub.unit_failed",
            f"`systemctl --user {' '.join(arguments)}` failed: {done.stderr.strip()}",
            "See `journalctl --user-unit acpmux.service` and `acpmuxctl doctor`.",
        )


def units_serve_socket() -> bool:
    if paths.socket_path() != paths.unit_socket():
        return False
    try:
        return _systemctl("show", "-P", "LoadState", "acpmux.socket").stdout.strip() == "loaded"
    except FileNotFoundError:
        return False


def service_is_down() -> bool:
    return _systemctl("is-active", "acpmux.service").stdout.strip() in ("inactive", "failed")


def stop_units() -> None:
    """The socket too, or the next task that ends would wake the hub."""
    _change_units("stop", "acpmux.socket", "acpmux.service")


def _spawn() -> None:
    env = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    for name in ("ACPMUX_HOME", "ACPMUX_SOCKET"):
        if os.environ.get(name):
            env[name] = os.path.abspath(os.environ[name])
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


def start_hub(*, again: bool) -> socket.socket:
    by_units = units_serve_socket()
    if by_units and again:
        raise HubAway  # systemd keeps listening through a crash, so somebody stopped the socket.
    for _ in range(_START_TRIES):
        if by_units:
            _change_units("start", "acpmux.socket")
        else:
            _spawn()
        if hub := connect_if_listening():
            return hub
    raise Failure(
        "hub.start_failed",
        f"each hub that was started ended before it listened at {paths.socket_path()}",
        "Run `acpmuxd` in a terminal to see why.",
    )
