"""Deletes the rows of purged chats, and gives their space back to the disk.

The first commit makes the chat cease to exist, and lists it as purged. Its rows then go in small
steps, each with a checkpoint, so that the log stays small, other chats go on in between, and the
next hub can go on from any of them.
"""

import asyncio
from collections.abc import Callable

from acpmuxd.common.errors import Refusal
from acpmuxd.hub.engine.transactions import Transactions, as_refusal
from acpmuxd.store.database import Database
from acpmuxd.store.space import MIB, REBUILT_IN_MEMORY

LARGEST_STEP = MIB
SMALLEST_STEP = 4096
PAUSE_SECS = 0.002
RETRY_SECS = 1


class Purger:
    def __init__(self, database: Database, transactions: Transactions) -> None:
        self._database = database
        self._transactions = transactions
        self._working: asyncio.Task[None] | None = None
        self._done_for_now = asyncio.Event()

    async def purge(self, chat_key: int, remove_chat: Callable[[], None]) -> None:
        """Purges a chat. Returns once the space is free, or once the rest has to wait.

        `remove_chat` is the change that makes the chat cease to exist.
        """
        try:
            await self._begin(chat_key, remove_chat)
        except Refusal as refusal:
            if refusal.reason != "storage.full":
                raise
            self._transactions.flush()
            self._database.reserve.release()
            self._database.wal.checkpoint()
            await self._begin(chat_key, remove_chat)
        await self._done_for_now.wait()

    def resume(self) -> None:
        """Goes on with what an earlier hub left undone, and frees what other deletions left."""
        database = self._database
        if database.purges.unfinished() or database.pages.free_bytes() > LARGEST_STEP:
            self._start()

    async def _begin(self, chat_key: int, remove_chat: Callable[[], None]) -> None:
        with self._transactions.change() as batch:
            self._database.purges.add(chat_key)
            remove_chat()
            batch.after.append(self._start)
        await self._transactions.committed()

    def _start(self) -> None:
        self._done_for_now.clear()
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())

    async def _work(self) -> None:
        largest = LARGEST_STEP
        while True:
            try:
                if not await self._step(largest):
                    break
                largest = min(largest + largest // 8, LARGEST_STEP)
                await asyncio.sleep(PAUSE_SECS)
            except Exception as error:
                refusal = as_refusal(self._database, error, "to purge a chat")
                if refusal.reason in ("storage.damaged", "hub.internal_error"):
                    break
                is_full = refusal.reason == "storage.full"
                if is_full and largest > SMALLEST_STEP:
                    # The disk's free space, by which the step was sized, says nothing of a quota.
                    largest = max(largest // 8, SMALLEST_STEP)
                elif not (is_full and self._database.reserve.release()):
                    await self._wait()
        self._done_for_now.set()

    async def _step(self, largest: int) -> bool:
        """Deletes some rows and shrinks the file. Returns whether there may be more to do."""
        database, pages = self._database, self._database.pages
        self._transactions.flush()
        if database.wal.checkpoint() > LARGEST_STEP:
            await self._wait()  # While a backup reads, every step would stay in the log.
            return True
        if not (database.purges.unfinished() or pages.spare_bytes()):
            database.rebuild(REBUILT_IN_MEMORY)
            database.reserve.adjust()
            database.wal.empty()
            return False
        size = max(min(database.room() // 8, largest), SMALLEST_STEP)
        with self._transactions.change(sync=False):
            if pages.spare_bytes() < size:
                database.purges.delete_rows(size)
            pages.shrink(2 * size)
        await self._transactions.committed()
        return True

    async def _wait(self) -> None:
        self._done_for_now.set()
        await asyncio.sleep(RETRY_SECS)
