"""The hub's side of a job's spec and lock, which together make a command start at most once."""

import errno
import fcntl
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, cast

from acpmuxd.core.exits import Exit, ExitReason
from acpmuxd.process.job_spec import Spec
from acpmuxd.process.runner.layout import CRASH, LOCK, SPEC, STANDBY, exit_line

_TRANSIENT_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


@dataclass(slots=True)
class Lock:
    """The content of a job's lock file, and whether a runner holds it."""

    held: bool
    runner_pid: int | None = None
    """None if the hub made the lock, to keep any runner from starting."""
    command_pid: int | None = None
    command_start_ticks: int = 0
    manager: tuple[int, int] | None = None
    """The pid and start ticks of the user manager, if the runner is a unit."""
    leftovers: int = 0
    exit: Exit | None = None


def has_lock(folder: str) -> bool:
    return os.path.exists(f"{folder}/{LOCK}")


def read_lock(folder: str) -> Lock | None:
    try:
        fd = os.open(f"{folder}/{LOCK}", os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        # Probe first: a runner that ends between the two steps has then written all it will.
        lock = Lock(held=_is_held(fd))
        *lines, _unfinished = os.read(fd, 4096).decode(errors="replace").split("\n")
    finally:
        os.close(fd)
    for line in lines:
        # Power loss can leave anything here, and a later version may add lines.
        with suppress(ValueError):
            _parse_line(line, lock)
    return lock


def _is_held(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _parse_line(line: str, lock: Lock) -> None:
    match line.split(" ", 5):
        case ["runner", _version, pid, *_]:
            lock.runner_pid = int(pid)
        case ["started", pid, ticks, *_]:
            lock.command_pid, lock.command_start_ticks = int(pid), int(ticks)
        case ["manager", pid, ticks, *_]:
            lock.manager = int(pid), int(ticks)
        case ["leftovers", number, *_]:
            lock.leftovers = int(number)
        case ["exit", code, signal, reason, ended_at, detail]:
            lock.exit = Exit(
                None if code == "-" else int(code),
                None if signal == "-" else int(signal),
                None if reason == "-" else cast(ExitReason, reason),
                int(ended_at),
                detail,
                lock.leftovers,
            )


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def open_crash_report(folder: str) -> BinaryIO:
    """Opens the file that takes the stderr of a runner with no journal."""
    return open(f"{folder}/{CRASH}", "wb", opener=_open_private)


def read_crash_report(folder: str) -> str:
    """Returns the last line that a runner printed, if any."""
    try:
        with open(f"{folder}/{CRASH}", errors="replace") as file:
            return file.read().strip().rpartition("\n")[2]
    except OSError:
        return ""


def write_spec(folder: str, spec: Spec) -> None:
    """Makes the job's folder and spec, unless an earlier hub has done so."""
    path = f"{folder}/{SPEC}"
    # In this order, since a runner from an earlier hub makes the lock and then removes the spec.
    if os.path.exists(path) or has_lock(folder):
        return
    _make_private_folder(folder)
    with open(f"{path}.new", "wb", opener=_open_private) as file:
        file.write(spec.to_bytes())
    os.rename(f"{path}.new", path)


def open_standby_fifo(folder: str) -> int | None:
    """Makes and opens the FIFO that keeps a job's runner waiting. None if that fails."""
    try:
        _make_private_folder(folder)
        with suppress(FileExistsError):
            os.mkfifo(f"{folder}/{STANDBY}", 0o600)
        return os.open(f"{folder}/{STANDBY}", os.O_RDWR)
    except OSError:
        return None


def had_standby_runner(folder: str) -> bool:
    return os.path.exists(f"{folder}/{STANDBY}")


def _make_private_folder(folder: str) -> None:
    """Makes a folder and its parents with mode 0700. `os.makedirs` sets only the last one's."""
    parent = os.path.dirname(os.path.abspath(folder))
    if not os.path.exists(parent):
        _make_private_folder(parent)
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)


def remove_spec(folder: str) -> None:
    for name in (SPEC, f"{SPEC}.new"):
        with suppress(OSError):
            os.unlink(f"{folder}/{name}")


def cancel_before_start(folder: str, exit: Exit) -> bool:
    """Ends a job that has no runner yet, by creating its lock. Returns False if it is too late."""
    try:
        fd = os.open(f"{folder}/{LOCK}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno in _TRANSIENT_ERRORS:
            raise
        # With no room for a lock, remove the spec: a runner that cannot unlink it exits.
        remove_spec(folder)
        return not has_lock(folder)
    with suppress(OSError):
        os.write(fd, exit_line(exit.code, exit.signal, exit.reason, exit.ended_at, exit.detail))
    os.close(fd)
    return True
