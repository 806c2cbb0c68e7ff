"""Process trees, read from /proc without scanning all of it. Shared by hub and runner."""

import posix

PROCESS_GONE = (FileNotFoundError, ProcessLookupError, PermissionError)
"""What reading about a process raises once it has ended, or when it is hidden from us."""


def read_file(path: str) -> bytes:
    fd = posix.open(path, posix.O_RDONLY)
    try:
        data = b""
        while chunk := posix.read(fd, 65536):
            data += chunk
        return data
    finally:
        posix.close(fd)


class ProcessStat:
    """A process's parent, session and start time, from /proc/PID/stat."""

    def __init__(self, pid: int) -> None:
        # The second field is the program's name, which may itself hold spaces and brackets.
        fields = read_file(f"/proc/{pid}/stat").rpartition(b")")[2].split()
        self.parent = int(fields[1])
        self.session = int(fields[3])
        self.start_ticks = int(fields[19])


def children(pid: int) -> list[int]:
    try:
        threads = posix.listdir(f"/proc/{pid}/task")
    except PROCESS_GONE:
        return []
    found: list[int] = []
    for thread in threads:
        try:
            found += map(int, read_file(f"/proc/{pid}/task/{thread}/children").split())
        except PROCESS_GONE:
            continue
    return found


def descendants(pid: int) -> list[int]:
    found = children(pid)
    for member in found:
        found += children(member)
    return found


def signal_groups(pids: list[int], *signals: int) -> None:
    """Signals each pid's process group, which also reaches a child that is just being forked."""
    groups = set()
    for pid in pids:
        try:
            groups.add(posix.getpgid(pid))
        except PROCESS_GONE:
            continue
    for group in groups:
        try:
            for signal in signals:
                posix.killpg(group, signal)
        except PROCESS_GONE:
            continue
