"""The lock that allows one hub for each state folder, and that hub's listening socket."""

import fcntl
import os
import signal
import socket
import stat
import time
from collections.abc import Iterator
from contextlib import suppress

from acpmuxd.common import paths
from acpmuxd.common.errors import Refusal
from acpmuxd.common.fds import pidfd_open

LOCK_WAIT_SECS = 10
_FIRST_PASSED_FD = 3


def cannot_start(error: OSError, path: str) -> Refusal:
    return Refusal(
        "hub.cannot_start",
        f"cannot use {path}: {error.strerror or error}",
        "Make room there and let your user write it, or point ACPMUX_HOME at another folder "
        "(a socket's path has at most 107 bytes).",
    )


def require_process_tracking() -> None:
    """Refuses a kernel on which the hub would never learn that a job has ended."""
    pid = os.getpid()
    try:
        os.close(pidfd_open(pid))
        os.stat(f"/proc/{pid}/task/{pid}/children")
    except OSError as error:
        missing = error.filename or "pidfd_open"
        raise Refusal(
            "hub.cannot_start",
            f"this host cannot follow processes: {missing}: {error.strerror}",
            "Use Linux 5.3 or newer with CONFIG_PROC_CHILDREN. In a container, allow pidfd_open.",
        ) from None


def passed_socket() -> socket.socket | None:
    """Returns the socket that systemd passed by socket activation, if any."""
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


def _open_lock(state_dir: str) -> int:
    try:
        os.makedirs(state_dir, exist_ok=True)
        # A shared folder such as /tmp is left as it is; each file in it is private anyway.
        if not os.stat(state_dir).st_mode & stat.S_ISVTX:
            os.chmod(state_dir, 0o700)
        return os.open(os.path.join(state_dir, "hub.lock"), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise cannot_start(error, state_dir) from None


def _lock_attempts(lock: int, state_dir: str) -> Iterator[None]:
    """Yields after each failure to get the lock, and ends with it held."""
    deadline = time.monotonic() + LOCK_WAIT_SECS
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if time.monotonic() > deadline:
            raise already_running(state_dir)
        yield
        time.sleep(0.02)


def lock_state_dir(state_dir: str, rival_socket: str) -> int:
    """Locks the state folder, and returns the lock's fd.

    It waits for a hub that is exiting, but refuses if one answers at `rival_socket`.
    """
    lock = _open_lock(state_dir)
    for _ in _lock_attempts(lock, state_dir):
        if is_listening(rival_socket):
            raise already_running(state_dir)
    return lock


def take_over_state_dir(state_dir: str, passed_path: str) -> int:
    """Locks the state folder, asking any hub that holds it to stop. Returns the lock's fd.

    This is for a hub that has systemd's socket, since clients now arrive there.
    """
    lock, old_path = _open_lock(state_dir), paths.state_socket()
    moved = old_path != passed_path and paths.is_socket(old_path)
    for _ in _lock_attempts(lock, state_dir):
        _ask_holder_to_stop(lock)
    if moved:
        # The agents and tasks of the other hub have its path in their environment.
        with suppress(FileNotFoundError):
            os.unlink(old_path)
        with suppress(OSError):
            os.symlink(passed_path, old_path)
    return lock


def write_pid(lock: int) -> None:
    """Writes this hub's pid into the lock file, so that a later hub can ask it to stop."""
    with suppress(OSError):  # A full disk must not keep the hub from starting.
        os.pwrite(lock, b"%10d\n" % os.getpid(), 0)


def _ask_holder_to_stop(lock: int) -> None:
    with suppress(ValueError, OSError):
        pid = int(os.pread(lock, 10, 0))
        # The number may be left from an earlier hub, or come from another host or container.
        fds = (f"/proc/{pid}/fd/{fd}" for fd in os.listdir(f"/proc/{pid}/fd"))
        if pid != os.getpid() and any(os.path.samefile(fd, f"/proc/self/fd/{lock}") for fd in fds):
            os.kill(pid, signal.SIGTERM)


def bind(path: str) -> socket.socket:
    if is_listening(path):
        raise already_running(path)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if paths.is_socket(path) or (path == paths.state_socket() and os.path.islink(path)):
            os.unlink(path)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen(socket.SOMAXCONN)
    except OSError as error:
        raise cannot_start(error, path) from None
    return listener
