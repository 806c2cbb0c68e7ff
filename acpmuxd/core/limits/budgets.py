"""Budgets: what a tree of chats, or the host in a day, may spend."""

from collections.abc import Iterable

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import BudgetUnit, Json
from acpmuxd.core.chat import Blocked, Chat
from acpmuxd.core.limits.amounts import Amount, measure
from acpmuxd.core.limits.counters import Usage
from acpmuxd.core.limits.host import DAILY, Budget, Host, Limits
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes

MAX_UNCOUNTED = 50
_FIGURES = {"usd": "cost", "tok": "tokens"}


def stored_daily(host: Host, limits: Limits, now: int) -> Budget | None:
    """Returns the daily budget, unless its day is over or the config has another limit."""
    stored = host.budgets.get(DAILY)
    is_today = stored and stored.day and stored.day[0] <= now < stored.day[1]
    return stored if stored and is_today and stored.limit == limits.daily_budget else None


def count_daily(limit: Amount, day: tuple[int, int], used: Usage) -> Budget:
    return Budget(limit, measure(used, limit.unit) or 0, day)


def running_turns(chats: Iterable[Chat]) -> Usage:
    """Returns the turns that a new budget must count, and that the ledger does not have yet."""
    return Usage(turns=sum(bool(chat.turn or chat.background_turn) for chat in chats))


def update_daily(step: Step) -> None:
    """Counts the daily budget afresh after midnight, or after a change of the config."""
    host, limits = step.context.host, step.context.limits
    if limits.daily_budget is None:
        if DAILY in host.budgets:
            host.set_budget(DAILY, None)
    elif stored_daily(host, limits, step.now) is None:
        day, used = step.context.usage_today()
        used += running_turns(host.others(step.chat))
        host.set_budget(DAILY, count_daily(limits.daily_budget, day, used))


def bounding(step: Step) -> list[tuple[str, str | None, Budget]]:
    """Returns the key and the chat's name of each budget that bounds the chat, and the budget."""
    chat, budgets = step.chat, step.context.host.budgets
    if not budgets:
        return []
    ancestors = [(ref.id, ref.name) for ref in step.context.ancestors(chat)]
    holders = ((chat.id, chat.name), *ancestors, (DAILY, None))
    return [(key, name, budgets[key]) for key, name in holders if key in budgets]


def blocking(step: Step, units: Iterable[BudgetUnit] = ("usd", "tok", "turns")) -> Blocked | None:
    """Returns the nearest spent budget that bounds the chat."""
    for key, name, budget in bounding(step) if step.context.host.spent else ():
        if budget.is_spent and budget.limit.unit in units:
            until = budget.day and budget.day[1]
            return Blocked("budget", key, title(name, budget), step.now, until, until)
    return None


def title(name: str | None, budget: Budget) -> str:
    whose = f"The budget of {name}" if name else "The daily budget"
    return f"{whose}, {budget.limit}, is spent"


def charge(step: Step, usage: Usage) -> None:
    """Adds to each budget that bounds the chat. A turn is charged as it starts."""
    update_daily(step)
    for key, _, budget in bounding(step):
        if amount := measure(usage, budget.limit.unit):
            budget.used += amount
            budget.announced_at = budget.announced_at if budget.is_spent else None
            step.context.host.set_budget(key, budget)


def announce(step: Step, units: Iterable[BudgetUnit] = ("usd", "tok", "turns")) -> None:
    """Pings once for each spent budget that bounds the chat."""
    for key, name, budget in bounding(step) if step.context.host.spent else ():
        if budget.is_spent and budget.announced_at is None and budget.limit.unit in units:
            budget.announced_at = step.now
            step.context.host.set_budget(key, budget)
            outcomes.ping_person(step, "budget", title(name, budget), about=name)


def note_uncounted(step: Step, units: Iterable[BudgetUnit]) -> str | None:
    """Lists the chat in each budget whose figure its agent does not give. Returns the warning."""
    name, warning = step.chat.name, None
    for key, _, budget in bounding(step):
        is_news = name not in budget.uncounted and len(budget.uncounted) < MAX_UNCOUNTED
        if is_news and budget.limit.unit in units:
            budget.uncounted.append(name)
            step.context.host.set_budget(key, budget)
            warning = uncounted_warning(budget.limit, [name])
            step.record("remark", {"text": warning, "warns": True})
    return warning


def uncounted_warning(limit: Amount, names: list[str]) -> str | None:
    if not names:
        return None
    agents = "its agent reports" if len(names) == 1 else "their agents report"
    listed = ", ".join(names)
    return f"The budget of {limit} cannot count {listed}: {agents} no {_FIGURES[limit.unit]}."


def check_can_count(limit: Amount, members: int, uncounted: list[str]) -> None:
    """Refuses a budget for a tree of `members` chats if it can count none of them."""
    if uncounted and len(uncounted) == members:
        raise Refusal(
            "budget.cannot_count",
            f"a budget of {limit} would count nothing: no agent of {', '.join(uncounted[:8])} "
            f"reports its {_FIGURES[limit.unit]}",
            "Use tokens or turns, as in 5Mtok or 200turns."
            if limit.unit == "usd"
            else "Use turns, as in 200turns.",
        )


def set_budget(step: Step, limit: Amount | None, used: Usage, uncounted: list[str]) -> None:
    """Sets or lifts the budget of the chat's tree, which has `used` so much already."""
    chat, host = step.chat, step.context.host
    if chat.budget == (text := str(limit) if limit else None):
        return
    chat.budget = text
    step.record_in(None, "chat_changed", {"budget": text})
    if limit is None:
        host.set_budget(chat.id, None)
        return
    spent = measure(used, limit.unit) or 0
    host.set_budget(chat.id, Budget(limit, spent, uncounted=uncounted[:MAX_UNCOUNTED]))
    announce(step)


def describe(name: str | None, budget: Budget) -> Json:
    return {
        "name": name,
        "budget": str(budget.limit),
        "unit": budget.limit.unit,
        "limit": budget.limit.number,
        "used": round(float(budget.used), 9),
        "spent": budget.is_spent,
        "uncounted": budget.uncounted,
    }
