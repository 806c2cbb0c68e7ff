"""The host's `pending` list: one row for each cause, however many chats it holds up."""

from collections.abc import Callable, Iterable, Iterator

from acpmuxd.common.types import Json
from acpmuxd.core.chat import Chat
from acpmuxd.core.limits import budgets
from acpmuxd.core.limits.amounts import Amount
from acpmuxd.core.limits.host import DAILY, Budget, Host
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import HUB_NAME
from acpmuxd.core.view.attention import Row, rows_of


def list_pending(
    host: Host,
    chats: Iterable[tuple[Chat, Queue]],
    daily: Budget | None,
    find_chat: Callable[[str], Chat],
) -> list[Json]:
    """Returns the rows of the active chats, the outages and the budgets, oldest first."""
    rows = [row for chat, queue in chats for row in rows_of(chat, queue)]
    rows += [*_outage_rows(host), *_budget_rows(host, daily, find_chat)]
    return [_describe(row) for row in _merge(sorted(rows, key=lambda row: row.since))]


def _held_up_by(host: Host, key: str) -> list[Chat]:
    return [chat for chat in host.chats.values() if chat.blocked and chat.blocked.key == key]


def _outage_rows(host: Host) -> Iterator[Row]:
    for account, outage in host.outages.items():
        chats = [chat for chat in host.chats.values() if chat.outage == account]
        if outage.is_over or not chats:
            continue
        chats.sort(key=lambda chat: (chat.id not in outage.failed, chat.name))
        more, name = {"until": outage.resets_at, "probeAt": outage.probe_at}, chats[0].name
        if outage.kind == "login":
            remedies = [f"session start {name} --new-env", f"resume {name}"]
            yield Row(chats, "login", outage.title, outage.since, remedies, more=more)
        else:
            yield Row(chats, "outage", outage.title, outage.since, [f"resume {name}"], more=more)


def _budget_rows(
    host: Host, daily: Budget | None, find_chat: Callable[[str], Chat]
) -> Iterator[Row]:
    if daily and daily.day and daily.is_spent and daily.announced_at:
        title = f"{budgets.title(None, daily)}. To go on today, raise daily_budget and reload"
        chats, more = _held_up_by(host, DAILY), {"until": daily.day[1]}
        yield Row(
            chats,
            "budget",
            title,
            daily.announced_at,
            ["usage --since today", "daemon reload"],
            more=more,
        )
    for key in host.spent - {DAILY}:
        budget, chats = host.budgets[key], _held_up_by(host, key)
        if budget.announced_at is None or ((holder := find_chat(key)).closed and not chats):
            continue
        doubled = Amount(2 * max(budget.limit.number, round(budget.used)), budget.limit.unit)
        remedies = [f"session set {holder.name} --budget {doubled}", f"usage {holder.name}"]
        chats = [holder, *(chat for chat in chats if chat.id != key)]
        title = budgets.title(holder.name, budget)
        yield Row(chats, "budget", title, budget.announced_at, remedies)


def _merge(rows: list[Row]) -> list[Row]:
    """Adds each row's chat and remedies to the earliest row that shares a cause with it."""
    merged: list[Row] = []
    places: dict[str, int] = {}
    for row in rows:
        place = next((places[cause] for cause in row.causes if cause in places), len(merged))
        places |= dict.fromkeys(row.causes, place)
        if place == len(merged):
            merged.append(row)
            continue
        first = merged[place]
        if row.kind == "loop":
            first.remedies[0] += f" {row.chats[0].name}"
        else:
            first.remedies.extend(row.remedies)
        merged[place] = first._replace(chats=[*first.chats, *row.chats])
    return merged


def _describe(row: Row) -> Json:
    commands, chats = [f"acpmuxctl {remedy}" for remedy in row.remedies], row.chats
    return {
        "sessionId": chats[0].id if chats else None,
        "name": chats[0].name if chats else HUB_NAME,
        "names": [chat.name for chat in chats],
        "kind": row.kind,
        "title": row.title,
        "hint": commands[0],
        "remedies": commands,
        "since": row.since,
        **(row.more or {}),
    }
