"""Sending a prompt, waiting for its answer, and cancelling it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Json
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.access.senders import sender_of
from acpmuxd.core.agent import cancels
from acpmuxd.core.chat import Blocked
from acpmuxd.core.queue import delivery, intake
from acpmuxd.core.queue.prompts import Done, Prompt, State
from acpmuxd.core.team import replies
from acpmuxd.core.view.prompt_status import acceptance
from acpmuxd.hub import clock
from acpmuxd.hub.engine.pubsub import PromptWaiter, PubSub
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.services.callers import CallerService
from acpmuxd.protocol.requests import PromptOptions


class SentPrompt(NamedTuple):
    """A prompt that is on disk."""

    acceptance: Json
    is_duplicate: bool
    cut_replies: list[tuple[str, int, int]]
    """For a repeat: the earlier turns that a brake cut short, with the seqs of each."""
    next_state: Callable[[], Awaitable[State | Blocked | Refusal]]
    """For a sender that waits: each state and brake in turn, or why there is no use in waiting."""


@dataclass(repr=False, eq=False)
class MessageService:
    _transactions: Transactions
    _steps: Steps
    _pubsub: PubSub
    _callers: CallerService

    @asynccontextmanager
    async def send(
        self,
        caller: Caller,
        chat_id: str,
        prompt_id: str,
        content: list[Json],
        options: PromptOptions,
    ) -> AsyncIterator[SentPrompt]:
        """Accepts a prompt, or finds its first sending. The sender waits while the block lasts."""
        intake.check_id(prompt_id)
        hops = self._callers.hops(caller)
        own_chat = self._steps.get(caller.chat_id).chat if caller.chat_id else None
        sender = sender_of(caller, own_chat, self._steps.get(chat_id).chat, options.from_agent)
        prompt = Prompt(prompt_id, clock.new_id(), sender, content)
        prompt.message_class, prompt.supersede = options.message_class, options.supersede
        prompt.is_awaited, prompt.hops = options.wait, hops
        waiter, key = PromptWaiter(caller.is_person), (chat_id, prompt_id)
        repeated = self._find_first(chat_id, prompt, waiter) if options.prompt_id else None
        first = self._steps.find_prompt(chat_id, prompt_id) if repeated else None
        cut_replies = first.cut_replies if first else []
        if options.wait:
            self._pubsub.prompt_waiters.add(key, waiter)
        try:
            accepted = repeated or await self._accept(caller, chat_id, prompt, bool(options.steer))
            if options.wait and (blocked := self._brake_on(chat_id, prompt_id)):
                waiter.news.put_nowait(blocked)
            with self._steps.awaiting_another_chat(caller.chat_id if options.wait else None):
                yield SentPrompt(accepted, repeated is not None, cut_replies, waiter.news.get)
        finally:
            self._pubsub.prompt_waiters.discard(key, waiter)

    def _brake_on(self, chat_id: str, prompt_id: str) -> Blocked | None:
        loaded = self._steps.active.get(chat_id)
        blocked = loaded.chat.blocked if loaded and prompt_id in loaded.queue.unanswered else None
        return blocked if blocked and blocked.is_news else None

    async def _accept(self, caller: Caller, chat_id: str, prompt: Prompt, steer: bool) -> Json:
        with self._steps.step(chat_id) as step:
            delivery.submit(step, prompt, steer, caller.chat_id)
        accepted = acceptance(chat_id, step.queue, prompt)
        if caller.chat_id:
            with self._steps.step(caller.chat_id) as own:
                replies.note_sent(own, chat_id, step.chat.name, prompt)
        await self._transactions.committed()
        return accepted

    def _find_first(self, chat_id: str, repeat: Prompt, waiter: PromptWaiter) -> Json | None:
        """For a known promptId, tells the waiter its state and returns its acceptance."""
        if self._steps.find_prompt(chat_id, repeat.id) is None:
            return None
        # The first may not be on disk yet, and may then fail to get there.
        loaded = self._steps.committed(chat_id)
        if (first := self._steps.find_prompt(chat_id, repeat.id)) is None:
            return None
        intake.check_repeat(first, repeat)
        if first.may_be_sent_again:
            return None
        if loaded.chat.closed and not isinstance(first.state, Done):
            waiter.news.put_nowait(intake.closed(loaded.chat.name, kept=True))
        else:
            waiter.news.put_nowait(loaded.queue.carrier_of(first).state)
        return acceptance(chat_id, loaded.queue, first)

    async def cancel(self, caller: Caller, chat_id: str, prompt_id: str | None) -> bool:
        with self._steps.step(chat_id) as step:
            was_cancelled = cancels.cancel_as(step, caller, prompt_id)
        await self._transactions.committed()
        return was_cancelled
