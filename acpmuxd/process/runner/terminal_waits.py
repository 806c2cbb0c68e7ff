"""Sends SIGHUP to processes that wait for a terminal, which no job has.

An editor such as vim that finds stdin empty reads its keys from stderr instead. That is the
writing end of a pipe, which never becomes readable, so no end of file ever reaches the editor.
"""

import _signal  # type: ignore[import-not-found]
import posix

from .process_tree import PROCESS_GONE, children, read_file

NEVER = float("inf")
QUIET_SECS = (0.5, 2.5, 5.0)
"""The pauses between checks once output has stopped. After the last, the runner sleeps."""
CONFIRM_SECS = 1.0

_FILE_TYPE, _FIFO, _READABLE = 0o170000, 0o010000, 0o400


class TerminalWaits:
    """Checks for processes that wait for a terminal, a few times after the output goes quiet."""

    def __init__(self, now: float) -> None:
        self.note_activity(now)

    def note_activity(self, now: float) -> None:
        self._pauses = iter(QUIET_SECS)
        self._suspects: dict[int, bytes] = {}
        self.next_check = now + next(self._pauses)

    def hang_up(self, now: float) -> list[bytes]:
        """Sends SIGHUP to each waiting process that has not run since the last check.

        Returns their names.
        """
        earlier, self._suspects = self._suspects, {}
        names = []
        for pid in _reading_from_write_end(posix.getpid()):
            try:
                status = read_file(f"/proc/{pid}/status")
                self._suspects[pid] = switches = status.partition(b"\nvoluntary_ctxt")[2]
                if earlier.get(pid) == switches and _waits_for_input(pid):
                    names.append(read_file(f"/proc/{pid}/comm").strip())
                    posix.kill(pid, _signal.SIGHUP)
            except PROCESS_GONE:
                continue
        self.next_check = now + (CONFIRM_SECS if self._suspects else next(self._pauses, NEVER))
        return names


def _reading_from_write_end(parent: int) -> list[int]:
    """Returns the descendants whose stdin is a pipe's writing end, unless they inherited it."""
    found, pids = [], children(parent)
    for pid in pids:
        stdin = f"/proc/{pid}/fd/0"
        try:
            write_only = not posix.lstat(stdin).st_mode & _READABLE
            if write_only and posix.stat(stdin).st_mode & _FILE_TYPE == _FIFO:
                found.append(pid)
                continue
        except PROCESS_GONE:
            pass
        pids += children(pid)
    return found


def _waits_for_input(pid: int) -> bool:
    place = read_file(f"/proc/{pid}/wchan")
    return b"poll" in place or b"select" in place
