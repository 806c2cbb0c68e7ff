"""Whatever happens, each accepted prompt is in one place, keeps its order and is answered once."""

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

from acpmuxd.core import transitions
from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.chat import Asleep, Live, Starting, Stopping
from acpmuxd.core.queue import delivery, editing, intake
from acpmuxd.core.queue.prompts import (
    HUB,
    Digested,
    Prompt,
    Running,
    Sender,
    Steering,
    Waiting,
    text_content,
)
from acpmuxd.store.database import Database
from tests.support.machines import run_machine
from tests.unit.core.queue.stored_chat import StoredChat

SENDS = st.fixed_dictionaries(
    {
        "who": st.sampled_from(["ann", "ann", "ann", "bob", "bob", "slash", "notice", "person"]),
        "message_class": st.sampled_from([None, "block", "fyi"]),
        "supersede": st.sampled_from([None, None, "key"]),
        "steer": st.sampled_from([False, False, True]),
    }
)
FAILURES = st.sampled_from([events.Failure(kind, "") for kind in ("error", "died")])
PICKS = st.integers(0, 11)


def pick(choices, number):
    choices = list(choices)
    return choices[number % len(choices)]


class QueueMachine(RuleBasedStateMachine):
    def __init__(self, database):
        super().__init__()
        self.hub = StoredChat(database)
        self.hub.on_step = self.check_step
        self.agent = self.hub.agent
        self.accepted = set()
        self.given_up = set()
        """What may be answered without having run well."""
        self.order = set()
        """Pairs of promptIds of which the first must stay ahead of the second."""
        self.ever_drained = False

    chat = property(lambda self: self.hub.chat)
    queue = property(lambda self: self.hub.queue)

    def agent_is(self, *states):
        return isinstance(self.chat.agent, states)

    def put_last(self, prompt):
        lane = [p for p in self.queue.unanswered.values() if p.from_person == prompt.from_person]
        self.order |= {(p.id, prompt.id) for p in lane if p is not prompt and p.kind != "digest"}

    @initialize(sends=st.lists(SENDS, min_size=3, max_size=8))
    def begin_with_a_backlog(self, sends):
        self.send(sends[:1])
        self.agent_is_ready(can_steer=True)
        self.send(sends[1:])

    @precondition(lambda self: not self.chat.closed)
    @rule(sends=st.lists(SENDS, min_size=1, max_size=4))
    def send(self, sends):
        for send in sends:
            self.send_one(**send)

    def send_one(self, who, message_class, supersede, steer):
        id = f"{who}{len(self.accepted)}"
        sender = {"person": Sender(None, None), "notice": HUB}.get(who, Sender(who, who))
        content = text_content(f"/do <{id}>" if who == "slash" else f"<{id}>")
        kind = "notice" if who == "notice" else "prompt"
        prompt = Prompt(id, f"turn-{id}", sender, content, kind, message_class, supersede)
        replaced = {
            p.id for p in self.queue if supersede and (p.sender, p.supersede) == (sender, supersede)
        }
        self.accepted.add(id)
        self.given_up |= replaced | ({id} if who == "person" else set())
        if not replaced:
            self.put_last(prompt)
        with self.hub.step() as step:
            intake.accept(step, prompt)
            if steer:
                delivery.try_steer(step, prompt)
        assert replaced == {
            old for old, done in self.hub.answers.items() if done.superseded_by == id
        }

    @precondition(lambda self: len(self.queue) and not self.chat.closed)
    @rule(by_person=st.booleans())
    def drain(self, by_person):
        left = {p.id for p in self.queue if p.from_person or p.held == "parked"}
        left |= {p.id for p in self.queue if p.held == "cancelled" and not by_person}
        with self.hub.step() as step:
            digest = delivery.plan_drain(step, by_person)
            assert not left & {message.id for message in digest.messages}
            if digest.messages:
                delivery.drain_now(step, digest)

    @precondition(lambda self: len(self.queue))
    @rule(number=PICKS)
    def edit(self, number):
        prompt = pick(self.queue, number)
        was_digest = prompt.kind == "digest"
        with self.hub.step() as step:
            editing.update(step, prompt, text_content(f"now <{prompt.id}>"))
            if was_digest:
                self.given_up |= {prompt.id, *prompt.parts}
                self.put_last(prompt)

    @precondition(lambda self: len(self.queue))
    @rule(number=PICKS)
    def withdraw(self, number):
        prompt = pick(self.queue, number)
        self.given_up |= {prompt.id, *prompt.parts}
        with self.hub.step() as step:
            editing.withdraw(step, prompt)
        assert all(self.hub.answers[id].withdrawn for id in (prompt.id, *prompt.parts))

    @precondition(lambda self: len(self.queue))
    @rule(number=PICKS, position=st.none() | st.integers(1, 8))
    def move_or_hurry(self, number, position):
        prompt = pick(self.queue, number)
        others = [p for p in self.queue if p is not prompt]
        with self.hub.step() as step:
            if position is None:
                editing.send_now(step, prompt, by_person=True)
            else:
                editing.move(step, prompt, position)
            assert [p for p in self.queue if p is not prompt] == others
            # A moved message may sit where digests go, so no more is promised about those.
            messages = [] if self.ever_drained else list(self.queue.messages())
            self.order = {
                (first.id, second.id)
                for lane in (self.queue.persons, messages)
                for first, second in itertools.combinations(lane, 2)
            }

    @precondition(lambda self: self.queue.held or self.queue.parked)
    @rule()
    def resume(self):
        with self.hub.step() as step:
            editing.resume_all(step, by_person=True)

    @rule()
    def cancel(self):
        with self.hub.step() as step:
            cancels.cancel(step)

    @precondition(lambda self: self.agent.unread)
    @rule(number=PICKS, reads=st.booleans())
    def agent_answers_a_steer(self, number, reads):
        delivery_id = pick(self.agent.unread, number)
        (self.agent.read if reads else self.agent.refuse)(delivery_id)
        self.hub.hear((events.SteerRead if reads else events.SteerRefused)(delivery_id))

    @precondition(lambda self: self.agent.turn is not None)
    @rule(keep_steers=st.booleans())
    def turn_succeeds(self, keep_steers):
        self.end_turn(None, keep_steers)

    @precondition(lambda self: self.agent.turn is not None)
    @rule(failure=FAILURES, keep_steers=st.booleans())
    def turn_fails(self, failure, keep_steers):
        self.end_turn(failure, keep_steers)

    def end_turn(self, failure, keep_steers):
        kept = self.agent.end_turn(failure is None, keep_steers and not self.agent.cancelled)
        taken = [events.PromptTaken()] if kept else []
        self.hub.hear(events.TurnEnded("end_turn", failure, kept), *taken)

    @precondition(lambda self: self.agent.turn is not None and not self.chat.closed)
    @rule(rounds=st.integers(2, 6))
    def turns_keep_failing(self, rounds):
        for _ in range(rounds):
            if self.agent.turn is not None:
                self.end_turn(events.Failure("error", ""), keep_steers=False)
            if "retry" in self.chat.timers:
                self.fire("retry")

    @precondition(lambda self: self.agent_is(Live) and self.agent.turn is None)
    @rule()
    def background_turn_begins_or_ends(self):
        began = self.chat.background_turn is not None
        self.hub.hear(
            events.BackgroundTurnEnded() if began else events.BackgroundTurnStarted("system")
        )

    @precondition(lambda self: self.agent_is(Starting))
    @rule(can_steer=st.sampled_from([True, True, False]))
    def agent_is_ready(self, can_steer):
        self.hub.hear(events.Ready(can_steer, marks_own_turns=True))

    @precondition(lambda self: self.agent_is(Starting))
    @rule()
    def start_fails(self):
        self.hub.hear(events.StartFailed(events.Failure("startup", "")))

    @precondition(lambda self: not self.agent_is(Asleep))
    @rule(by_reboot=st.booleans(), next_one_starts=st.booleans())
    def agent_exits(self, by_reboot, next_one_starts):
        self.agent.end_turn(well=False)
        with self.hub.step() as step:
            lifecycle.agent_exited(step, "exited", by_reboot)
        if next_one_starts and self.agent_is(Starting):
            self.agent_is_ready(can_steer=True)

    @rule()
    def close_or_reopen(self):
        with self.hub.step() as step:
            (lifecycle.reopen if self.chat.closed else lifecycle.close)(step)

    @rule(cap=st.sampled_from([None, 1, 1000]))
    def set_turn_cap(self, cap):
        with self.hub.step() as step:
            self.chat.turn_cap_ms = cap
            delivery.arm_cap(step)

    @precondition(lambda self: self.chat.timers)
    @rule(number=PICKS)
    def timer_fires(self, number):
        self.fire(pick(sorted(self.chat.timers), number))

    def fire(self, name):
        with self.hub.step() as step:
            transitions.on_timer(step, name)

    @rule()
    def restart(self):
        waiting_digests = {p.id for p in self.queue if p.kind == "digest"}
        self.hub.restart()
        assert waiting_digests <= self.hub.answers.keys()

    def check_step(self, step, started_turns):
        for *_, msg in step.records:
            if parts := msg.get("digestedPromptIds"):
                self.ever_drained = True
                self.check_order(parts)
                # A digest overtakes what it leaves waiting, and so does what already runs.
                ahead = {*parts, *(self.chat.turn.carried if self.chat.turn else ())}
                self.order = {(a, b) for a, b in self.order if a in ahead or b not in ahead}
                self.order |= set(itertools.combinations(parts, 2))
        for carried in started_turns:
            assert self.queue.unanswered[carried[0]].from_person or not self.queue.persons
            self.check_order(carried + [p.id for p in (*self.queue.persons, *self.queue.ready)])
        live = self.queue.unanswered
        self.order = {(a, b) for a, b in self.order if a in live and b in live}

    def check_order(self, ids):
        assert not self.order & {(b, a) for a, b in itertools.combinations(ids, 2)}

    @invariant()
    def the_queue_keeps_its_order(self):
        waiting = list(self.queue)
        self.check_order([prompt.id for prompt in waiting])
        assert [self.queue.position(p) for p in waiting] == list(range(1, len(waiting) + 1))

    @invariant()
    def each_prompt_is_in_exactly_one_place(self):
        live, turn = self.queue.unanswered, self.chat.turn
        places = {
            Waiting: [prompt.id for prompt in self.queue],
            Running: turn.carried if turn else [],
            Steering: list(turn.steers.values()) if turn else [],
            Digested: [part for prompt in live.values() for part in prompt.parts],
        }
        for state, ids in places.items():
            assert all(isinstance(live[id].state, state) for id in ids)
        found = Counter(itertools.chain(*places.values(), self.hub.answers))
        assert found == Counter(self.accepted | live.keys() | self.hub.answers.keys())
        assert self.queue.size == sum(prompt.size for prompt in live.values())

    @invariant()
    def answers_tell_what_the_agent_did(self):
        assert self.agent.completed <= self.hub.answers.keys()
        assert self.accepted & self.hub.answers.keys() <= self.agent.completed | self.given_up
        assert all(self.hub.answers[id].stop_reason == "end_turn" for id in self.agent.completed)

    @invariant()
    def nothing_waits_with_nothing_to_wake_it(self):
        chat = self.chat
        if chat.closed:
            return
        if self.queue.persons or self.queue.ready:
            changing = self.agent_is(Starting, Stopping) or "restart" in chat.timers
            assert changing or chat.turn or chat.background_turn
        assert "retry" in chat.timers or all(p.held != "failed" for p in self.queue.held)

    def teardown(self):
        """Once nothing goes wrong any more, everything is answered."""
        if sys.exception():
            return
        self.restart()
        if self.chat.closed:
            self.close_or_reopen()
        for _ in range(len(self.queue.unanswered) + 6):
            self.resume()
            if self.agent_is(Stopping):
                self.agent_exits(by_reboot=False, next_one_starts=True)
            elif self.agent_is(Starting):
                self.agent_is_ready(can_steer=True)
            elif self.agent.turn is not None:
                self.turn_succeeds(keep_steers=False)
            elif self.chat.background_turn:
                self.background_turn_begins_or_ends()
        assert not self.queue.unanswered
        self.each_prompt_is_in_exactly_one_place()
        self.answers_tell_what_the_agent_did()


def test_each_prompt_is_in_one_place_keeps_its_order_and_is_answered_once(tmp_path):
    database = Database(str(tmp_path))
    database.begin()
    run_machine(lambda: QueueMachine(database), examples=150, steps=40)
    database.close()
