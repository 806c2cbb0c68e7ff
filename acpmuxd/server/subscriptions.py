"""Everything that one client has asked to be told."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import orjson

from acpmuxd.core.chat import Ask
from acpmuxd.core.frames import Json
from acpmuxd.core.rights import Caller
from acpmuxd.hub.hub import Hub
from acpmuxd.server import feeds
from acpmuxd.server.connection import Connection, frame
from acpmuxd.server.feeds import Feed
from acpmuxd.store.chats import ChatRef

PERMISSION_PREFIX = "permission-"


class Subscriptions:
    def __init__(self, hub: Hub, connection: Connection, caller: Callable[[], Caller]) -> None:
        self.own_prompts: Counter[tuple[str, str]] = Counter()
        self._hub = hub
        self._connection = connection
        self._caller = caller
        self._attached: dict[str, Feed] = {}
        self._followed: dict[str, Feed] = {}
        self._made: set[str] = set()
        self._turns: dict[str, Feed] = {}
        self._turn_users: Counter[str] = Counter()
        self._viewed: set[str] = set()
        self._asked: dict[str, set[str]] = {}
        self._unreported: dict[str, bytes | None] = {}
        self._reporting: asyncio.Task[None] | None = None

    def close(self) -> None:
        for feed in (*self._attached.values(), *self._followed.values()):
            feed.close()
        for chat_id in list(self._viewed):
            self.view(chat_id, False)
        self._hub.audience.watchers.discard(self._report)
        if self._reporting:
            self._reporting.cancel()

    def attach(self, ref: ChatRef, after: int, kinds: list[str] | None) -> None:
        if earlier := self._attached.get(ref.id):
            earlier.close()
        render = feeds.as_events(ref.id, kinds)
        self._attached[ref.id] = Feed(self._hub, self._connection, ref, after, render)

    def detach(self, chat_id: str) -> None:
        if feed := self._attached.pop(chat_id, None):
            feed.close()
        self.view(chat_id, False)

    def view(self, chat_id: str, visible: bool) -> None:
        if visible:
            self._viewed.add(chat_id)
            self._hub.audience.viewers.add(chat_id, self)
        else:
            self._viewed.discard(chat_id)
            self._hub.audience.viewers.discard(chat_id, self)

    def follow(self, ref: ChatRef, after: int | None, is_maker: bool = False) -> Feed:
        if is_maker:
            self._made.add(ref.id)
        if earlier := self._followed.get(ref.id):
            earlier.close()
        render = feeds.as_all_updates(ref.id, self.own_prompts)
        feed = Feed(self._hub, self._connection, ref, after, render, self._ask_the_person)
        self._followed[ref.id] = feed
        return feed

    def unfollow(self, chat_id: str) -> Literal["maker", "reader"] | None:
        """Returns how this client had come to follow the chat, if it did."""
        if (feed := self._followed.pop(chat_id, None)) is None:
            return None
        feed.close()
        self._asked.pop(chat_id, None)
        return "maker" if chat_id in self._made else "reader"

    @contextmanager
    def follow_turn(self, ref: ChatRef, turn_id: str, after: int | None) -> Iterator[Feed]:
        """However many of its prompts share a turn, a client gets the turn's updates once."""
        if feed := self._followed.get(ref.id):
            yield feed
            return
        if turn_id not in self._turns:
            render = feeds.as_updates_of_turn(ref.id, turn_id)
            feed = Feed(self._hub, self._connection, ref, after, render, self._ask_the_person)
            self._turns[turn_id] = feed
        self._turn_users[turn_id] += 1
        try:
            yield self._turns[turn_id]
        finally:
            self._turn_users[turn_id] -= 1
            if not self._turn_users[turn_id]:
                del self._turn_users[turn_id]
                self._turns.pop(turn_id).close()

    def watch(self) -> None:
        self._hub.audience.watchers.add(self._report)

    def _report(self, chat_id: str, summary: bytes | None) -> None:
        self._unreported[chat_id] = summary
        if self._reporting is None:
            self._reporting = asyncio.create_task(self._report_when_read())

    async def _report_when_read(self) -> None:
        """A client that lags gets only the latest summary of each chat."""
        await self._connection.drained()
        for chat_id, summary in self._unreported.items():
            session = summary and orjson.Fragment(summary)
            params = {"sessionId": chat_id, "session": session}
            self._connection.notify("_acpmux/session_changed", params)
        self._unreported.clear()
        self._reporting = None

    def answered(self, chat_id: str, request_id: str) -> None:
        """Whoever answers a request need not be told that it is over."""
        self._asked.get(chat_id, set()).discard(request_id)

    def _ask_the_person(self, chat_id: str) -> None:
        caller, opened = self._caller(), self._hub.chats.open.get(chat_id)
        if caller.kind != "person" or caller.origin != "local":
            return
        pending = opened.chat.asks if opened else {}
        asked = self._asked.pop(chat_id, set())
        for request_id in asked - pending.keys():
            self._connection.notify(
                "$/cancel_request", {"requestId": PERMISSION_PREFIX + request_id}
            )
        for ask in pending.values():
            if ask.id not in asked:
                self._connection.write(_request_for(chat_id, ask, self._whole_call(chat_id, ask)))
        if pending:
            self._asked[chat_id] = set(pending)

    def _whole_call(self, chat_id: str, ask: Ask) -> Json:
        if (seq := ask.whole_in_seq) is None:
            return ask.tool_call
        key = self._hub.chats.get(chat_id).key
        (record,), _ = self._hub.database.records.page(key, seq - 1, seq, 1)
        return dict(orjson.loads(record[-1])["toolCall"])


def _request_for(chat_id: str, ask: Ask, call: Json) -> bytes:
    params = {
        "sessionId": chat_id,
        "toolCall": {"toolCallId": ask.id, **call, "title": ask.title},
        "options": ask.options,
        "_meta": {"acpmux": {"requestId": ask.id, "questions": ask.questions}},
    }
    return frame(id=PERMISSION_PREFIX + ask.id, method="session/request_permission", params=params)
