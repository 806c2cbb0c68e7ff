"""The subscribers to each chat, who hear of a step once it is committed."""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from acpmuxd.common.errors import Refusal
from acpmuxd.core.chat import Blocked, Timer, TimerName
from acpmuxd.core.queue.prompts import State
from acpmuxd.core.step import Step
from acpmuxd.core.view.records import Record
from acpmuxd.store.deferred_work import PingRow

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


@dataclass(slots=True)
class CommittedStep:
    """A step that is on disk. Later steps may have changed `step.chat` since."""

    step: Step
    records: list[Record]
    prompt_states: dict[str, State]
    timers: dict[TimerName, Timer]
    summary: bytes
    only_streamed: bool
    """The step holds nothing but the agent's updates."""
    pings: list[PingRow]


RecordListener = Callable[[list[Record], bool], None]
"""Gets a step's records, and whether it only streamed."""
SummaryListener = Callable[[str, bytes | None], None]
"""Gets a chat's id and its new summary, which is None after a purge."""


@dataclass(slots=True, eq=False)
class PromptWaiter:
    """A sender that waits for the answer to its prompt."""

    is_person: bool
    news: asyncio.Queue[State | Blocked | Refusal] = field(default_factory=asyncio.Queue)
    """Each state of the prompt, and of the digest that carries it, and each brake, in order."""


class PubSub:
    def __init__(self) -> None:
        self.step_listeners: list[Callable[[CommittedStep], None]] = [self._publish]
        """Each hears of every chat's steps. An exception in one does not stop the others."""
        self.summary_listeners: set[SummaryListener] = set()
        self.record_listeners: Groups[str, RecordListener] = Groups()
        self.prompt_waiters: Groups[tuple[str, str], PromptWaiter] = Groups()
        self.viewers: Groups[str, object] = Groups()
        """The person's connections that have a chat on screen."""
        self._chat_listeners: Groups[str, Callable[[CommittedStep], None]] = Groups()
        self._waiting_persons: Groups[str, asyncio.Event] = Groups()
        self._change_events: Groups[str, asyncio.Event] = Groups()

    def person_is_looking(self, chat_id: str, prompt_ids: Iterable[str] | None) -> bool:
        """True if the person has the chat on screen or, given prompts, waits for one of those."""
        if self.viewers[chat_id]:
            return True
        if prompt_ids is None:
            return False
        waiters = (waiter for id in prompt_ids for waiter in self.prompt_waiters[chat_id, id])
        return any(waiter.is_person for waiter in waiters)

    def person_waits_for_idle(self, chat_id: str) -> bool:
        """True if a `wait` of the person's names this chat."""
        return bool(self._waiting_persons[chat_id])

    def sender_waits(self, chat_id: str, prompt_id: str) -> bool:
        return bool(self.prompt_waiters[chat_id, prompt_id])

    @contextmanager
    def changes(self, chat_ids: list[str], person_waits: bool = False) -> Iterator[asyncio.Event]:
        """Gives an event that is set whenever one of the chats does more than stream."""
        changed = asyncio.Event()
        groups = [self._change_events, *([self._waiting_persons] if person_waits else [])]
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
    def listening(self, chat_id: str, listener: Callable[[CommittedStep], None]) -> Iterator[None]:
        """Calls `listener` for each step of the chat that does more than stream."""
        self._chat_listeners.add(chat_id, listener)
        try:
            yield
        finally:
            self._chat_listeners.discard(chat_id, listener)

    def publish_summary(self, chat_id: str, summary: bytes | None) -> None:
        for changed in self._change_events[chat_id]:
            changed.set()
        for listener in list(self.summary_listeners):
            listener(chat_id, summary)

    def _publish(self, committed: CommittedStep) -> None:
        step, chat_id = committed.step, committed.step.chat.id
        if committed.records:
            for on_records in self.record_listeners[chat_id]:
                on_records(committed.records, committed.only_streamed)
        if committed.only_streamed:
            return
        for listener in self._chat_listeners[chat_id]:
            listener(committed)
        for prompt_id, state in committed.prompt_states.items():
            self._tell_waiters(chat_id, prompt_id, state)
            if state.tag in ("running", "steering"):
                for digested_id in step.changed_prompts[prompt_id].parts:
                    self._tell_waiters(chat_id, digested_id, state)
        if step.blocked_news:
            for prompt_id in step.queue.unanswered:
                self._tell_waiters(chat_id, prompt_id, step.blocked_news)
        for prompt_id, refusal in step.sender_errors.items():
            self._tell_waiters(chat_id, prompt_id, refusal)
        self.publish_summary(chat_id, committed.summary)

    def _tell_waiters(self, chat_id: str, prompt_id: str, news: State | Blocked | Refusal) -> None:
        for waiter in self.prompt_waiters[chat_id, prompt_id]:
            waiter.news.put_nowait(news)
