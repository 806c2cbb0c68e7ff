"""Copies an agent's stdin and stdout between its pipes and the spool files.

Unlike a task's output, not a byte of either may be dropped.
"""

import posix

from .layout import CONSUMED, STDERR, STDIN, STDOUT, WAKE_FIFO
from .segments import SegmentWriter, disk_has_room
from .sparse import punch_hole
from .streams import CHUNK, OutputPipe, Streams

KEPT_STDERR = 32 << 10
MAX_BACKLOG = 256 << 20
"""The bytes of unconsumed stdout at which the agent is made to wait for a hub."""
DISK_RETRY_SECS = 0.25


def _open_spool(name: str) -> int:
    return posix.open(name, posix.O_RDWR | posix.O_CREAT, 0o600)


class _Input:
    """Copies the stdin spool into the agent's pipe.

    It does not splice: freeing spliced pages would zero them inside the pipe.
    """

    def __init__(self) -> None:
        self.command_end, self.fd = posix.pipe()
        posix.set_blocking(self.fd, False)
        self._spool = _open_spool(STDIN)
        self._offset = 0
        self._released = 0
        self.is_behind = True

    def forward(self) -> None:
        data = posix.pread(self._spool, CHUNK, self._offset)
        try:
            sent = posix.write(self.fd, data)
        except BlockingIOError:
            sent = 0
        except BrokenPipeError:
            sent = len(data)
        self._offset += sent
        self._released = punch_hole(self._spool, self._released, self._offset)
        self.is_behind = sent < len(data) or sent == CHUNK


class _Output:
    """Copies the agent's stdout pipe into the spool.

    It does not splice: older kernels send no inotify event for a splice.
    """

    def __init__(self) -> None:
        self.pipe = OutputPipe()
        self.unstored = b""
        self._spool = _open_spool(STDOUT)
        self._consumed_mark = _open_spool(CONSUMED)
        self._size = 0
        self._consumed = 0

    def is_backlog_full(self) -> bool:
        if self._size - self._consumed >= MAX_BACKLOG:
            self._consumed = posix.fstat(self._consumed_mark).st_size
        return self._size - self._consumed >= MAX_BACKLOG

    def store(self) -> None:
        """Appends `unstored` to the spool, and keeps whatever the disk cannot take yet."""
        try:
            while self.unstored and disk_has_room():
                written = posix.write(self._spool, self.unstored)
                self._size += written
                self.unstored = self.unstored[written:]
        except OSError:
            return


class AgentStreams(Streams):
    def __init__(self) -> None:
        # The FIFO exists before the first read of the input, so no write can go unnoticed.
        # Holding both of its ends keeps it from reading as end of file while no hub runs.
        posix.mkfifo(WAKE_FIFO, 0o600)
        self._wake_fifo = posix.open(WAKE_FIFO, posix.O_RDWR | posix.O_NONBLOCK)
        self._input = _Input()
        self._output = _Output()
        self._errors = OutputPipe()
        self._error_tail = SegmentWriter(STDERR, KEPT_STDERR, segment_size=KEPT_STDERR)
        self.command_fds = (
            self._input.command_end,
            self._output.pipe.command_end,
            self._errors.command_end,
        )

    def select_arguments(self) -> tuple[list[int], list[int], float | None]:
        output = self._output
        readers = [self._wake_fifo]
        if self._errors.is_open:
            readers.append(self._errors.fd)
        if output.pipe.is_open and not output.unstored and not output.is_backlog_full():
            readers.append(output.pipe.fd)
        writers = [self._input.fd] if self._input.is_behind else []
        return readers, writers, DISK_RETRY_SECS if output.unstored else None

    def pump(self, readable: list[int]) -> None:
        if self._wake_fifo in readable:
            posix.read(self._wake_fifo, 4096)
            self._input.is_behind = True
        if self._input.is_behind:
            self._input.forward()
        if self._output.pipe.fd in readable:
            self._output.unstored = self._output.pipe.read()
        self._output.store()
        if self._errors.fd in readable:
            self._error_tail.append(self._errors.read())

    def write_error_line(self, line: bytes) -> None:
        self._error_tail.append(line)

    def keeps_job_alive(self) -> bool:
        return False

    def flush(self) -> bool:
        self._error_tail.append(self._errors.read_rest())
        self._output.unstored += self._output.pipe.read_rest()
        self._output.pipe.is_open = False
        self._output.store()
        return not self._output.unstored
