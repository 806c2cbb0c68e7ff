"""Talks to the user's systemd manager. Each `require_` function raises with the remedy."""

import os
import pwd
import shlex
import subprocess
import sys
import time

from acpmuxctl.failure import Failure
from acpmuxd.common import paths

_TIMEOUT_SECS = 120
_JOIN_BUS_SECS = 10


def run(*argv: str) -> subprocess.CompletedProcess[str]:
    """Runs a program so that it finds the manager, from cron and sudo too.

    A missing program or a time-out gives an exit status, as in a shell.
    """
    runtime = paths.runtime_dir()
    env = {name: value for name, value in os.environ.items() if name != "DBUS_SESSION_BUS_ADDRESS"}
    try:
        return subprocess.run(
            argv,
            env=env | {"XDG_RUNTIME_DIR": runtime},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=_TIMEOUT_SECS,
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(argv, 127, "", f"{argv[0]} is not installed")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(argv, 124, "", f"{argv[0]} got no answer")


def last_error_line(done: subprocess.CompletedProcess[str]) -> str:
    return done.stderr.strip().rpartition("\n")[2] or f"exit {done.returncode}"


def systemctl(*arguments: str) -> str:
    done = run("systemctl", "--user", *arguments)
    if done.returncode:
        raise Failure(
            "hub.unit_failed",
            f"`systemctl --user {' '.join(arguments)}` failed: {last_error_line(done)}",
            "See `journalctl --user-unit acpmux.service` and `acpmuxctl doctor`.",
        )
    return done.stdout.strip()


def show(name: str, *unit: str) -> str:
    """Returns a property of a unit, or of the manager."""
    return systemctl("show", "-P", name, *unit)


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def linger_command() -> str:
    return f"sudo loginctl enable-linger {shlex.quote(user_name())}"


def lingers() -> bool:
    return os.path.exists(f"/var/lib/systemd/linger/{user_name()}")


def host_runs_systemd() -> bool:
    return os.path.isdir("/run/systemd/system")


def require_manager() -> str:
    """Returns systemd's version."""
    done = run("systemctl", "--user", "show", "-P", "Version")
    if done.returncode == 0:
        return done.stdout.strip()
    raise Failure(
        "host.no_manager",
        f"no systemd user manager answers: {last_error_line(done)}",
        f"Start one with `{linger_command()}` (Debian: it needs libpam-systemd)."
        if host_runs_systemd()
        else "This host has no systemd. acpmux works without it: `acpmuxctl ls` starts a hub.",
    )


def start_bus() -> None:
    """Starts the user bus. A manager older than dbus-user-session knows it only after a reload."""
    if show("ActiveState", "dbus.service") != "active":
        systemctl("daemon-reload")
        # If this fails, `require_bus` says what is missing.
        run("systemctl", "--user", "start", "dbus.socket", "dbus.service")


def require_bus() -> None:
    """Waits until the manager is on the user bus, which it joins a moment after the bus starts."""
    deadline = time.monotonic() + _JOIN_BUS_SECS
    while (done := run("busctl", "--user", "status", "org.freedesktop.systemd1")).returncode:
        is_coming = show("ActiveState", "dbus.service") in ("activating", "active")
        if is_coming and time.monotonic() < deadline:
            time.sleep(0.1)
            continue
        raise Failure(
            "host.no_bus",
            f"the user manager is not on the user bus: {last_error_line(done)}",
            "Run `sudo apt install dbus-user-session`, then `acpmuxctl install`.",
        )


def require_transient_units() -> None:
    """Checks that the hub's modules can be imported in a unit, without this login's variables."""
    if set(sys.executable) & set("\"'\\") or not sys.executable.isprintable():
        raise Failure(
            "host.bad_path",
            f"systemd runs no program with a quote or backslash in its path: {sys.executable}",
            "Install acpmux in another folder.",
        )
    done = run(
        *("systemd-run", "--user", "--quiet", "--wait", "--pipe", "--collect"),
        # As an argument, a path with a dollar sign would be expanded.
        f"--setenv=PYTHON={sys.executable}",
        *("/bin/sh", "-c", 'exec "$PYTHON" -E -P -c "import acpmuxd.main, pydbus"'),
    )
    if done.returncode == 0:
        return
    if "No module named 'gi'" in done.stderr:
        remedy = (
            "Run `sudo apt install python3-gi`, and install acpmux in a venv made by "
            "`/usr/bin/python3 -m venv --system-site-packages`. "
            f"Or build PyGObject here: `{shlex.quote(sys.executable)} -m pip install PyGObject`."
        )
    else:
        remedy = "Install acpmux so that it needs no variable of your shell, such as PYTHONPATH."
    raise Failure(
        "launcher.unavailable",
        f"a hub run by systemd could not start agents or tasks: {last_error_line(done)}",
        remedy,
    )
