"""Linux's pidfd system calls. Builds of Python for an old C library, as conda's, lack them."""

import ctypes
import os

_SEND_SIGNAL, _OPEN = 424, 434
_syscall = ctypes.CDLL(None, use_errno=True).syscall


def _call(*words: int) -> int:
    if (result := _syscall(*map(ctypes.c_long, words))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(result)


def pidfd_open(pid: int) -> int:
    return _call(_OPEN, pid, 0)


def pidfd_send_signal(pidfd: int, signal: int) -> None:
    _call(_SEND_SIGNAL, pidfd, signal, 0, 0)
