"""Many chats under every brake: no start exceeds a limit, and nothing that may run waits.

Nobody starves, and a parent that waits on its child cannot deadlock.
"""

import itertools
import sys
from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
)

from acpmuxd.core.access import permission_requests
from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.chat import Asleep, Live, Stopping
from acpmuxd.core.limits import amounts, budgets, outages, pause
from acpmuxd.core.queue.prompts import Done
from tests.support.machines import run_machine
from tests.unit.core.builders import READY
from tests.unit.core.limits.test_admission import ASK
from tests.unit.core.swarm import Swarm

PARENTS = {"a": None, "b": "a", "c": "a", "d": "b", "e": None, "f": "e", "g": None}
STARTS = 2
PICKS = st.integers(0, 41)


def tree(name):
    return [name, *(each for c, parent in PARENTS.items() if parent == name for each in tree(c))]


class SwarmMachine(RuleBasedStateMachine):
    @initialize(slots=st.integers(1, 3), asleep=st.sets(st.sampled_from(sorted(PARENTS))))
    def begin(self, slots, asleep):
        self.swarm = Swarm(max_running_turns=slots, max_starting_agents=STARTS, max_idle_hops=3)
        self.swarm.on_step = self.check_step
        for name, parent in PARENTS.items():
            account = "other" if name in "fg" else "key"
            self.swarm.add(name, name not in asleep, account, parent=parent, context_id=name)
        self.ids = (f"<{number}>" for number in itertools.count())
        self.waits = {}
        """By parent, the child and the prompt that its turn waits for."""
        self.line = []
        """The chats that have asked for a slot, the earliest first."""
        self.paused, self.token_limits, self.tokens = set(), {}, Counter()
        self.completed = Counter()
        for name in PARENTS:
            self.swarm.chats[name].submit(next(self.ids), "script")

    def where(self, test):
        return [member for member in self.swarm.chats.values() if test(member.chat)]

    def at_work(self):
        return self.where(lambda c: c.turn and not c.requests and c.id not in self.waits)

    def slots_taken(self):
        holders = self.where(lambda c: (c.turn or c.background_turn) and not c.requests)
        return sum(member.name not in self.waits for member in holders)

    def is_over_budget(self, name):
        limits = self.token_limits.items()
        return any(name in tree(top) and self.spent_in(top) >= most for top, most in limits)

    def spent_in(self, top):
        return sum(self.tokens[name] for name in tree(top))

    def outage_of(self, member):
        outage = self.swarm.host.outages.get(f"demo/{member.account}/")
        return outage if outage and not outage.is_over else None

    def check_step(self, member):
        step, name = member.last_step, member.name
        assert len(self.swarm.starting) <= STARTS
        for *_, kind, _, msg in step.records:
            if kind == "turn_result" and msg["status"] == "completed":
                done = (p for p in step.changed_prompts.values() if isinstance(p.state, Done))
                self.completed.update(prompt.id for prompt in done)
            if kind != "turn_started":
                continue
            assert name not in self.paused
            lead = member.queue.unanswered[msg["promptId"]]
            if outage := self.outage_of(member):
                assert name in outage.probers
            if not lead.from_person:
                assert not self.is_over_budget(name)
                assert member.chat.hops.idle <= 3
                assert self.slots_taken() <= self.swarm.context.limits.max_running_turns
        self.check_line(member)

    def check_line(self, member):
        """Follows the order in which chats asked for a slot, which none may overtake."""
        name, chat = member.name, member.chat
        leads = [
            msg["promptId"]
            for *_, kind, _, msg in member.last_step.records
            if kind == "turn_started"
        ]
        on_message = any(not member.queue.unanswered[lead].from_person for lead in leads)
        has_ended = any(kind == "turn_result" for _, _, kind, *_ in member.last_step.records)
        if has_ended and name in self.line:
            self.line.remove(name)
        if on_message:
            ahead = self.line[: self.line.index(name)] if name in self.line else self.line
            free = self.swarm.context.limits.max_running_turns - self.slots_taken()
            assert len(ahead) <= free, "it overtook a chat that had asked earlier"
        if chat.slot_ticket is None and name in self.line:
            self.line.remove(name)
        elif chat.slot_ticket and name not in self.line:
            self.line.append(name)

    def act(self, members, number, action):
        if members:
            action(members[number % len(members)])
        for parent, (child, prompt_id) in list(self.waits.items()):
            is_open = prompt_id in self.swarm.chats[child].queue.unanswered
            if not (is_open and self.swarm.chats[parent].chat.turn):
                del self.waits[parent]
                self.swarm.host.note_awaiting(parent, False)
        self.swarm.settle()

    @rule(number=PICKS, sender=st.sampled_from([None, "script", "script", "script"]))
    def prompt_arrives(self, number, sender):
        self.act(
            self.where(lambda c: not c.closed), number, lambda m: m.submit(next(self.ids), sender)
        )

    @rule(number=PICKS, to=st.sampled_from(sorted(PARENTS)), waits=st.booleans())
    def agent_sends(self, number, to, waits):
        def send(member):
            if not self.swarm.chats[to].chat.closed:
                self.swarm.chats[to].submit(prompt_id := next(self.ids), member)
                if waits and PARENTS[to] == member.name:
                    self.waits[member.name] = to, prompt_id
                    self.swarm.host.note_awaiting(member.name, True)

        self.act(self.at_work(), number, send)

    @rule(number=PICKS)
    def parent_waits_on_its_child(self, number):
        parents = [m for m in self.at_work() if m.name in PARENTS.values()]
        if parents:
            parent = parents[number % len(parents)]
            self.agent_sends(self.at_work().index(parent), tree(parent.name)[1], waits=True)

    @rule(number=PICKS, tokens=st.sampled_from([0, 0, 5]))
    def turn_ends(self, number, tokens):
        def end(member):
            self.tokens[member.name] += tokens
            member.spend(tokens)
            member.hear(events.TurnEnded("cancelled" if member.chat.turn.cancelled else "end_turn"))

        self.act(self.at_work(), number, end)

    @rule(
        number=PICKS,
        kind=st.sampled_from(["unavailable", "rate_limit", "login", "error"]),
        is_read=st.booleans(),
    )
    def turn_fails(self, number, kind, is_read):
        self.act(self.at_work(), number, lambda m: m.fail(kind, prompt_in_context=is_read))

    @rule(number=PICKS)
    def permission_is_asked_or_answered(self, number):
        def toggle(member):
            if member.chat.requests:
                member.run(permission_requests.cancel_all)
            else:
                member.hear(ASK)

        self.act(self.where(lambda c: c.turn), number, toggle)

    @rule(number=PICKS)
    def background_turn_begins_or_ends(self, number):
        def toggle(member):
            began = member.chat.background_turn
            member.hear(
                events.BackgroundTurnEnded() if began else events.BackgroundTurnStarted("system")
            )

        self.act(self.where(lambda c: isinstance(c.agent, Live) and not c.turn), number, toggle)

    @rule(number=PICKS, failure=st.sampled_from([None, None, None, "startup", "login"]))
    def agent_starts(self, number, failure):
        event = events.StartFailed(events.Failure(failure, "no")) if failure else READY
        self.act(self.swarm.starting, number, lambda member: member.hear(event))

    @rule(number=PICKS)
    def agent_exits(self, number):
        stopping = self.where(lambda c: isinstance(c.agent, Stopping))
        awake = self.where(lambda c: not isinstance(c.agent, Asleep))
        self.act(stopping or awake, number, lambda member: member.exit_agent())

    @rule(number=PICKS)
    def timer_fires(self, number):
        def fire(member):
            member.fire(min(member.chat.timers, key=lambda name: member.chat.timers[name].due))

        self.act(self.where(lambda c: c.timers.keys() - {"idle", "stall"}), number, fire)

    @rule(top=st.sampled_from(sorted(PARENTS)), how=st.sampled_from(["later", "now", "resume"]))
    def person_pauses_or_resumes(self, top, how):
        for name in tree(top):
            member = self.swarm.chats[name]
            if how == "resume":
                self.paused.discard(name)
                outages.probe_now(self.swarm.host, [member.chat])
                self.act([member], 0, lambda m: m.run(pause.resume))
            else:
                self.paused.add(name)
                self.act([member], 0, lambda m: m.run(pause.pause, how == "now"))

    @rule(top=st.sampled_from("abe"), most=st.sampled_from([None, 5, 10]))
    def person_sets_a_budget(self, top, most):
        self.token_limits.pop(top, None)
        self.token_limits |= {top: most} if most else {}
        members = [self.swarm.chats[name].chat for name in tree(top)]
        used = sum((chat.usage for chat in members[1:]), members[0].usage)
        limit = amounts.parse(f"{most}tok") if most else None
        self.act([self.swarm.chats[top]], 0, lambda m: m.run(budgets.set_budget, limit, used, []))

    @rule(number=PICKS, action=st.sampled_from([cancels.cancel, lifecycle.close, lifecycle.reopen]))
    def person_cancels_closes_or_opens(self, number, action):
        self.act(self.where(lambda c: True), number, lambda member: member.run(action))

    @rule()
    def hub_restarts(self):
        self.swarm.restart()

    @precondition(lambda self: hasattr(self, "swarm"))
    @invariant()
    def nothing_that_may_run_waits(self):
        wanting = [
            member
            for member in self.where(lambda c: not (c.closed or c.turn or c.id in self.paused))
            if (member.queue.persons or member.queue.ready)
            and not member.chat.timers.keys() & {"restart", "cancel"}
            and (member.queue.persons or not self.is_over_budget(member.name))
        ]
        has_start = len(self.swarm.starting) < STARTS
        on_its_way = [
            member
            for member in wanting
            if member.chat.blocked is None
            and not isinstance(member.chat.agent, (Live, Asleep) if has_start else Live)
        ]
        reserved = sum(not member.queue.persons for member in on_its_way)
        has_slot = self.slots_taken() + reserved < self.swarm.context.limits.max_running_turns
        for member in wanting:
            if member in on_its_way:
                continue
            if member.chat.blocked.by == "outage":
                outage = self.outage_of(member)
                assert outage.probers or "unblock" in member.chat.timers, "nobody will probe"
                assert any(member.name in row["names"] for row in self.swarm.rows)
            else:
                assert not member.queue.persons
                assert (member.chat.blocked.by, has_slot) == ("slot", False)

    def teardown(self):
        """Once the brakes but slots are off and nothing fails, every prompt is answered, once."""
        if sys.exception() or not hasattr(self, "swarm"):
            return
        for top in "abe":
            self.person_sets_a_budget(top, None)
        for member in self.where(lambda c: c.closed):
            member.run(lifecycle.reopen)
        for _ in range(200):
            if not any(member.queue.unanswered for member in self.swarm.chats.values()):
                break
            for top in "aeg":
                self.person_pauses_or_resumes(top, "resume")
            self.agent_starts(0, None)
            self.turn_ends(0, 0)
            self.act(
                self.where(lambda c: isinstance(c.agent, Stopping)), 0, lambda m: m.exit_agent()
            )
            self.act(
                self.where(lambda c: c.requests), 0, lambda m: m.run(permission_requests.cancel_all)
            )
            self.act(
                self.where(lambda c: c.background_turn),
                0,
                lambda m: m.hear(events.BackgroundTurnEnded()),
            )
            self.nothing_that_may_run_waits()
        else:
            raise AssertionError("a prompt is never answered")
        assert set(self.completed.values()) <= {1}


def test_limits_hold_and_all_that_may_run_does():
    run_machine(SwarmMachine, examples=150, steps=50)
