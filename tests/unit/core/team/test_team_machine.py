"""Whatever a team does, at rest no assignment or question is unanswered.

And once the agents send nothing themselves, replies alone keep no chat running.
"""

import itertools
import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from acpmuxd.core.agent import cancels, events, lifecycle
from acpmuxd.core.chat import Asleep, Stopping
from acpmuxd.core.limits import pause
from acpmuxd.core.queue import editing
from acpmuxd.core.queue.prompts import Done
from tests.support.machines import run_machine
from tests.unit.core.swarm import Swarm

PARENTS = {"a": None, "b": "a", "c": "a", "d": "b", "e": None}
NAMES = st.sampled_from(sorted(PARENTS))
PICKS = st.integers(0, 23)


class TeamMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.swarm = Swarm(max_idle_hops=0, auto_digest_at=3)
        self.swarm.on_step = self.follow
        for name, parent in PARENTS.items():
            self.swarm.add(name, parent=parent, context_id=name)
        self.ids = (f"m{number}" for number in itertools.count())
        self.owed = {}
        """By promptId, the receiver and the sender that has heard nothing from it since."""
        self.has_run, self.turns, self.replies = set(), 0, []

    def follow(self, member):
        """Strikes off what a chat has heard of: by a message, a reply, or news of its child."""
        for *_, kind, _, msg in member.last_step.records:
            self.turns += kind == "turn_started"
            if kind == "user_message":
                self.has_run |= {
                    msg["promptId"],
                    *(p["promptId"] for p in provenance(msg).get("parts", ())),
                }
            if kind != "queued" or not (about := provenance(msg)):
                continue
            source = about.get("from")
            is_fact = about["kind"] == "reply" and msg["prompt"][0]["text"].startswith("[")
            if about["kind"] == "notice" and (
                "parked" in about["title"] or "closed" in about["title"]
            ):
                source, is_fact = about["title"].split()[3], True
            if about["kind"] == "reply" and not is_fact:
                self.replies.append((member.name, msg["prompt"][0]["text"]))
            for id, pair in list(self.owed.items()):
                if pair == (source, member.name) and (is_fact or id in self.has_run):
                    del self.owed[id]

    def where(self, test):
        return [member for member in self.swarm.chats.values() if test(member.chat)]

    def act(self, test, number, action):
        if members := self.where(test):
            action(members[number % len(members)])

    @rule(to=NAMES)
    def person_prompts(self, to):
        if not self.swarm.chats[to].chat.closed:
            self.swarm.chats[to].submit(next(self.ids))

    @rule(
        sender=NAMES,
        to=st.lists(NAMES, min_size=1, max_size=3),
        kind=st.sampled_from([None, "fyi", "question", "block"]),
        key=st.sampled_from([None, None, None, "key"]),
    )
    def agent_sends(self, sender, to, kind, key):
        member = self.swarm.chats[sender]
        for receiver in (self.swarm.chats[name] for name in to):
            if member.chat.closed or receiver.chat.closed or receiver is member:
                continue
            id = next(self.ids)
            if kind in ("question", "block") or (receiver.chat.parent == sender and kind != "fyi"):
                self.owed[id] = receiver.name, sender
            receiver.submit(id, member, kind == "block", message_class=kind, supersede=key)
            for old, prompt in receiver.prompts.items():
                if isinstance(prompt.state, Done) and prompt.state.superseded_by:
                    self.owed.pop(old, None)

    @rule(number=PICKS)
    def turn_ends(self, number):
        def end(member):
            member.say(f"closing {next(self.ids)}")
            member.hear(events.TurnEnded("cancelled" if member.chat.turn.cancelled else "end_turn"))

        self.act(lambda chat: chat.turn, number, end)

    @rule(
        number=PICKS,
        kind=st.sampled_from(["error", "error", "unavailable"]),
        times=st.integers(1, 3),
    )
    def turn_fails(self, number, kind, times):
        def fail(member):
            for _ in range(times):
                if member.chat.turn:
                    member.fail(kind)
                if "retry" in member.chat.timers:
                    member.fire("retry")

        self.act(lambda chat: chat.turn, number, fail)

    @rule(number=PICKS)
    def task_starts(self, number):
        self.act(lambda chat: chat.turn, number, lambda member: member.change_tasks(+1))

    @rule(number=PICKS)
    def task_ends(self, number):
        self.act(lambda chat: chat.notify_tasks, number, lambda member: member.change_tasks(-1))

    @rule(number=PICKS)
    def agent_exits_and_the_next_starts(self, number):
        self.act(lambda c: not isinstance(c.agent, Asleep), number, lambda m: m.exit_agent())
        self.swarm.ready_all()

    @rule(number=PICKS, action=st.sampled_from([cancels.cancel, lifecycle.close, lifecycle.reopen]))
    def person_cancels_closes_or_opens(self, number, action):
        self.act(lambda chat: True, number, lambda member: member.run(action))

    @rule(name=NAMES, number=PICKS)
    def person_withdraws(self, name, number):
        if waiting := list((member := self.swarm.chats[name]).queue):
            member.run(editing.withdraw, waiting[number % len(waiting)])

    @rule(name=NAMES)
    def person_cuts_and_resumes(self, name):
        self.swarm.chats[name].run(pause.pause, now=True)
        self.swarm.chats[name].run(pause.resume)

    @rule()
    def hub_restarts(self):
        self.swarm.restart()

    @invariant()
    def no_reply_comes_twice(self):
        closings = [
            (to, line)
            for to, text in self.replies
            for line in text.split("\n")
            if "closing" in line
        ]
        assert len(set(closings)) == len(closings)

    @invariant()
    def no_result_is_kept_back_at_rest_and_nobody_waits_on_a_closed_chat(self):
        busy = self.where(lambda c: not c.closed and (c.unrest or c.turn))
        for member in self.where(lambda chat: chat.is_assigned):
            below = [ref.id for ref in self.swarm.context.descendants(member.name)]
            assert any(each.name in (member.name, *below) for each in busy)
        for member in self.swarm.chats.values():
            asked = (self.swarm.chats[each.to_name] for each in member.chat.questions.values())
            assert not any(each.chat.closed for each in asked)

    def teardown(self):
        if sys.exception():
            return
        for member in self.where(lambda chat: chat.closed):
            member.run(lifecycle.reopen)
        waiting = sum(len(member.queue.unanswered) for member in self.swarm.chats.values())
        most_turns = self.turns + 4 * (waiting + len(PARENTS))
        for _ in range(1000):
            if not self.where(lambda c: c.unrest) and not any(
                m.queue.held for m in self.swarm.chats.values()
            ):
                break
            self.act(lambda c: isinstance(c.agent, Stopping), 0, lambda m: m.exit_agent())
            self.act(lambda c: "unblock" in c.timers, 0, lambda m: m.fire("unblock"))
            for member in self.swarm.chats.values():
                member.run(editing.resume, member.queue.held[:], by_person=True)
            self.swarm.ready_all()
            self.task_ends(0)
            self.turn_ends(0)
        else:
            raise AssertionError("the team never comes to rest")
        assert self.turns <= most_turns, "replies kept chats running"
        assert self.owed == {}
        assert not self.where(lambda chat: chat.is_assigned or chat.open_questions or chat.turn)
        self.no_reply_comes_twice()


def provenance(msg):
    return msg.get("_meta", {}).get("provenance", {})


def test_at_rest_everything_is_answered_and_replies_keep_nobody_running():
    run_machine(TeamMachine, examples=200, steps=40)
