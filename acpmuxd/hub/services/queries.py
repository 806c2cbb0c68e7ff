"""Finding and listing chats, and waiting for them. Nothing here changes a chat."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import orjson

from acpmuxd.common.errors import chat_not_found
from acpmuxd.common.types import Json
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.chat import Chat, ChatRef
from acpmuxd.core.limits import budgets
from acpmuxd.core.team import briefing, rest
from acpmuxd.core.view import summary
from acpmuxd.core.view.pending import list_pending
from acpmuxd.hub import clock
from acpmuxd.hub.engine.chat_registry import ChatRegistry
from acpmuxd.hub.engine.pubsub import PubSub, SummaryListener
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.jobs.job_registry import JobRegistry
from acpmuxd.store.database import Database

PAGE_BYTES = 16 * 2**20


@dataclass(repr=False, eq=False)
class QueryService:
    _database: Database
    _transactions: Transactions
    _steps: Steps
    _registry: ChatRegistry
    _pubsub: PubSub
    _jobs: JobRegistry

    def resolve(self, name: str) -> ChatRef:
        return self._registry.resolve(name)

    def with_id(self, chat_id: str | None) -> ChatRef | None:
        return self._database.chats.with_id(chat_id) if chat_id else None

    def chat(self, chat_id: str) -> Chat:
        """Returns a chat's state, which the caller must not change."""
        return self._steps.committed(chat_id).chat

    def summary(self, chat_id: str) -> orjson.Fragment:
        self._transactions.flush()
        if (stored := self._database.chats.summary(chat_id)) is None:
            raise chat_not_found(chat_id)
        return orjson.Fragment(stored)

    def info(self, chat_id: str, queue_limit: int | None) -> Json:
        """Returns a chat's summary with its queue and its agent's process."""
        loaded = self._steps.committed(chat_id)
        known = self._jobs.agent_of(loaded.chat)
        return summary.summarise(loaded.chat, loaded.queue) | {
            "queue": summary.list_queue(loaded.queue, queue_limit),
            "brief": self._database.briefs.effective(chat_id),
            "ownBrief": self._database.briefs.own(chat_id),
            "pid": known and known.pid,
            "unit": known and self._jobs.supervisor.unit_name(known.job),
        }

    def briefing(self, chat_id: str) -> str:
        """Returns what the chat's agent is told as it starts."""
        step = self._steps.draft(self._steps.committed(chat_id))
        return briefing.describe_place(step, self._database.chats.count_open_in_family(step.chat))

    def stored_summaries(
        self, before: int | None, limit: int
    ) -> tuple[dict[str, bytes], int | None]:
        """Returns a page of summaries by chat id, newest first, and `before` for the next page."""
        self._transactions.flush()
        page: dict[str, bytes] = {}
        room = PAGE_BYTES
        for key, chat_id, stored in self._database.chats.summaries(before, limit + 1):
            if len(page) == limit or room < 0:
                return page, key + 1
            page[chat_id] = stored
            room -= len(stored)
        return page, None

    def family_summaries(
        self, chat_id: str, before: int | None, limit: int
    ) -> tuple[dict[str, bytes], int | None]:
        """Like `stored_summaries`, for the open chats of this chat's family."""
        table = self._database.chats
        ancestors = table.ancestors(self.chat(chat_id))
        top = ancestors[-1] if ancestors else self.resolve(chat_id)
        self._transactions.flush()
        page: dict[str, bytes] = {}
        for ref in sorted([top, *table.descendants(top.id)], reverse=True):
            stored = table.summary(ref.id) if before is None or ref.key < before else None
            if stored and orjson.loads(stored)["status"] != "closed":
                if len(page) == limit:
                    return page, ref.key + 1
                page[ref.id] = stored
        return page, None

    def summaries(
        self, caller: Caller, before: int | None, limit: int, with_usage: bool
    ) -> tuple[list[Json | orjson.Fragment], int | None]:
        """Like `stored_summaries`, as the caller may see them, and with memory and CPU if asked."""
        page, next_before = self.stored_summaries(before, limit)
        if not caller.may_read_content:
            return [
                summary.without_content(orjson.loads(each)) for each in page.values()
            ], next_before
        usage = self._usage(page) if with_usage else {}
        listed = [
            orjson.loads(stored) | usage[chat_id] if chat_id in usage else orjson.Fragment(stored)
            for chat_id, stored in page.items()
        ]
        return listed, next_before

    def _usage(self, chat_ids: dict[str, bytes]) -> dict[str | None, Json]:
        agents = self._jobs.of_kind("agent")
        chat_of = {known.job.id: known.chat_id for known in agents if known.chat_id in chat_ids}
        return {
            chat_of[job_id]: {"memoryBytes": memory, "cpuSecs": cpu}
            for job_id, (memory, cpu) in self._jobs.supervisor.usage(list(chat_of)).items()
        }

    def subscribe(self, listener: SummaryListener) -> Callable[[], None]:
        """Tells `listener` of each new summary. Returns the function that ends that."""
        self._pubsub.summary_listeners.add(listener)
        return partial(self._pubsub.summary_listeners.discard, listener)

    def pending(self) -> list[Json]:
        """Returns all that needs the person, oldest first."""
        self._transactions.flush()
        steps, now = self._steps, clock.now()
        host = steps.host
        chats = [(each.chat, each.queue) for each in steps.active.values()]
        daily = budgets.stored_daily(host, self._steps.limits, now)
        return list_pending(host, chats, daily, lambda chat_id: steps.get(chat_id).chat)

    async def wait(
        self, caller: Caller, names: list[str], for_all: bool, settled: bool, timeout_ms: int | None
    ) -> list[str]:
        """Waits until one or all of the chats are no longer at work. Returns the ids of those.

        `settled`: until their whole trees are at rest. That may be long, so pings go on.
        """
        chat_ids = list(dict.fromkeys(self.resolve(name).id for name in names))
        is_done = self._is_settled if settled else self._is_off_work
        with (
            self._pubsub.changes(chat_ids, caller.is_person and not settled) as changed,
            self._steps.awaiting_another_chat(caller.chat_id),
            ExitStack() as listening,
        ):
            if settled:
                listening.callback(self.subscribe(lambda *_: changed.set()))
            async with clock.wait_timeout(timeout_ms, (" and " if for_all else " or ").join(names)):
                while True:
                    self._transactions.flush()
                    changed.clear()
                    done = list(filter(is_done, chat_ids))
                    if len(done) == len(chat_ids) or (done and not for_all):
                        return done
                    await changed.wait()

    def _is_off_work(self, chat_id: str) -> bool:
        loaded = self._steps.get(chat_id)
        return not summary.is_at_work(loaded.chat, loaded.queue)

    def _is_settled(self, chat_id: str) -> bool:
        if self._steps.get(chat_id).chat.unrest:
            return False
        below = (ref.id for ref in self._registry.descendants(chat_id))
        return rest.of_chats(self._steps.host, below) is None
