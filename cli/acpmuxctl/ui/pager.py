"""Keeps one chat's window filled: with live records, and with pages in either direction."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress

from acpmuxctl.failure import Failure
from acpmuxctl.rpc.async_client import AsyncClient, Disconnected
from acpmuxctl.transcript.reducer import TRANSCRIPT_KINDS
from acpmuxctl.transcript.window import Window
from acpmuxctl.wire import Json

FIRST_PAGE = 200
PAGE = 1000
_WORTH_CATCHING_UP = 5 * PAGE


class Pager:
    """Fetches pages, one request at a time. After a lost connection, call `attach` again."""

    def __init__(
        self,
        client: AsyncClient,
        chat_id: str,
        on_change: Callable[[], None],
        on_failure: Callable[[Failure], None],
    ) -> None:
        self.chat_id = chat_id
        self.host = client.host
        self.window = Window()
        self.is_loaded = False
        self.digest_parts: dict[str, str] = {}
        """The full texts of the digest parts that have been on screen, by promptId."""
        self._client = client
        self._on_change = on_change
        self._on_failure = on_failure
        self._request: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._request is not None

    def attach(self, visible: bool) -> None:
        self._begin(self._attach(visible))

    def close(self) -> None:
        if self._request:
            self._request.cancel()

    def add_live(self, record: Json) -> None:
        if self.is_loaded and record["sessionId"] == self.chat_id:
            self.window.add_live(record)
            self._on_change()

    def page_back(self) -> None:
        if self._may_page():
            self._begin(self._page_back())

    def page_on(self, to_the_end: bool) -> None:
        if not self._may_page():
            return
        if to_the_end and self.window.newest - self.window.through > _WORTH_CATCHING_UP:
            self.window = Window(self.window.newest)
            self._begin(self._page_back())
        else:
            self._begin(self._page_on())

    def go_to_start(self) -> None:
        if self.window.has_earlier and self._may_page():
            self.window = Window(0, self.window.newest)
            self._begin(self._page_on())

    async def fetch_digest_part(self, prompt_id: str) -> None:
        found = await self._client.call(
            "_acpmux/message", sessionId=self.chat_id, promptId=prompt_id
        )
        self.digest_parts[prompt_id] = found["text"]
        self._on_change()

    def _may_page(self) -> bool:
        return self.is_loaded and not self.is_busy and self._client.is_connected

    def _begin(self, request: Coroutine[None, None, None]) -> None:
        self.close()
        self._request = asyncio.create_task(request)
        self._request.add_done_callback(self._ended)

    def _ended(self, request: asyncio.Task[None]) -> None:
        if request is not self._request or request.cancelled():
            return
        try:
            with suppress(Disconnected):
                request.result()
        except Failure as failure:
            # It stays busy, or the next frame would ask again, and so on without end.
            self._on_failure(failure)
        else:
            self._request = None
            self._on_change()

    async def _ask(self, method: str, **params: object) -> Json:
        return await self._client.call_once(
            method, sessionId=self.chat_id, kinds=TRANSCRIPT_KINDS, **params
        )

    async def _attach(self, visible: bool) -> None:
        limit = 0 if self.is_loaded else FIRST_PAGE
        page = await self._ask("_acpmux/attach", limit=limit, visible=visible)
        if self.is_loaded:
            self.window.newest = page["lastSeq"]
        else:
            self.window, self.is_loaded = Window(page["lastSeq"]), True
            self.window.add_earlier(page)

    async def _page_back(self) -> None:
        page = await self._ask("_acpmux/events", beforeSeq=self.window.first_seq, limit=PAGE)
        self.window.add_earlier(page)

    async def _page_on(self) -> None:
        page = await self._ask("_acpmux/events", afterSeq=self.window.through, limit=PAGE)
        self.window.add_later(page)
