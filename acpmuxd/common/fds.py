"""File descriptors that Python does not provide: pidfds, and closed standard streams."""

import os
import sys

_SEND_SIGNAL, _OPEN = 424, 434


def _syscall(*words: int) -> int:
    """Makes a system call. Builds of Python for an old C library, as conda's, lack pidfds."""
    import ctypes  # Too slow to import for the client's everyday commands.

    if (result := ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, words))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(result)


def pidfd_open(pid: int) -> int:
    return _syscall(_OPEN, pid, 0)


def pidfd_send_signal(pidfd: int, signal: int) -> None:
    _syscall(_SEND_SIGNAL, pidfd, signal, 0, 0)


def fill_closed_streams() -> None:
    """Opens /dev/null as a closed stdin, stdout or stderr, or a socket would take its number."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
        stream = os.fdopen(fd, "w" if fd else "r", errors="replace", closefd=False)
        setattr(sys, ("stdin", "stdout", "stderr")[fd], stream)
    os.close(fd)
