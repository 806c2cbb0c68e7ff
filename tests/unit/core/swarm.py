"""Many chats in memory that share the host's brakes, stepped as the hub steps them."""

from dataclasses import replace

import orjson

from acpmuxd.core import transitions
from acpmuxd.core.agent import events
from acpmuxd.core.agent.commands import SendPrompt
from acpmuxd.core.chat import Chat, ChatRef, Starting
from acpmuxd.core.limits import amounts, budgets, loops
from acpmuxd.core.limits.counters import Usage
from acpmuxd.core.limits.host import Budget, Host, Outage
from acpmuxd.core.queue import delivery
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import Prompt, text_of
from acpmuxd.core.team import follow_up, replies
from acpmuxd.core.view import summary
from acpmuxd.core.view.pending import list_pending
from acpmuxd.store.chats import deserialize
from tests.support.step_context import DAY_MS, step_context
from tests.unit.core.builders import READY, MemoryChat, make_prompt


def stored(kind, value):
    """Returns a value as it comes back from the database."""
    return deserialize(kind, orjson.loads(orjson.dumps(value)))


class Member(MemoryChat):
    """A chat of a swarm. Each step is followed by its outbox and by the chats that it wakes."""

    def __init__(self, swarm, name, live, account, **fields):
        self.swarm = swarm
        super().__init__(live, name=name, **fields)
        self.name, self.account = name, account

    now = property(lambda self: self.swarm.now, lambda self, now: self.swarm.move_clock(now))

    def new_step(self):
        self.context = replace(
            self.swarm.context,
            sender_waits=lambda _, id: id in self.awaited,
            message_chunks=self._message_chunks,
        )
        self.last_step = super().new_step()
        return self.last_step

    def _message_chunks(self, after, through):
        chunks = (r for r in self._records if r[2] == "agent_message_chunk")
        return [
            (r[0], 0, *r[1:4], orjson.dumps(r[4])) for r in chunks if after < r[0] <= through
        ], False

    def run(self, rule, *args, **options):
        result = self.run_alone(rule, *args, **options)
        self.swarm.settle()
        return result

    def run_alone(self, rule, *args, **options):
        result = super().run(rule, *args, **options)
        self.swarm.after_step(self)
        return result

    def submit(self, prompt_id, sender=None, steer=False, **fields):
        """Sends a prompt as the person, a script or, given a member, as its agent."""
        prompt = replace(make_prompt(prompt_id, getattr(sender, "name", sender)), **fields)
        if isinstance(sender, Member):
            prompt.hops = loops.caused_by(sender.chat)
        self.prompts[prompt_id] = prompt
        from_chat = sender.name if isinstance(sender, Member) else None
        self.run_alone(delivery.submit, prompt, steer, from_chat)
        if from_chat:
            sender.run_alone(replies.note_sent, self.name, self.name, prompt)
        self.swarm.settle()

    def fail(self, kind, **fields):
        self.hear(events.TurnEnded("end_turn", events.Failure(kind, "it broke", **fields)))

    def spend(self, tokens=0, cost=None):
        self.hear(events.UsageReported(Usage(tokens, 0, cost_usd=cost), "model"))

    def say(self, text):
        content = {"type": "text", "text": text}
        self.hear(events.Update("agent_message_chunk", {"content": content}))

    def finish(self, text):
        self.say(text)
        self.end_turn()

    def change_tasks(self, by):
        def change(step):
            step.chat.notify_tasks += by
            step.chat.running_tasks += by

        self.run(change)

    def got(self, *kinds):
        """The text of each prompt with one of these kinds of provenance that was queued here."""
        queued = (msg for msg in self.records("queued") if "_meta" in msg)
        return [text_of(m["prompt"]) for m in queued if m["_meta"]["provenance"]["kind"] in kinds]

    def set_budget(self, text):
        self.run(budgets.set_budget, amounts.parse_or_none(text), self.chat.usage, [])

    @property
    def heard(self):
        return [text_of(command.content) for command in self.commands_of(SendPrompt)]

    @property
    def summary(self):
        return summary.summarise(self.chat, self.queue)

    @property
    def blocked_by(self):
        return self.summary["blockedBy"]


class Swarm:
    def __init__(self, **limits):
        self.chats, self.now, self.ledger = {}, 1, []
        self.on_step = lambda member: None
        self.context = replace(
            step_context(**limits),
            ancestors=self._ancestors,
            descendants=self._descendants,
            usage_today=self._usage_today,
            credentials=lambda chat: self.chats[chat.id].account,
            find_chat=lambda name: self.chats[name].chat,
        )

    host = property(lambda self: self.context.host)

    def add(self, name, live=True, account="key", **fields):
        self.chats[name] = Member(self, name, live, account, **fields)
        return self.chats[name]

    def add_all(self, names, **fields):
        return [self.add(name, **fields) for name in names]

    def move_clock(self, now):
        self.now = max(self.now, now)

    def set_limits(self, **limits):
        self.context = replace(self.context, limits=replace(self.context.limits, **limits))
        self.host.wake_all()
        self.settle()

    def _ancestors(self, chat):
        if chat.parent is None:
            return []
        parent = self.chats[chat.parent].chat
        return [ChatRef(0, parent.id, parent.name, parent.parent), *self._ancestors(parent)]

    def _descendants(self, name):
        chats = (member.chat for member in self.chats.values())
        below = (c for c in chats if name in [ref.id for ref in self._ancestors(c)])
        return [ChatRef(0, chat.id, chat.name, chat.parent) for chat in below]

    def _usage_today(self):
        start = self.now - self.now % DAY_MS
        return (start, start + DAY_MS), sum((u for at, u in self.ledger if at >= start), Usage())

    def after_step(self, member):
        step = member.last_step
        self.ledger += [(step.now, usage) for usage in step.usage.values()]
        self.on_step(member)
        for outgoing in step.outbox:
            self.chats[outgoing.to].run_alone(follow_up.receive, outgoing)

    def settle(self):
        for _ in range(100):
            if not self.host.has_wakes:
                return
            for name in self.host.take_wakes(self.context.limits):
                self.chats[name].run_alone(lambda step: None)
        raise AssertionError("the chats wake each other for ever")

    def ready_all(self):
        while starting := self.starting:
            starting[0].run(transitions.on_agent_event, READY)

    def restart(self):
        """Goes on from what would be stored, as the next hub does."""
        old, host = self.host, Host(self.host.awaiting)
        host.paused = old.paused
        for account, outage in old.outages.items():
            host.set_outage(account, stored(Outage, outage))
        for key, budget in old.budgets.items():
            host.set_budget(key, stored(Budget, budget))
        self.context = replace(self.context, host=host)
        for member in self.chats.values():
            member.chat = stored(Chat, member.chat)
            member.queue = Queue(stored(Prompt, p) for p in member.queue.unanswered.values())
            member.prompts |= member.queue.unanswered
            if member.new_step().is_active:
                host.count(member.chat, is_active=True)
        host.wake_all()
        self.settle()

    @property
    def starting(self):
        return [each for each in self.chats.values() if isinstance(each.chat.agent, Starting)]

    @property
    def running(self):
        return [name for name, member in self.chats.items() if member.chat.turn]

    @property
    def pings(self):
        """Those of every kind but `turn`."""
        return [ping for each in self.chats.values() for ping in each.pings if ping != "turn"]

    @property
    def rows(self):
        chats = [(member.chat, member.queue) for member in self.chats.values()]
        daily = budgets.stored_daily(self.host, self.context.limits, self.now)
        return list_pending(self.host, chats, daily, lambda name: self.chats[name].chat)

    @property
    def pending(self):
        return [(row["kind"], sorted(row["names"])) for row in self.rows]
