"""The person's brakes, and the ledger: pause, resume, budgets and usage."""

from dataclasses import dataclass

from acpmuxd.common.types import BudgetUnit, Json
from acpmuxd.config import Config
from acpmuxd.core.chat import Chat, ChatRef
from acpmuxd.core.limits import amounts, budgets, outages, pause, usage
from acpmuxd.core.limits.amounts import Amount
from acpmuxd.core.limits.counters import Usage
from acpmuxd.hub import clock
from acpmuxd.hub.engine.chat_registry import ChatRegistry
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.jobs.task_runner import TaskRunner
from acpmuxd.store.database import Database
from acpmuxd.store.ledger import Grouping, LedgerRow


@dataclass(repr=False, eq=False)
class LimitService:
    _database: Database
    _transactions: Transactions
    _config: Config
    _steps: Steps
    _registry: ChatRegistry
    _tasks: TaskRunner

    async def pause(self, names: list[str], now: bool) -> Json:
        """Pauses the trees of the named chats, or with none the host."""
        refs = self._trees(names) if names else self._database.chats.not_closed()
        paused, running = [], []
        with self._steps.changing_host() as host:
            if not names:
                host.set_paused(True)
            for ref in refs:
                with self._steps.step(ref.id) as step:
                    pause.pause(step, now)
                paused += [] if step.chat.closed else [ref.name]
                running += [ref.name] if step.chat.turn or step.chat.background_turn else []
        await self._transactions.committed()
        self._tasks.update_standby_soon()
        return {"paused": paused, "running": running}

    async def resume(self, names: list[str]) -> Json:
        refs = self._trees(names) if names else self._database.chats.open_or_paused()
        resumed, freed = [], 0
        with self._steps.changing_host() as host:
            if was_paused := host.paused and not names:
                host.set_paused(False)
            chats = [self._steps.get(ref.id).chat for ref in refs]
            probed = outages.probe_now(host, chats)
            for chat in chats:
                resumed += [chat.name] if chat.paused and not chat.closed else []
                with self._steps.step(chat.id) as step:
                    freed += pause.resume(step)
            self._tasks.start_queued()
        await self._transactions.committed()
        blocked = (chat for chat in chats if chat.blocked and chat.blocked.by == "budget")
        over_budget = [chat.name for chat in blocked]
        return {
            "host": was_paused,
            "resumed": resumed,
            "freed": freed,
            "probed": probed,
            "overBudget": over_budget,
        }

    def _trees(self, names: list[str]) -> list[ChatRef]:
        tops = [self._registry.resolve(name) for name in names]
        members = (ref for top in tops for ref in (top, *self._registry.descendants(top.id)))
        return list(dict.fromkeys(members))

    def check_budget(self, limit: Amount, members: list[Chat]) -> None:
        """Refuses a budget that is known to count none of these chats."""
        uncounted = [chat.name for chat in members if limit.unit in self.uncounted_units(chat)]
        budgets.check_can_count(limit, len(members), uncounted)

    def uncounted_units(self, chat: Chat) -> tuple[BudgetUnit, ...]:
        harness = self._config.harnesses.get(chat.harness)
        return harness.uncounted_units if harness else ()

    async def set_budget(self, ref: ChatRef, text: str | None) -> Json:
        limit = amounts.parse_or_none(text)
        tree = (self._steps.get(each.id).chat for each in self._trees([ref.id]))
        members = [chat for chat in tree if not chat.closed]
        uncounted = []
        if limit:
            self.check_budget(limit, members)
            uncounted = [chat.name for chat in members if self._is_uncounted(chat, limit)]
        with self._steps.step(ref.id) as step:
            used = self._database.ledger.total(ref) + budgets.running_turns(members)
            budgets.set_budget(step, limit, used, uncounted)
        budget = step.context.host.budgets.get(ref.id)
        await self._transactions.committed()
        return {
            "budget": budget and budgets.describe(ref.name, budget),
            "warning": limit and budgets.uncounted_warning(limit, uncounted),
        }

    def _is_uncounted(self, chat: Chat, limit: Amount) -> bool:
        unreported = usage.unreported_units(chat.usage) if chat.usage.turns else ()
        return limit.unit in (*self.uncounted_units(chat), *unreported)

    def usage(self, tree: ChatRef | None, since: int | None, by: Grouping) -> Json:
        self._transactions.flush()
        rows = self._database.ledger.rows(by, tree, since or 0)
        if by != "day":
            rows.sort(
                key=lambda row: (-(row.usage.cost_usd or 0), -(row.usage.tokens or 0), row.name)
            )
        return {
            "rows": [_label(row, by) | row.usage.to_json() for row in rows],
            "total": sum((row.usage for row in rows), Usage()).to_json(),
            "budgets": self._budgets(tree),
        }

    def _budgets(self, tree: ChatRef | None) -> list[Json]:
        """Describes the daily budget, and those of open chats that bound the tree or the host."""
        host, limits, now = self._steps.host, self._steps.limits, clock.now()
        found = []
        if limits.daily_budget:
            daily = budgets.stored_daily(host, limits, now) or budgets.count_daily(
                limits.daily_budget, *self._database.ledger.today(now)
            )
            found.append(budgets.describe(None, daily))
        table = self._database.chats
        if tree:
            refs = [
                *reversed(table.ancestors(self._steps.get(tree.id).chat)),
                *self._trees([tree.id]),
            ]
        else:
            refs = table.not_closed() if host.budgets else []
        holders = (ref for ref in refs if ref.id in host.budgets)
        return found + [budgets.describe(ref.name, host.budgets[ref.id]) for ref in holders]


def _label(row: LedgerRow, by: Grouping) -> Json:
    return {"sessionId": row.key, "name": row.name} if by == "chat" else {by: row.key or None}
