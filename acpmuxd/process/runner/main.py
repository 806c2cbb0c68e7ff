"""The runner's main function: take the lock, run the command, record its end, wake the hub."""

import _socket
import fcntl
import posix
import time

from .layout import HEX_FOLDER, LOCK, SPEC, STANDBY, VERSION, Fields, decode_fields, exit_line
from .process_tree import ProcessStat, read_file
from .running_command import RunningCommand, Signals
from .spawn import describe_error, spawn
from .streams import Streams, TaskStreams
from .terminal_waits import NEVER


def main(kind: str, folder: str) -> None:
    # One by one: a Python that lacks close_range() would try every number in a range.
    for fd in map(int, posix.listdir("/proc/self/fd")):
        posix.closerange(max(fd, 3), fd + 1)
    try:
        is_hex = folder.startswith(HEX_FOLDER)
        posix.chdir(bytes.fromhex(folder.removeprefix(HEX_FOLDER)) if is_hex else folder)
        _stand_by()
        # After the wait, which a signal must simply end. Before the lock, which invites signals.
        signals = Signals()
        encoded_spec = read_file(SPEC)
        lock = _take_lock()
        # This fails if the hub cancelled the job and is already deleting its folder.
        posix.unlink(SPEC)
    except (FileNotFoundError, FileExistsError):
        # Another runner has the job, or it is cancelled or still queued. The hub can tell which.
        posix._exit(0)

    spec: Fields = {}
    try:
        spec = decode_fields(encoded_spec)
        timeout_secs = float(spec[b"timeout_secs"][0]) if b"timeout_secs" in spec else NEVER
        streams = _open_streams(kind)
        pid = spawn(kind, spec, streams.command_fds)
    except Exception as error:
        record = exit_line(127, None, "start_failed", _now(), describe_error(error))
    else:
        posix.write(lock, b"started %d %d\n" % (pid, _start_ticks(pid)))
        command = RunningCommand(kind, pid, streams, signals)
        record = exit_line(*command.supervise(timeout_secs), _now())
        if command.leftovers:
            record = b"leftovers %d\n" % command.leftovers + record
    posix.write(lock, record)
    for path in spec.get(b"wake_socket", []):
        _wake_hub(path)
    posix._exit(0)


def _stand_by() -> None:
    """Waits for as long as a hub has the job's standby FIFO open, if there is one."""
    try:
        fifo = posix.open(STANDBY, posix.O_RDONLY | posix.O_NONBLOCK)
    except FileNotFoundError:
        return
    posix.set_blocking(fifo, True)
    posix.read(fifo, 1)
    posix.close(fifo)


def _take_lock() -> int:
    """Creates the lock file, already locked and filled in, and returns its fd.

    It is published with link(), which succeeds for only one runner.
    """
    temporary = f"{LOCK}.{posix.getpid()}"
    fd = posix.open(temporary, posix.O_WRONLY | posix.O_CREAT | posix.O_EXCL, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        posix.write(fd, b"runner %d %d\n" % (VERSION, posix.getpid()) + _manager_line())
        posix.link(temporary, LOCK)
    finally:
        posix.unlink(temporary)
    return fd


def _manager_line() -> bytes:
    """Returns the lock's line for the user manager, so that a hub can tell when that has ended."""
    pid = int(posix.environ.get(b"MANAGERPID", 0))
    return b"manager %d %d\n" % (pid, _start_ticks(pid)) if pid else b""


def _open_streams(kind: str) -> Streams:
    if kind == "task":
        return TaskStreams()
    from .agent_streams import AgentStreams

    return AgentStreams()


def _start_ticks(pid: int) -> int:
    try:
        return ProcessStat(pid).start_ticks
    except OSError:
        # /proc may hide a setuid command.
        return 0


def _wake_hub(path: bytes) -> None:
    """Connects to the hub's socket, which makes systemd start a hub that is down."""
    try:
        _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM | _socket.SOCK_NONBLOCK).connect(path)
    except OSError:
        # Nothing listens, or the backlog is full, and so the hub is already being started.
        return


def _now() -> int:
    return time.time_ns() // 1_000_000
