"""Deletes files that nothing refers to any more. The list is on disk, so a crash leaves none."""

import asyncio
import os
import shutil
from contextlib import suppress

from acpmuxd.common.errors import Refusal
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.store.database import Database

PATHS_PER_STEP = 200


def _delete(state_dir: str, paths: list[str]) -> list[str]:
    """Deletes the paths, and returns those that are gone."""
    for path in paths:
        shutil.rmtree(f"{state_dir}/{path}", ignore_errors=True)
        with suppress(OSError):
            os.unlink(f"{state_dir}/{path}")
    return [path for path in paths if not os.path.lexists(f"{state_dir}/{path}")]


class Trash:
    def __init__(self, database: Database, transactions: Transactions, state_dir: str) -> None:
        self._database = database
        self._transactions = transactions
        self._state_dir = state_dir
        self._emptying: asyncio.Task[None] | None = None
        self._has_news = False

    def add(self, path: str) -> None:
        """Lists a path, which is deleted once the open batch has committed."""
        with self._transactions.change() as batch:
            self._database.trash.add(os.path.relpath(path, self._state_dir))
            batch.after.append(self.empty)

    def empty(self) -> None:
        self._has_news = True
        if self._emptying is None or self._emptying.done():
            self._emptying = asyncio.create_task(self._empty())

    async def _empty(self) -> None:
        while self._has_news:
            self._has_news, after = False, ""
            self._transactions.flush()
            while paths := self._database.trash.page(after, PATHS_PER_STEP):
                after = paths[-1]
                # What cannot be deleted or struck off now stays listed, for the next time.
                if gone := await asyncio.to_thread(_delete, self._state_dir, paths):
                    with suppress(Refusal), self._transactions.change(sync=False):
                        self._database.trash.remove(gone)
                self._transactions.flush()
