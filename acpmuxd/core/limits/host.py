"""The state that the brakes share across chats, and the chats that must hear when it changes.

The pause, limits, outages and budgets are stored. The rest is counted from the active chats.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import Literal, NamedTuple

from acpmuxd.core.agent.events import FailureKind
from acpmuxd.core.chat import Chat, Starting
from acpmuxd.core.limits.amounts import Amount

DAILY = "daily"
"""The key of the host's own budget. Any other has its chat's id."""


@dataclass(slots=True, frozen=True)
class Limits:
    """The config's limits. 0 turns off any but those on a family."""

    max_running_turns: int
    max_starting_agents: int
    max_family_chats: int
    max_depth: int
    max_idle_hops: int
    max_hops: int
    stall_secs: float
    daily_budget: Amount | None


@dataclass(slots=True)
class Budget:
    limit: Amount
    used: float
    day: tuple[int, int] | None = None
    """For the daily budget, when its day begins and ends."""
    announced_at: int | None = None
    """When the person was told that it is spent."""
    uncounted: list[str] = field(default_factory=list)
    """The names of the chats whose agents do not give its figure."""

    @property
    def is_spent(self) -> bool:
        return round(self.used, 9) >= self.limit.number


@dataclass(slots=True)
class Outage:
    """An account's failure. It is kept until each chat that it held up has had a good turn."""

    kind: FailureKind
    title: str
    since: int
    resets_at: int | None = None
    ended_at: int | None = None
    """When a probe succeeded. An early relapse is the same outage, and pings nobody."""
    probe_at: int | None = None
    """None while the probe is due or under way."""
    is_due: bool = False
    failed_probes: int = 0
    probers: list[str] = field(default_factory=list)
    """The chats that may try now."""
    failed: list[str] = field(default_factory=list)
    """The chats whose last try failed, the newest last."""
    outlived: list[str] = field(default_factory=list)
    """Those of them since whose failure another chat has succeeded."""
    suspect: str | None = None
    """The chat that was the first to fail again after such a success."""

    @property
    def is_over(self) -> bool:
        return self.ended_at is not None


class _Standing(NamedTuple):
    """All of a chat's state that can let another chat go on."""

    is_running: bool
    is_starting: bool
    slot_ticket: int | None
    start_ticket: tuple[int, int] | None
    blocked_on: str | None


_AT_REST = _Standing(False, False, None, None, None)


class Host:
    def __init__(self, awaiting: Counter[str] | None = None) -> None:
        self.paused = False
        self.limits: Limits | None = None
        """Those of the last valid config, for a hub that starts with a broken one."""
        self.outages: dict[str, Outage] = {}
        """By account."""
        self.budgets: dict[str, Budget] = {}
        self.spent: set[str] = set()
        self.changed: set[tuple[Literal["pause", "limits", "outage", "budget"], str]] = set()
        """What is still to be stored."""
        self.chats: dict[str, Chat] = {}
        """The active chats."""
        self.awaiting = Counter() if awaiting is None else awaiting
        """By chat, how many of its agent's requests wait for another chat."""
        self._standings: dict[str, _Standing] = {}
        self._running: set[str] = set()
        self._starting: set[str] = set()
        self._slot_line: dict[str, int] = {}
        self._start_line: dict[str, tuple[int, int]] = {}
        self._last_ticket = 0
        self._has_moved = self._wakes_all = False

    def set_paused(self, paused: bool) -> None:
        self.paused = paused
        self.changed.add(("pause", ""))

    def set_limits(self, limits: Limits) -> None:
        if limits is not self.limits and limits != self.limits:
            self.changed.add(("limits", ""))
        self.limits = limits

    def set_outage(self, account: str, outage: Outage | None, wakes: bool = True) -> None:
        """Stores or removes an outage. With `wakes`, the waiting chats look at it again."""
        if outage:
            self.outages[account] = outage
        else:
            del self.outages[account]
        self.changed.add(("outage", account))
        self._wakes_all |= wakes

    def set_budget(self, key: str, budget: Budget | None) -> None:
        """Stores or removes a budget. The chats look again if it is replaced or becomes spent."""
        before = self.budgets.pop(key, None), key in self.spent
        self.spent.discard(key)
        if budget:
            self.budgets[key] = budget
            if budget.is_spent:
                self.spent.add(key)
        self.changed.add(("budget", key))
        self._wakes_all |= before[0] is not budget or before[1] != (key in self.spent)

    def new_ticket(self) -> int:
        self._last_ticket += 1
        return self._last_ticket

    def count(self, chat: Chat, is_active: bool) -> None:
        """Brings the counts in line with a chat that has had a step, or was loaded."""
        if is_active:
            self.chats[chat.id] = chat
        else:
            self.chats.pop(chat.id, None)
        standing = _Standing(
            _holds_slot(chat),
            isinstance(chat.agent, Starting),
            chat.slot_ticket,
            chat.start_ticket,
            chat.blocked.key if chat.blocked else None,
        )
        if standing == self._standings.get(chat.id, _AT_REST):
            return
        self._has_moved = True
        for group in (self._standings, self._slot_line, self._start_line):
            group.pop(chat.id, None)
        self._running.discard(chat.id)
        self._starting.discard(chat.id)
        if standing != _AT_REST:
            self._standings[chat.id] = standing
        if standing.is_running:
            self._running.add(chat.id)
        if standing.is_starting:
            self._starting.add(chat.id)
        if chat.slot_ticket:
            self._slot_line[chat.id] = chat.slot_ticket
            self._last_ticket = max(self._last_ticket, chat.slot_ticket)
        if chat.start_ticket:
            self._start_line[chat.id] = chat.start_ticket
            self._last_ticket = max(self._last_ticket, chat.start_ticket[1])

    def note_awaiting(self, chat_id: str, is_waiting: bool) -> None:
        """Counts the start or the end of an agent's wait for another chat."""
        self.awaiting[chat_id] += 1 if is_waiting else -1
        if not self.awaiting[chat_id]:
            del self.awaiting[chat_id]
        self._has_moved = True

    def others(self, chat: Chat) -> Iterator[Chat]:
        return (other for other in self.chats.values() if other.id != chat.id)

    def has_slot_for(self, chat: Chat, limits: Limits) -> bool:
        """True if a slot is free that no earlier chat has asked for."""
        free = self._free_slots(limits, but=chat.id)
        mine = chat.slot_ticket or self._last_ticket + 1
        return free > 0 and sum(ticket < mine for ticket in self._slot_line.values()) < free

    def has_start_for(self, chat: Chat, priority: int, limits: Limits) -> bool:
        """True if an agent may start now. A lower `priority` goes first."""
        free = limits.max_starting_agents - len(self._starting - {chat.id})
        mine = priority, chat.start_ticket[1] if chat.start_ticket else self._last_ticket + 1
        ahead = (id for id, ticket in self._start_line.items() if ticket < mine and id != chat.id)
        return free > 0 and sum(1 for _ in ahead) < free

    def next_prober(self, account: str, also: Iterable[Chat] = ()) -> str | None:
        """Returns the waiting chat whose turn it is to probe: the one that failed longest ago."""
        order = {chat_id: place for place, chat_id in enumerate(self.outages[account].failed)}
        waiting = [c for c in self.chats.values() if c.blocked and c.blocked.key == account]
        ids = (chat.id for chat in (*waiting, *also))
        return min(ids, key=lambda chat_id: (order.get(chat_id, -1), chat_id), default=None)

    def wake_all(self) -> None:
        self._wakes_all = True

    @property
    def has_wakes(self) -> bool:
        is_anyone_waiting = self._slot_line or self._start_line or self.outages
        return self._wakes_all or (self._has_moved and bool(is_anyone_waiting))

    def take_wakes(self, limits: Limits) -> list[str]:
        """Returns the chats that may go on or must stop, since the last call. Each gets a step."""
        wakes_all, self._wakes_all = self._wakes_all, False
        has_moved, self._has_moved = self._has_moved, False
        if wakes_all:
            affected = [chat for chat in self.chats.values() if chat.id in self._standings]
            affected.sort(key=lambda chat: chat.blocked.since if chat.blocked else 0)
            return [chat.id for chat in affected]
        if not has_moved:
            return []
        slots, starts = self._slot_line, self._start_line
        # One more, since a chat's own background turn takes no slot from its next turn.
        next_up = nsmallest(self._free_slots(limits) + 1, slots, key=slots.__getitem__)
        ids = [chat_id for chat_id in next_up if self.chats[chat_id].blocked]
        free_starts = limits.max_starting_agents - len(self._starting)
        ids += nsmallest(free_starts, starts, key=starts.__getitem__)
        due = (account for account, outage in self.outages.items() if outage.is_due)
        return [*ids, *filter(None, map(self.next_prober, due))]

    def _free_slots(self, limits: Limits, but: str | None = None) -> int:
        taken = sum(id != but and id not in self.awaiting for id in self._running)
        return limits.max_running_turns - taken


def _holds_slot(chat: Chat) -> bool:
    """True if the chat has a turn that does not wait for the person."""
    return bool(chat.turn or chat.background_turn) and not chat.requests
