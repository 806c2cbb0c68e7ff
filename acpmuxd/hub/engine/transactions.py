"""The only writer of the database. Changes made in one turn of the event loop share a commit.

Nothing leaves the hub, to a client, an agent or a launcher, except from a batch's `after`.
"""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from acpmuxd import journal
from acpmuxd.common.errors import Refusal
from acpmuxd.store.database import Database, refusal_for

RETRY_SECS = 0.5
LONGEST_RETRY_SECS = 600


@dataclass(slots=True)
class Batch:
    """The changes that share one commit."""

    needs_sync: bool = False
    before: list[Callable[[], object]] = field(default_factory=list)
    """Further changes that these call for. Each runs just before the commit, and fails alone."""
    after: list[Callable[[], object]] = field(default_factory=list)
    """The effects, which run after the commit. They change no stored state themselves."""
    undo: list[Callable[[], object]] = field(default_factory=list)
    """Run if the commit fails, to bring memory back in line with the database."""
    waiters: list[asyncio.Future[None]] = field(default_factory=list)


def as_refusal(database: Database, error: BaseException, doing: str) -> Refusal:
    """Returns the refusal that explains any exception to a client. A bug is also logged."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, sqlite3.Error) and (refusal := refusal_for(database.path, error)):
        return refusal
    if isinstance(error, OSError):
        hint = "Try again. If it lasts, check the hub's disk and its limit on open files."
        return Refusal("hub.out_of_resources", f"the hub failed {doing}: {error.strerror}", hint)
    journal.fault(doing, error)
    return Refusal(
        "hub.internal_error",
        f"the hub failed {doing}: {type(error).__name__}",
        "This is a bug. See `journalctl ACPMUX_EVENT=fault`, or hub.log in the state folder.",
    )


class Transactions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._loop = asyncio.get_running_loop()
        self._batch: Batch | None = None
        self._depth = 0
        self._failing = False
        self._retrying: set[Hashable] = set()

    @contextmanager
    def change(self, sync: bool = True) -> Iterator[Batch]:
        """Adds the writes of its block to the open batch. `sync`: they must outlast a power cut.

        An exception undoes the outermost change. Only a database error fails the whole batch.
        """
        is_outermost, mark = self._depth == 0, None
        self._depth += 1
        try:
            if self._batch is None:
                self._database.begin()
                self._batch = Batch()
                self._loop.call_soon(self.flush)
            elif is_outermost:
                self._database.set_savepoint()
                mark = len(self._batch.after), len(self._batch.undo)
            self._batch.needs_sync |= sync
            yield self._batch
            if mark is not None:
                self._database.release_savepoint()
        except Exception as error:
            if not is_outermost:
                raise
            if mark is None or isinstance(error, sqlite3.Error):
                raise self._abort(error) from None
            raise self._undo_change(error, *mark) from None
        finally:
            self._depth -= 1

    def _undo_change(self, error: Exception, effects_before: int, undos_before: int) -> Refusal:
        assert self._batch is not None
        try:
            self._database.roll_back_to_savepoint()
        except sqlite3.Error as worse:
            return self._abort(worse)
        del self._batch.after[effects_before:]
        while len(self._batch.undo) > undos_before:
            self._batch.undo.pop()()
        return as_refusal(self._database, error, "to store a change")

    async def committed(self) -> None:
        """Returns once every change so far is on disk, or raises why it is not."""
        if self._batch is not None:
            self._batch.waiters.append(waiter := self._loop.create_future())
            await waiter

    def flush(self) -> None:
        """Commits the open batch and runs its effects. A read for a client must follow a flush."""
        while self._batch and self._batch.before:
            self._batch.before.pop(0)()
        if (batch := self._batch) is None:
            return
        try:
            self._database.commit()
        except sqlite3.Error as error:
            self._abort(error)
            return
        if batch.needs_sync:
            self._sync()
        self._batch, self._failing = None, False
        for effect in batch.after:
            try:
                effect()
            except Exception as error:
                journal.fault("after a commit", error)
        for waiter in batch.waiters:
            if not waiter.done():
                waiter.set_result(None)

    def retry_until_committed(self, change: Callable[[], object], key: Hashable = None) -> None:
        """Retries the change until it commits. For events, such as an exit, that nothing resends.

        While a change waits to be tried again, it stands for any other with the same key.
        """
        key = change if key is None else key
        if key not in self._retrying:
            self._try(change, key, RETRY_SECS)

    def _try(self, change: Callable[[], object], key: Hashable, delay: float) -> None:
        try:
            change()
        except Exception as error:
            reason = as_refusal(self._database, error, "to store what happened").reason
            # Space and descriptors may return at any moment. A bug or damage will not go away.
            lasting = reason in ("hub.internal_error", "storage.damaged")
            delay = min(2 * delay, LONGEST_RETRY_SECS) if lasting else RETRY_SECS
            self._try_later(change, key, delay)
        else:
            if self._batch is not None:
                self._batch.undo.append(partial(self._try_later, change, key, RETRY_SECS))

    def _try_later(self, change: Callable[[], object], key: Hashable, delay: float) -> None:
        def try_alone() -> None:
            # In a batch of its own, so that what fails for good takes no other change with it.
            self.flush()
            self._retrying.remove(key)
            self._try(change, key, delay)
            self.flush()

        if key not in self._retrying:
            self._retrying.add(key)
            self._loop.call_later(delay, try_alone)

    def _sync(self) -> None:
        try:
            self._database.sync()
        except OSError as error:
            # The commit can be neither trusted nor undone. The next hub starts from the disk.
            journal.event("storage", f"the database cannot be synced: {error}", warning=True)
            os._exit(os.EX_IOERR)

    def _abort(self, error: Exception) -> Refusal:
        refusal = as_refusal(self._database, error, "to store a change")
        batch, self._batch = self._batch, None
        self._database.rollback()
        if not self._failing:
            self._failing = True
            journal.event("storage", refusal.message, warning=True, reason=refusal.reason)
        if batch is not None:
            for undo in reversed(batch.undo):
                undo()
            for waiter in batch.waiters:
                if not waiter.done():
                    waiter.set_exception(refusal)
        return refusal
