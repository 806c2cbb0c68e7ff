"""Deletes the records and prompts of purged chats."""

from collections.abc import Callable

from acpmuxd.hub.writer import Writer
from acpmuxd.store.database import Database


class Purger:
    def __init__(self, database: Database, writer: Writer) -> None:
        self._database = database
        self._writer = writer

    async def purge(self, chat_key: int, remove_chat: Callable[[], None]) -> None:
        """`remove_chat` is the change that makes the chat cease to exist."""
        with self._writer.change():
            remove_chat()
            self._database.prompts.remove_all(chat_key)
            self._database.records.remove_all(chat_key)
        await self._writer.stored()

    def resume(self) -> None:
        """Goes on with what an earlier hub left undone."""
