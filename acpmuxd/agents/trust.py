"""Compares a folder's agent settings, which can run commands, with those of a trusted folder.

This runs on the event loop and reads files that anyone may have made, so all of it is bounded.
"""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

MAX_ENTRIES = 2000
MAX_BYTES = 16 * 2**20


def read_regular_file(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Reads a file. Raises OSError for a FIFO, a device or more than `limit` bytes."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
        raise OSError(errno.EFBIG, "not a regular file of a usual size", str(path))
    # It may have become a FIFO since.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


def files_under(roots: Iterable[Path]) -> Iterator[Path]:
    """Yields the files at or below `roots`, through links. Raises OSError past `MAX_ENTRIES`."""
    paths = list(roots)
    for path in paths:
        if path.is_dir():
            with os.scandir(path) as entries:
                paths += [path / entry.name for entry in islice(entries, MAX_ENTRIES)]
            if len(paths) > MAX_ENTRIES:
                raise OSError(errno.EFBIG, "too many files", str(path))
        elif path.exists():
            yield path


def _contents(folder: str, settings: Iterable[str]) -> dict[Path, bytes]:
    contents, room = {}, MAX_BYTES
    for file in files_under(Path(folder, name) for name in settings):
        contents[file.relative_to(folder)] = data = read_regular_file(file, room)
        room -= len(data)
    return contents


def shares_trust(trusted_folder: str | None, folder: str, settings: tuple[str, ...]) -> bool:
    """True for the trusted folder, and for another while its `settings` equal that folder's.

    `settings` are files or folders. One agent can write another's worktree, so a copy of a trusted
    project is trusted only for as long as those are unchanged. What cannot be compared differs.
    """
    try:
        return trusted_folder is not None and (
            os.path.samefile(trusted_folder, folder)
            or _contents(trusted_folder, settings) == _contents(folder, settings)
        )
    except OSError:
        return False
