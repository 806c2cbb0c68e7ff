"""Copies a command's standard streams to and from files: the interface, and a task's streams."""

import posix

from .layout import OUTPUT
from .segments import SegmentWriter

CHUNK = 1 << 16
KEPT_OUTPUT = 16 << 20
LARGEST_PIPE = 1 << 20


class OutputPipe:
    """A pipe that the command writes to, and that the runner reads without blocking."""

    def __init__(self) -> None:
        self.fd, self.command_end = posix.pipe()
        posix.set_blocking(self.fd, False)
        self.is_open = True

    def read(self, size: int = CHUNK) -> bytes:
        try:
            data = posix.read(self.fd, size)
        except BlockingIOError:
            return b""
        self.is_open = bool(data)
        return data

    def read_rest(self) -> bytes:
        """Returns what is left, in one read: a process that we cannot kill may keep writing."""
        return self.read(LARGEST_PIPE) if self.is_open else b""


class Streams:
    """The standard streams of a job's command, as the runner's select() loop drives them."""

    command_fds: tuple[int, int, int]
    """The command's stdin, stdout and stderr."""

    def select_arguments(self) -> tuple[list[int], list[int], float | None]:
        """Returns what `pump` waits for: fds to read, fds to write, and seconds until a retry."""
        raise NotImplementedError

    def pump(self, readable: list[int]) -> None:
        """Copies whatever can be copied without blocking."""
        raise NotImplementedError

    def write_error_line(self, line: bytes) -> None:
        """Adds a line of the runner's own to the command's error output."""
        raise NotImplementedError

    def keeps_job_alive(self) -> bool:
        """True if the job goes on although the command itself has exited."""
        raise NotImplementedError

    def flush(self) -> bool:
        """Stores what is left in the pipes. Returns False if that has to wait for disk space."""
        raise NotImplementedError


class TaskStreams(Streams):
    def __init__(self) -> None:
        self._pipe = OutputPipe()
        self._output = SegmentWriter(OUTPUT, KEPT_OUTPUT, segment_size=1 << 20)
        nothing = posix.open("/dev/null", posix.O_RDONLY)
        self.command_fds = (nothing, self._pipe.command_end, self._pipe.command_end)

    def select_arguments(self) -> tuple[list[int], list[int], float | None]:
        return [self._pipe.fd] if self._pipe.is_open else [], [], None

    def pump(self, readable: list[int]) -> None:
        if self._pipe.fd in readable:
            self._output.append(self._pipe.read())

    def write_error_line(self, line: bytes) -> None:
        self._output.append(line)

    def keeps_job_alive(self) -> bool:
        return self._pipe.is_open

    def flush(self) -> bool:
        self._output.append(self._pipe.read_rest())
        return True
