"""Supervises a started command until it ends, and kills whatever it leaves running."""

import _signal  # type: ignore[import-not-found]
import posix
import select
import time

from .process_tree import descendants, read_file, signal_groups
from .streams import Streams
from .terminal_waits import NEVER, TerminalWaits

GRACE_SECS = 5.0
EXIT_WAIT_SECS = 0.5
"""How long to wait for a process that has closed the output because it is about to exit."""
UNKILLABLE_SECS = 2.0
"""How long to wait for what SIGKILL does not end: another user's process, or one stuck in I/O."""
LONGEST_SLEEP_SECS = 1e8


class Signals:
    """Turns signals into bytes on `fd`, so that one select() waits for everything."""

    def __init__(self) -> None:
        self.fd, write_end = posix.pipe2(posix.O_NONBLOCK | posix.O_CLOEXEC)
        self.stop_requested = False
        _signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
        for number in (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP):
            _signal.signal(number, self._on_signal)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, ())

    def _on_signal(self, number: int, frame: object) -> None:
        if number != _signal.SIGCHLD:
            self.stop_requested = True

    def wait(self, readers: list[int], writers: list[int], seconds: float) -> list[int]:
        """Waits for an fd, a signal or the time limit. Returns the readable fds."""
        timeout = None if seconds == NEVER else min(max(seconds, 0), LONGEST_SLEEP_SECS)
        readable = select.select([self.fd, *readers], writers, [], timeout)[0]
        if self.fd in readable:
            posix.read(self.fd, 4096)
        return readable


class RunningCommand:
    """A running command and its descendants."""

    def __init__(self, kind: str, pid: int, streams: Streams, signals: Signals) -> None:
        self.leftovers = 0
        """How many processes were still running at the end, and were killed."""
        self._kind = kind
        self._pid = pid
        self._streams = streams
        self._signals = signals
        self._status: int | None = None
        self._has_descendants = True
        self._terminal_waits = TerminalWaits(time.monotonic())

    def supervise(self, timeout_secs: float) -> tuple[int | None, int | None, str | None]:
        """Pumps the streams until the job ends. Returns the exit code, signal and reason."""
        reason = None
        deadline = time.monotonic() + timeout_secs
        while reason is None and self._is_running():
            if self._signals.stop_requested:
                reason = "stopped"
            elif time.monotonic() >= deadline:
                reason = "timeout"
            else:
                self._pump(min(deadline, self._terminal_waits.next_check))
                self._end_terminal_waits()
        if reason is not None:
            self._terminate()
        elif self._signals.stop_requested and self._status:
            # A shutdown signals every process at once, so the command may have died first.
            reason = "stopped"
        elif self._kind == "task":
            self._await_descendants(EXIT_WAIT_SECS)
        self._kill_leftovers()
        while not self._streams.flush() and not self._signals.stop_requested:
            self._signals.wait([], [], 0.25)
        return self._outcome(reason)

    def _is_running(self) -> bool:
        return self._status is None or (self._has_descendants and self._streams.keeps_job_alive())

    def _pump(self, deadline: float) -> None:
        readers, writers, retry_secs = self._streams.select_arguments()
        seconds = min(deadline - time.monotonic(), retry_secs or NEVER)
        readable = self._signals.wait(readers, writers, seconds)
        self._streams.pump(readable)
        if self._signals.fd in readable:
            self._reap()
        if readable:
            self._terminal_waits.note_activity(time.monotonic())

    def _end_terminal_waits(self) -> None:
        if (now := time.monotonic()) >= self._terminal_waits.next_check:
            for name in self._terminal_waits.hang_up(now):
                self._streams.write_error_line(
                    b"\nacpmux: %s wants a terminal, and there is none\n" % name
                )

    def _reap(self) -> int:
        """Reaps every child that has exited. Returns how many of them died of SIGKILL."""
        killed = 0
        try:
            while (child := posix.waitpid(-1, posix.WNOHANG))[0]:
                if child[0] == self._pid and self._status is None:
                    self._status = child[1]
                else:
                    killed += child[1] == _signal.SIGKILL
        except ChildProcessError:
            self._has_descendants = False
        return killed

    def _terminate(self) -> None:
        signal_groups(descendants(posix.getpid()), _signal.SIGTERM, _signal.SIGCONT)
        self._await_descendants(GRACE_SECS)

    def _await_descendants(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._has_descendants and time.monotonic() < deadline:
            self._pump(deadline)

    def _kill_leftovers(self) -> None:
        deadline = time.monotonic() + UNKILLABLE_SECS
        while self._has_descendants and time.monotonic() < deadline:
            signal_groups(descendants(posix.getpid()), _signal.SIGKILL)
            # Briefly: a walk misses a process that changes parents under it, and no signal says so.
            self._signals.wait([], [], 0.05)
            self.leftovers += self._reap()

    def _outcome(self, reason: str | None) -> tuple[int | None, int | None, str | None]:
        if self._status is None:
            return None, None, reason
        code = posix.waitstatus_to_exitcode(self._status)
        # A shell reports its killed child as 128 + N.
        killed = code in (-_signal.SIGKILL, 128 + _signal.SIGKILL)
        # A task's shell may hide the death of a child. An agent goes on for days after one.
        if reason is None and (killed or self._kind == "task") and _unit_ran_out_of_memory():
            return None if killed or code < 0 else code, _signal.SIGKILL, "oom"
        if code < 0:
            return None, -code, reason or "signal"
        return code, None, reason


def _unit_ran_out_of_memory() -> bool:
    try:
        cgroup = read_file("/proc/self/cgroup").partition(b"0::")[2].decode().strip()
        # Any other cgroup is shared, and its count may be about someone else.
        if not cgroup.rpartition("/")[2].startswith(("acpmux-task-", "acpmux-agent-")):
            return False
        events = read_file(f"/sys/fs/cgroup{cgroup}/memory.events").split()
        return int(events[events.index(b"oom_kill") + 1]) > 0
    except (OSError, ValueError):
        return False
