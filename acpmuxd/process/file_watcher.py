"""Calls back when files change: agents' spools, tasks' output, or ssh-agent sockets."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from asyncinotify import Inotify, Mask, Watch

_WRITES = Mask.MODIFY | Mask.CREATE | Mask.MOVED_TO


class FileWatcher:
    """Many watches on one inotify instance. By default they report writes."""

    def __init__(self, changes: Mask = _WRITES) -> None:
        self._changes = changes
        self._loop = asyncio.get_running_loop()
        self._inotify: Inotify | None = None
        self._callbacks: dict[Watch, Callable[[], None]] = {}

    def add(self, path: str, changed: Callable[[], None]) -> Watch:
        """Calls `changed` after a file, or any file in a folder, changes.

        Adding a path again replaces its callback.
        """
        if self._inotify is None:
            # asyncinotify ignores NONBLOCK, so without the time-out a read would block the loop.
            self._inotify = Inotify(cache_size=64, sync_timeout=0)
            self._loop.add_reader(self._inotify.fd, self._dispatch, self._inotify)
        watch = self._inotify.add_watch(path, self._changes)
        self._callbacks[watch] = changed
        return watch

    def remove(self, watch: Watch) -> None:
        if self._callbacks.pop(watch, None) and self._inotify is not None:
            # The kernel drops the watch of a deleted file by itself.
            with suppress(OSError):
                self._inotify.rm_watch(watch)

    def close(self) -> None:
        self._callbacks.clear()
        if self._inotify is not None:
            self._loop.remove_reader(self._inotify.fd)
            self._inotify.close()
            self._inotify = None

    def _dispatch(self, inotify: Inotify) -> None:
        changed: dict[Watch | None, None] = {}
        while event := inotify.sync_get():
            if Mask.Q_OVERFLOW in event.mask:
                changed.update(dict.fromkeys(self._callbacks))
            changed[event.watch] = None
        for watch in changed:
            if watch in self._callbacks:
                self._loop.call_soon(self._callbacks[watch])
