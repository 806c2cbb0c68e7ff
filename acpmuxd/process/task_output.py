"""Reads a task's output while its runner appends to it and discards the oldest part."""

import os
from dataclasses import dataclass

from acpmuxd.process.runner.layout import OUTPUT


@dataclass(frozen=True, slots=True)
class OutputSlice:
    data: bytes
    from_byte: int
    """Where `data` begins: `skipped_bytes` past the byte that was asked for."""
    next_byte: int
    skipped_bytes: int


def _segment_starts(folder: str, prefix: str) -> list[int]:
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    suffixes = (name.removeprefix(prefix) for name in names if name.startswith(prefix))
    return sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())


def output_extent(folder: str, prefix: str = OUTPUT) -> tuple[int, int]:
    """Returns the number of bytes ever printed, and the offset of the first that is still kept."""
    while starts := _segment_starts(folder, prefix):
        try:
            return starts[-1] + os.lstat(f"{folder}/{prefix}{starts[-1]}").st_size, starts[0]
        except FileNotFoundError:
            continue
    return 0, 0


def read_output(folder: str, from_byte: int, max_bytes: int, prefix: str = OUTPUT) -> OutputSlice:
    """Returns the first unbroken run of kept bytes from `from_byte` on.

    The next read skips any gap.
    """
    while True:
        try:
            return _read_run(folder, prefix, from_byte, max_bytes)
        except FileNotFoundError:
            continue


def _read_run(folder: str, prefix: str, from_byte: int, max_bytes: int) -> OutputSlice:
    starts = _segment_starts(folder, prefix)
    first = max((index for index, start in enumerate(starts) if start <= from_byte), default=0)
    position = from_byte
    data = b""
    for start in starts[first:]:
        if start > position:
            if data:
                break
            position = start
        fd = os.open(f"{folder}/{prefix}{start}", os.O_RDONLY | os.O_NOFOLLOW)
        try:
            available = start + os.fstat(fd).st_size - position
            wanted = min(available, max_bytes - len(data))
            chunk = os.pread(fd, wanted, position - start) if wanted > 0 else b""
        finally:
            os.close(fd)
        data += chunk
        position += len(chunk)
        if len(chunk) < available:
            break
    begin = position - len(data)
    return OutputSlice(data, begin, position, begin - from_byte)
