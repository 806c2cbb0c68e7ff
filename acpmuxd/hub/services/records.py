"""Reading and following a chat's records, and noting that the person has seen them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from acpmuxd.common.errors import Refusal
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.chat import Chat, ChatRef
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes
from acpmuxd.core.view.records import Record, reply_chunks
from acpmuxd.hub.engine.pubsub import PubSub, RecordListener
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.store.database import Database

MAX_REPLY_CHARACTERS = 4 * 2**20
CHUNKS_PER_READ = 20_000


class RecordPage(NamedTuple):
    records: list[Record]
    has_more: bool
    last_seq: int
    """Of the whole chat."""


@dataclass(repr=False, eq=False)
class RecordService:
    _database: Database
    _transactions: Transactions
    _steps: Steps
    _pubsub: PubSub

    def page(
        self,
        ref: ChatRef,
        after: int | None,
        before: int | None,
        limit: int,
        kinds: list[str] | None,
        abridged: bool = False,
    ) -> RecordPage:
        """Returns the first records that follow `after`, or with None the last before `before`."""
        last_seq = self._steps.committed(ref.id).chat.last_seq
        through = last_seq if before is None else before - 1
        records, has_more = self._database.records.page(
            ref.key, after or 0, through, limit, kinds, from_end=after is None, abridged=abridged
        )
        return RecordPage(records, has_more, last_seq)

    def published(
        self, ref: ChatRef, after: int, through: int, limit: int
    ) -> tuple[list[Record], bool]:
        """Returns records that a subscriber is already known to have missed. It commits nothing."""
        return self._database.records.page(ref.key, after, through, limit)

    def subscribe(self, chat_id: str, listener: RecordListener) -> tuple[int, Callable[[], None]]:
        """Returns the seq after which `listener` gets each record, and how to unsubscribe."""
        last_seq = self._steps.committed(chat_id).chat.last_seq
        self._pubsub.record_listeners.add(chat_id, listener)
        return last_seq, partial(self._pubsub.record_listeners.discard, chat_id, listener)

    def last_reply(self, caller: Caller, ref: ChatRef) -> tuple[Chat, str]:
        """Returns the chat, and the reply of its last prompted turn that was not quiet."""
        self.mark_seen(caller, ref.id)
        chat = self._steps.committed(ref.id).chat
        messages: list[list[str]] = [[]]
        room = MAX_REPLY_CHARACTERS
        turn_id, after, through = chat.last_reply or ("", 0, 0)
        while after < through and room > 0:
            records, has_more = self._database.records.page(
                ref.key, after, through, CHUNKS_PER_READ, ["agent_message_chunk"]
            )
            after = records[-1][0] if has_more else through
            for chunk, begins_message in reply_chunks(records, turn_id):
                if begins_message:
                    messages.append([])
                messages[-1].append(chunk)
                room -= len(chunk)
        text = outcomes.as_paragraphs(["".join(chunks) for chunks in messages])
        return chat, text + ("\n[The rest is in `session export`.]" if after < through else "")

    def set_viewing(self, caller: Caller, chat_id: str, viewer: object, is_visible: bool) -> None:
        """Notes whether one of the person's connections has the chat on screen."""
        if is_visible and caller.is_person:
            self._pubsub.viewers.add(chat_id, viewer)
            self.mark_seen(caller, chat_id)
        else:
            self._pubsub.viewers.discard(chat_id, viewer)

    def mark_seen(self, caller: Caller, chat_id: str) -> None:
        if caller.is_person and outcomes.has_unseen_news(self._steps.get(chat_id).chat):
            self._mark(chat_id, outcomes.mark_seen)

    def mark_failure_seen(self, caller: Caller, chat_id: str) -> None:
        if caller.is_person and "failed" in self._steps.get(chat_id).chat.alerts:
            self._mark(chat_id, outcomes.mark_failure_seen)

    def _mark(self, chat_id: str, rule: Callable[[Step], None]) -> None:
        # A full disk is no reason not to show a chat.
        with suppress(Refusal), self._steps.step(chat_id) as step:
            rule(step)
        self._transactions.flush()
