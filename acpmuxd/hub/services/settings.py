"""Changing a chat's policy, trust, model, mode and turn cap."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Policy
from acpmuxd.core.access import settings
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.agent import lifecycle
from acpmuxd.core.agent.events import Configured
from acpmuxd.core.chat import Asleep, Live
from acpmuxd.hub.engine.chat_registry import ChatRegistry
from acpmuxd.hub.engine.pubsub import CommittedStep, PubSub
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions

AGENT_ANSWER_SECS = 30
_NO_ANSWER = Configured(error="the agent ended before it answered")


@dataclass(repr=False, eq=False)
class SettingsService:
    _transactions: Transactions
    _steps: Steps
    _registry: ChatRegistry
    _pubsub: PubSub

    async def set_turn_cap(self, chat_id: str, cap_ms: int | None) -> None:
        with self._steps.step(chat_id) as step:
            settings.set_turn_cap(step, cap_ms)
        await self._transactions.committed()

    async def set_policy(self, caller: Caller, chat_id: str, policy: Policy) -> None:
        """Sets the policy. A narrower one reaches every descendant, or one would be a way round."""
        with self._steps.step(chat_id) as step:
            has_narrowed = settings.set_policy(step, policy, caller.is_person)
        for descendant in self._registry.descendants(chat_id) if has_narrowed else ():
            with self._steps.step(descendant.id) as step:
                settings.narrow_to(step, policy)
        await self._transactions.committed()

    async def set_trust(self, chat_id: str, is_trusted: bool) -> None:
        """Trusts the chat's folder or not, also for descendants with no trust of their own."""
        chat = self._steps.get(chat_id).chat
        old, new = chat.trusted_folder, chat.cwd if is_trusted else None
        with self._transactions.change():
            for member_id in (chat_id, *(ref.id for ref in self._registry.descendants(chat_id))):
                with self._steps.step(member_id) as step:
                    if step.chat.trusted_folder == old:
                        settings.set_trusted_folder(step, new)
        await self._transactions.committed()

    async def reset(self, caller: Caller, chat_id: str, setting: Literal["model", "mode"]) -> None:
        """Puts the model or the mode back to the agent's default."""
        chat = self._steps.committed(chat_id).chat
        if chat.model if setting == "model" else chat.mode or chat.reported_mode:
            with self._steps.step(chat_id) as step:
                settings.reset(step, setting, caller.is_person)
            await self._transactions.committed()

    async def configure(
        self, caller: Caller, chat_id: str, model: str | None = None, mode: str | None = None
    ) -> None:
        """Has the agent set a model or mode. An agent that cannot run checks them as it starts."""
        answers: dict[str, Configured] = {}

        def note_answers(committed: CommittedStep) -> None:
            answers.update((answer.key, answer) for answer in committed.step.configured)

        with (
            self._pubsub.changes([chat_id]) as changed,
            self._pubsub.listening(chat_id, note_answers),
        ):
            await self._wake(chat_id, changed)
            with self._steps.step(chat_id) as step:
                key = settings.change(step, model, mode, caller.is_person)
            await self._transactions.committed()
            try:
                async with asyncio.timeout(AGENT_ANSWER_SECS):
                    while key in self._steps.committed(chat_id).chat.setting_changes:
                        changed.clear()
                        await changed.wait()
            except TimeoutError:
                raise _refused(f"the agent did not answer within {AGENT_ANSWER_SECS} s") from None
        if key and (error := answers.get(key, _NO_ANSWER).error):
            raise _refused(error)

    async def _wake(self, chat_id: str, changed: asyncio.Event) -> None:
        """Returns once the agent is live, or is known not to start."""
        has_tried = False
        while not isinstance((chat := self._steps.get(chat_id).chat).agent, Live):
            if chat.paused:
                return
            if isinstance(chat.agent, Asleep) and (chat.blocked or not chat.wants_agent):
                streak = chat.failure_streak
                if has_tried or chat.closed or (streak and streak.at_start):
                    return
                has_tried = True
                with self._steps.step(chat_id) as step:
                    lifecycle.ask_for_agent(step)
                await self._transactions.committed()
            else:
                changed.clear()
                await changed.wait()


def _refused(why: str) -> Refusal:
    return Refusal("agent.setting_refused", why, "Choose a model or mode that the agent offers.")
