"""Giving the consumed start of a spool back to the disk. Shared by hub and runner."""

import mmap

RELEASE_STEP = 256 << 10


def punch_hole(fd: int, start: int, offset: int) -> int:
    """Frees whole steps from `start` up to `offset`, and returns the `start` for next time."""
    end = offset - offset % RELEASE_STEP
    if end <= start:
        return start
    try:
        # Python has no fallocate(); this is the same operation.
        with mmap.mmap(fd, end - start, offset=start) as pages:
            pages.madvise(mmap.MADV_REMOVE)
    except OSError:
        # Some file systems have no holes. The space then returns when the job's folder goes.
        pass
    return end
