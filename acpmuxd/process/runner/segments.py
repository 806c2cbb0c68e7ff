"""Stores the newest bytes of a stream in segments: files named for their starting offset."""

import posix

FREE_SPACE_FLOOR = 32 << 20


def disk_has_room() -> bool:
    """True if output may be written. On a full disk the hub's database could not open."""
    disk = posix.statvfs(".")
    floor = min(FREE_SPACE_FLOOR, disk.f_blocks * disk.f_frsize // 8)
    return disk.f_bavail * disk.f_frsize >= floor


class SegmentWriter:
    """Keeps at least the last `keep` bytes of a stream. What the disk cannot take leaves a gap."""

    def __init__(self, prefix: str, keep: int, segment_size: int) -> None:
        self._prefix = prefix
        self._keep = keep
        self._segment_size = segment_size
        self._total = 0
        self._fd = -1
        self._starts: list[int] = []
        self._sizes: list[int] = []

    def append(self, data: bytes) -> None:
        end = self._total + len(data)
        try:
            while data and disk_has_room():
                data = data[self._write(data) :]
        except OSError:
            pass
        self._total = end
        if data:
            try:
                # An empty segment needs no block, and its name counts what was dropped.
                self._begin_segment()
            except OSError:
                return

    def _write(self, data: bytes) -> int:
        if (
            not self._starts
            or self._sizes[-1] >= self._segment_size
            or self._starts[-1] + self._sizes[-1] != self._total
        ):
            self._begin_segment()
        written = posix.write(self._fd, data)
        self._sizes[-1] += written
        self._total += written
        return written

    def _begin_segment(self) -> None:
        name = f"{self._prefix}{self._total}"
        if self._starts and self._sizes[-1] == 0:
            posix.rename(f"{self._prefix}{self._starts[-1]}", name)
            self._starts[-1] = self._total
            return
        fd = posix.open(name, posix.O_WRONLY | posix.O_CREAT, 0o600)
        if self._starts:
            posix.close(self._fd)
        self._fd = fd
        self._starts.append(self._total)
        self._sizes.append(0)
        while sum(self._sizes[1:]) >= self._keep:
            del self._sizes[0]
            posix.unlink(f"{self._prefix}{self._starts.pop(0)}")
