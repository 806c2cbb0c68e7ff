"""Who is listening to which chat, and telling them once a step is stored."""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from acpmuxd.core.errors import Refusal
from acpmuxd.core.prompts import State
from acpmuxd.hub.chats import Stored

Key = TypeVar("Key", bound=Hashable)
Member = TypeVar("Member", bound=Hashable)


class Groups(Generic[Key, Member]):
    """Sets by key, with nothing left behind for an empty one."""

    def __init__(self) -> None:
        self._groups: dict[Key, dict[Member, None]] = {}

    def __getitem__(self, key: Key) -> list[Member]:
        return list(self._groups.get(key, ()))

    def add(self, key: Key, member: Member) -> None:
        self._groups.setdefault(key, {})[member] = None

    def discard(self, key: Key, member: Member) -> None:
        group = self._groups.get(key, {})
        group.pop(member, None)
        if not group:
            self._groups.pop(key, None)


@dataclass(slots=True, eq=False)
class PromptWaiter:
    is_person: bool
    news: asyncio.Queue[State | Refusal] = field(default_factory=asyncio.Queue)
    """Each state of the prompt, and of the digest that carries it, in order."""


class Audience:
    def __init__(self) -> None:
        self.feeds: Groups[str, Callable[[Stored], None]] = Groups()
        self.waiters: Groups[tuple[str, str], PromptWaiter] = Groups()
        self.viewers: Groups[str, object] = Groups()
        self.watchers: set[Callable[[str, bytes | None], None]] = set()
        self._waiting_persons: Groups[str, object] = Groups()
        self._changes: Groups[str, asyncio.Event] = Groups()

    def person_looks(self, chat_id: str, prompt_ids: Iterable[str] | None) -> bool:
        if self.viewers[chat_id]:
            return True
        return prompt_ids is not None and (
            bool(self._waiting_persons[chat_id])
            or any(waiter.is_person for id in prompt_ids for waiter in self.waiters[chat_id, id])
        )

    def sender_waits(self, chat_id: str, prompt_id: str) -> bool:
        return bool(self.waiters[chat_id, prompt_id])

    @contextmanager
    def changes(self, chat_ids: list[str], person_waits: bool = False) -> Iterator[asyncio.Event]:
        """An event that is set whenever one of the chats does more than stream."""
        changed = asyncio.Event()
        groups: list[Groups[str, asyncio.Event] | Groups[str, object]] = [self._changes]
        if person_waits:
            groups.append(self._waiting_persons)
        for group in groups:
            for chat_id in chat_ids:
                group.add(chat_id, changed)
        try:
            yield changed
        finally:
            for group in groups:
                for chat_id in chat_ids:
                    group.discard(chat_id, changed)

    @contextmanager
    def listening(self, chat_id: str, listener: Callable[[Stored], None]) -> Iterator[None]:
        self.feeds.add(chat_id, listener)
        try:
            yield
        finally:
            self.feeds.discard(chat_id, listener)

    def on_stored(self, stored: Stored) -> None:
        step, chat_id = stored.step, stored.step.chat.id
        for feed in self.feeds[chat_id]:
            feed(stored)
        if stored.only_streamed:
            return
        for prompt_id, state in stored.states.items():
            self._tell(chat_id, prompt_id, state)
            if state.tag in ("running", "steering"):
                for part in step.touched[prompt_id].parts:
                    self._tell(chat_id, part, state)
        for prompt_id, refusal in step.told.items():
            self._tell(chat_id, prompt_id, refusal)
        self.announce(chat_id, stored.summary)

    def announce(self, chat_id: str, summary: bytes | None) -> None:
        for changed in self._changes[chat_id]:
            changed.set()
        for watcher in list(self.watchers):
            watcher(chat_id, summary)

    def _tell(self, chat_id: str, prompt_id: str, news: State | Refusal) -> None:
        for waiter in self.waiters[chat_id, prompt_id]:
            waiter.news.put_nowait(news)
