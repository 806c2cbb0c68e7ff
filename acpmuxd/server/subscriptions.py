"""Everything that one client has asked to be told."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

import orjson

from acpmuxd.common.types import Json
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.chat import ChatRef, PermissionRequest
from acpmuxd.hub.services import Services
from acpmuxd.server import feeds
from acpmuxd.server.connection import Connection, frame
from acpmuxd.server.feeds import Feed

PERMISSION_PREFIX = "permission-"


class Subscriptions:
    """A client attaches to get a chat's records, and follows to get them as ACP updates."""

    def __init__(
        self, services: Services, connection: Connection, caller: Callable[[], Caller]
    ) -> None:
        self._services = services
        self._connection = connection
        self._caller = caller
        self._own_prompts: Counter[tuple[str, str]] = Counter()
        self._attached: dict[str, Feed] = {}
        self._followed: dict[str, Feed] = {}
        self._created: set[str] = set()
        self._turns: dict[str, Feed] = {}
        self._turn_users: Counter[str] = Counter()
        self._viewed: set[str] = set()
        self._relayed_requests: dict[str, set[str]] = {}
        self._unwatch: Callable[[], None] | None = None
        self._unsent_summaries: dict[str, bytes | None] = {}
        self._sending_summaries: asyncio.Task[None] | None = None

    def close(self) -> None:
        for feed in (*self._attached.values(), *self._followed.values()):
            feed.close()
        for chat_id in list(self._viewed):
            self.view(chat_id, False)
        if self._unwatch:
            self._unwatch()
        if self._sending_summaries:
            self._sending_summaries.cancel()

    def attach(self, ref: ChatRef, after: int, kinds: list[str] | None) -> None:
        if earlier := self._attached.get(ref.id):
            earlier.close()
        render = feeds.as_events(ref.id, kinds)
        self._attached[ref.id] = Feed(self._services.records, self._connection, ref, after, render)

    def detach(self, chat_id: str) -> None:
        if feed := self._attached.pop(chat_id, None):
            feed.close()
        self.view(chat_id, False)

    def view(self, chat_id: str, is_visible: bool) -> None:
        """Notes whether the client has the chat on screen."""
        (self._viewed.add if is_visible else self._viewed.discard)(chat_id)
        self._services.records.set_viewing(self._caller(), chat_id, self, is_visible)

    def follow(self, ref: ChatRef, after: int | None, is_creator: bool = False) -> Feed:
        if is_creator:
            self._created.add(ref.id)
        if earlier := self._followed.get(ref.id):
            earlier.close()
        render = feeds.as_all_updates(ref.id, self._own_prompts)
        feed = self._followed[ref.id] = self._updates(ref, after, render)
        return feed

    def unfollow(self, chat_id: str) -> Literal["creator", "reader"] | None:
        """Ends the following. Returns how the client had come to follow the chat, if it did."""
        if (feed := self._followed.pop(chat_id, None)) is None:
            return None
        feed.close()
        self._relayed_requests.pop(chat_id, None)
        return "creator" if chat_id in self._created else "reader"

    @contextmanager
    def sending(self, chat_id: str, prompt_id: str) -> Iterator[None]:
        """Marks a prompt as the client's own, which is not echoed to it."""
        key = chat_id, prompt_id
        self._own_prompts[key] += 1
        try:
            yield
        finally:
            self._own_prompts[key] -= 1
            if not self._own_prompts[key]:
                del self._own_prompts[key]

    def own_prompt_ids(self, chat_id: str) -> set[str]:
        return {prompt_id for chat, prompt_id in self._own_prompts if chat == chat_id}

    @contextmanager
    def follow_turn(self, ref: ChatRef, turn_id: str, after: int | None) -> Iterator[Feed]:
        """Sends a turn's updates, once, however many of the client's prompts share the turn."""
        if feed := self._followed.get(ref.id):
            yield feed
            return
        if turn_id not in self._turns:
            render = feeds.as_updates_of_turn(ref.id, turn_id)
            self._turns[turn_id] = self._updates(ref, after, render)
        self._turn_users[turn_id] += 1
        try:
            yield self._turns[turn_id]
        finally:
            self._turn_users[turn_id] -= 1
            if not self._turn_users[turn_id]:
                del self._turn_users[turn_id]
                self._turns.pop(turn_id).close()

    def watch(self) -> None:
        """Sends each chat's new summary from now on."""
        self._unwatch = self._services.queries.subscribe(self._on_summary)

    def answered(self, chat_id: str, request_id: str) -> None:
        """Notes that the client answered a request itself, and need not hear that it is over."""
        self._relayed_requests.get(chat_id, set()).discard(request_id)

    def _updates(self, ref: ChatRef, after: int | None, render: feeds.Render) -> Feed:
        records = self._services.records
        return Feed(records, self._connection, ref, after, render, self._relay_requests)

    def _on_summary(self, chat_id: str, summary: bytes | None) -> None:
        self._unsent_summaries[chat_id] = summary
        if self._sending_summaries is None:
            self._sending_summaries = asyncio.create_task(self._send_summaries())

    async def _send_summaries(self) -> None:
        """Sends the latest summary of each chat once the client has read what came before."""
        await self._connection.drained()
        for chat_id, summary in self._unsent_summaries.items():
            params = {"sessionId": chat_id, "session": summary and orjson.Fragment(summary)}
            self._connection.notify("_acpmux/session_changed", params)
        self._unsent_summaries.clear()
        self._sending_summaries = None

    def _relay_requests(self, chat_id: str) -> None:
        """Sends a chat's new permission requests, and cancels those that were decided elsewhere."""
        if not self._caller().may_answer_requests:
            return
        permissions = self._services.permissions
        pending = permissions.pending_in(chat_id)
        relayed = self._relayed_requests.pop(chat_id, set())
        for request_id in relayed - pending.keys():
            params = {"requestId": PERMISSION_PREFIX + request_id}
            self._connection.notify("$/cancel_request", params)
        for request in pending.values():
            if request.id not in relayed:
                call = permissions.whole_call(chat_id, request)
                self._connection.write(_request_frame(chat_id, request, call))
        if pending:
            self._relayed_requests[chat_id] = set(pending)


def _request_frame(chat_id: str, request: PermissionRequest, call: Json) -> bytes:
    params = {
        "sessionId": chat_id,
        "toolCall": {"toolCallId": request.id, **call, "title": request.title},
        "options": request.options,
        "_meta": {"acpmux": {"requestId": request.id, "questions": request.questions}},
    }
    rpc_id = PERMISSION_PREFIX + request.id
    return frame(id=rpc_id, method="session/request_permission", params=params)
