"""The hub's end of an agent's spools: the files that carry its stdin and stdout, by offset."""

import errno
import os
from contextlib import suppress

from acpmuxd.process.runner.layout import CONSUMED, STDERR, STDIN, STDOUT, WAKE_FIFO
from acpmuxd.process.runner.sparse import RELEASE_STEP, punch_hole
from acpmuxd.process.task_output import output_extent, read_output

STDERR_TAIL = 4096


class AgentSpools:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._fds: dict[str, int] = {}
        self._released = 0

    def write(self, offset: int, data: bytes) -> None:
        """Makes `data` the input from `offset` on. Repeating a write, or part of one, is safe."""
        fd = self._open(STDIN, os.O_CREAT)
        size = os.fstat(fd).st_size
        if offset > size:
            raise OSError(errno.EINVAL, f"the agent's input ends at byte {size}, not {offset}")
        while size < offset + len(data):
            size += os.pwrite(fd, memoryview(data)[size - offset :], size)
        self._wake()

    def read(self, offset: int, max_bytes: int) -> bytes:
        try:
            fd = self._open(STDOUT)
        except (FileNotFoundError, NotADirectoryError):
            return b""
        available = os.fstat(fd).st_size - offset
        return os.pread(fd, min(available, max_bytes), offset) if available > 0 else b""

    def release(self, offset: int) -> None:
        """Frees the stdout before `offset`, which no hub may read again."""
        if offset - self._released < RELEASE_STEP:
            return
        # The next call makes up for one that fails.
        with suppress(OSError):
            released = punch_hole(self._open(STDOUT), self._released, offset)
            os.truncate(f"{self._folder}/{CONSUMED}", offset)
            self._wake()
            self._released = released

    def stderr_tail(self) -> bytes:
        """Returns the end of the agent's stderr. It only explains an exit, so it never raises."""
        try:
            total, _ = output_extent(self._folder, STDERR)
            return read_output(self._folder, max(0, total - STDERR_TAIL), STDERR_TAIL, STDERR).data
        except OSError:
            return b""

    def close(self) -> None:
        while self._fds:
            os.close(self._fds.popitem()[1])

    def _open(self, name: str, flags: int = 0) -> int:
        if name not in self._fds:
            self._fds[name] = os.open(f"{self._folder}/{name}", os.O_RDWR | flags, 0o600)
        return self._fds[name]

    def _wake(self) -> None:
        """Makes the runner check the input and the released offset."""
        # A runner with no FIFO yet checks when it starts; one with a full FIFO is about to.
        with suppress(FileNotFoundError, BlockingIOError):
            os.write(self._open(WAKE_FIFO, os.O_NONBLOCK), b"\0")
