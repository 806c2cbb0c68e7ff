"""Frees the consumed start of a spool by making the file sparse. Shared by hub and runner.

It is a module of its own so that a task's runner, which has no spool, does not import `mmap`.
"""

import mmap

RELEASE_STEP = 256 << 10


def punch_hole(fd: int, start: int, offset: int) -> int:
    """Frees the file's bytes from `start` up to `offset`, in multiples of `RELEASE_STEP`.

    Returns the `start` for the next call.
    """
    end = offset - offset % RELEASE_STEP
    if end <= start:
        return start
    try:
        # Python has no fallocate(); this is the same operation.
        with mmap.mmap(fd, end - start, offset=start) as pages:
            pages.madvise(mmap.MADV_REMOVE)
    except OSError:
        # Without sparse files, the space returns when the job's folder is deleted.
        pass
    return end
