"""Closed standard streams, for the hub and the client alike."""

import os
import sys


def fill_closed_streams() -> None:
    """Opens /dev/null as a closed stdin, stdout or stderr, or a socket would take its number."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
        stream = os.fdopen(fd, "w" if fd else "r", errors="replace", closefd=False)
        setattr(sys, ("stdin", "stdout", "stderr")[fd], stream)
    os.close(fd)
