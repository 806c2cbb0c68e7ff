"""Becoming the one hub of a state folder, and getting its socket."""

import fcntl
import os
import socket
import stat
import time
from contextlib import suppress

from acpmuxd.core.errors import Refusal

LOCK_WAIT_SECS = 10
_FIRST_PASSED_FD = 3


def cannot_start(error: OSError, path: str) -> Refusal:
    return Refusal(
        "hub.cannot_start",
        f"cannot use {path}: {error.strerror or error}",
        "Make room there and let your user write it, or point ACPMUX_HOME at another folder "
        "(a socket's path has at most 107 bytes).",
    )


def passed_socket() -> socket.socket | None:
    if os.environ.get("LISTEN_PID") != str(os.getpid()) or not os.environ.get("LISTEN_FDS"):
        return None
    os.set_inheritable(_FIRST_PASSED_FD, False)
    return socket.socket(fileno=_FIRST_PASSED_FD)


def is_listening(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        with suppress(OSError):
            probe.connect(path)
            return True
    return False


def already_running(where: str) -> Refusal:
    hint = "Use that one, or end it first with: acpmuxctl daemon stop"
    return Refusal("hub.already_running", f"another hub serves {where}", hint)


def lock_state_dir(state_dir: str, rival_socket: str | None) -> int:
    """Waits for a hub that is on its way out, but not for one that answers at `rival_socket`."""
    try:
        os.makedirs(state_dir, exist_ok=True)
        # A shared folder such as /tmp is left as it is; each file in it is private anyway.
        if not os.stat(state_dir).st_mode & stat.S_ISVTX:
            os.chmod(state_dir, 0o700)
        lock = os.open(os.path.join(state_dir, "hub.lock"), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise cannot_start(error, state_dir) from None
    deadline = time.monotonic() + LOCK_WAIT_SECS
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        if time.monotonic() > deadline or (rival_socket and is_listening(rival_socket)):
            raise already_running(state_dir)
        time.sleep(0.02)


def bind(path: str) -> socket.socket:
    if is_listening(path):
        raise already_running(path)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with suppress(FileNotFoundError):
            if stat.S_ISSOCK(os.lstat(path).st_mode):
                os.unlink(path)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen(socket.SOMAXCONN)
    except OSError as error:
        raise cannot_start(error, path) from None
    return listener
