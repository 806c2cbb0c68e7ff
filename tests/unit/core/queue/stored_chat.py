"""The rules of one chat on the real store, with a pretend agent that keeps its own account."""

import itertools
import re
from collections import Counter
from contextlib import contextmanager
from functools import partial

import orjson

from acpmuxd.core import step_loop, transitions
from acpmuxd.core.agent import events, lifecycle
from acpmuxd.core.agent.commands import Cancel, SendPrompt, SendSteer
from acpmuxd.core.chat import Chat
from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import Done, text_of
from acpmuxd.core.step import Step, StopAgent
from acpmuxd.store.chats import Secrets
from tests.support.step_context import step_context

AUTO_DIGEST_AT = 4

_chat_numbers = itertools.count()


def ids_in(content):
    """Each test prompt's text holds its id in angle brackets."""
    return re.findall(r"<([\w-]+)>", text_of(content))


class Agent:
    def __init__(self):
        self.turn = None
        """The prompts that it has read in this turn."""
        self.unread = {}
        self.cancelled = False
        self.given = Counter()
        self.delivery_ids = set()
        self.completed = set()

    def take(self, command):
        ids = ids_in(command.content)
        in_hand = {*(self.turn or ()), *itertools.chain(*self.unread.values())}
        assert len(set(ids)) == len(ids)
        assert command.delivery_id not in self.delivery_ids
        self.delivery_ids.add(command.delivery_id)
        assert not (self.completed | in_hand) & set(ids), "delivered twice"
        if any(self.given[id] for id in ids) and not text_of(command.content).startswith("/"):
            assert "attempt: " in text_of(command.content)
        self.given.update(ids)
        if isinstance(command, SendSteer):
            assert self.turn is not None
            assert not self.cancelled
            assert not any(id.startswith("notice") for id in ids)
            self.unread[command.delivery_id] = ids
        else:
            assert self.turn is None, "two turns at once"
            self.turn, self.cancelled = ids, False

    def read(self, delivery_id):
        self.turn += self.unread.pop(delivery_id)

    def refuse(self, delivery_id):
        self.given.subtract(self.unread.pop(delivery_id))

    def end_turn(self, well, keep_steers=False):
        """Returns the steers that it runs as its next turn."""
        kept, self.unread = (self.unread, {}) if keep_steers else ({}, self.unread)
        if well and not self.cancelled:
            self.completed.update(self.turn, *self.unread.values())
        self.turn, self.unread = [] if kept else None, dict(kept)
        if kept:
            self.read(next(iter(kept)))
        return tuple(kept)


class StoredChat:
    def __init__(self, database):
        self.database, self.agent, self.now = database, Agent(), 0
        name = f"chat{next(_chat_numbers)}"
        self.chat, self.queue = Chat(name, name, "demo", "/", "ask", 0, 0), Queue()
        self.context = step_context(AUTO_DIGEST_AT)
        self.answers = {}
        self.on_step = lambda step, turns: None
        database.chats.add(self.chat, Secrets("", {}, []), RequestKey(name, ""))
        self.key = database.chats.with_id(name).key

    @contextmanager
    def step(self):
        self.now += 1
        step = Step(self.chat, self.queue, self.now, self.context)
        yield step
        turns = []
        step_loop.finish_step(step, None, partial(self._run_command, turns))
        for prompt in step.changed_prompts.values():
            assert prompt.id not in self.answers, "answered, and then touched again"
            if isinstance(prompt.state, Done):
                self.answers[prompt.id] = prompt.state
        records = [(seq, self.now, *rest, orjson.dumps(msg)) for seq, *rest, msg in step.records]
        if records:
            self.database.records.append(self.key, records)
        self.database.prompts.save(self.key, step.changed_prompts.values())
        self.database.chats.save(self.key, self.chat, b"{}")
        self.on_step(step, turns)

    def _run_command(self, turns, step, command):
        if isinstance(command, SendPrompt | SendSteer):
            self.agent.take(command)
        if isinstance(command, SendPrompt):
            assert not (self.chat.background_turn and "<notice" in text_of(command.content))
            turns.append(list(self.chat.turn.carried))
            transitions.on_agent_event(step, events.PromptTaken())
        elif isinstance(command, Cancel):
            self.agent.cancelled = True
        elif isinstance(command, StopAgent):
            self.agent.end_turn(well=False)

    def hear(self, *agent_events):
        with self.step() as step:
            for event in agent_events:
                transitions.on_agent_event(step, event)

    def restart(self):
        """Goes on from what the store holds, which must be all that memory held."""
        _, _, chat = self.database.chats.load(self.chat.id)
        queue = Queue(self.database.prompts.unanswered(self.key))
        assert (chat, queue.unanswered, list(queue)) == (
            self.chat,
            self.queue.unanswered,
            list(self.queue),
        )
        for prompt_id, done in self.answers.items():
            assert self.database.prompts.find(self.key, prompt_id).state == done
        self.chat, self.queue = chat, queue
        with self.step() as step:
            lifecycle.hub_restarted(step)
