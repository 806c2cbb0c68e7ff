"""Builders for direct tests of the rules, which need no hub, database or agent."""

from contextlib import contextmanager
from dataclasses import replace

import orjson
import pytest

from acpmuxd.common.errors import Refusal
from acpmuxd.core import step_loop, transitions
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.agent import events, lifecycle
from acpmuxd.core.agent.commands import SendPrompt
from acpmuxd.core.chat import Chat, Live, Starting, Stopping
from acpmuxd.core.queue import intake
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import Prompt, Sender, text_content
from acpmuxd.core.step import Step
from acpmuxd.core.view.pending import list_pending
from tests.support.step_context import step_context

PERSON = Caller("person")
READY = events.Ready(can_steer=True, marks_own_turns=True)


def agent_of(chat_id):
    return Caller("agent", chat_id)


def make_chat(name="chat", policy="ask", **fields):
    """Returns a chat whose id is its name."""
    return Chat(name, name, "demo", "/project", policy, 0, 0, **fields)


def make_prompt(prompt_id, sender=None):
    """Returns a message from the chat `sender`, or else a prompt of the person's."""
    return Prompt(prompt_id, f"turn-{prompt_id}", Sender(sender, sender), text_content(prompt_id))


@contextmanager
def refused(reason):
    with pytest.raises(Refusal) as caught:
        yield caught
    assert caught.value.reason == reason


class MemoryChat:
    """A chat and its queue. Each step goes through the real step loop, and its output is kept."""

    def __init__(self, live=True, **fields):
        self.chat, self.queue, self.now = make_chat(**fields), Queue(), 0
        self.awaited = set()
        """The ids of the prompts whose senders wait for the answer."""
        self.context = replace(step_context(), sender_waits=lambda _, id: id in self.awaited)
        self.prompts = {}
        self.commands, self.pings, self.outbox, self._records = [], [], [], []
        if live:
            self.chat.agent = Live("job", can_steer=True, marks_own_turns=True)

    def new_step(self):
        return Step(self.chat, self.queue, self.now, self.context)

    def run(self, rule, *args, blocked_by=None, **options):
        """Runs `rule(step, *args, **options)` as one step, and returns its result."""
        step, before = self.new_step(), self._snapshot()
        try:
            result = rule(step, *args, **options)
        except Refusal:
            assert self._snapshot() == before, "a refusal changed the chat"
            raise
        self.outbox += step_loop.finish_step(step, blocked_by, self._run_command)
        self.pings += [ping.event for ping in step.pings]
        self._records += step.records
        return result

    def _snapshot(self):
        return orjson.dumps((self.chat, self.queue.unanswered))

    def _run_command(self, step, command):
        self.commands.append(command)
        if isinstance(command, SendPrompt):
            transitions.on_agent_event(step, events.PromptTaken())

    def send(self, *prompt_ids, sender=None, blocked_by=None):
        """Accepts the prompts in one step, so that messages among them share a turn."""

        def accept(step):
            for prompt_id in prompt_ids:
                self.prompts[prompt_id] = make_prompt(prompt_id, sender)
                intake.accept(step, self.prompts[prompt_id])

        self.run(accept, blocked_by=blocked_by)

    def hear(self, event):
        self.run(transitions.on_agent_event, event)

    def end_turn(self, failure=None):
        """Ends the turn well, or with a failure of that kind."""
        assert self.chat.turn
        self.hear(events.TurnEnded("end_turn", failure and events.Failure(failure, "it broke")))

    def exit_agent(self, by_reboot=False):
        self.run(lifecycle.agent_exited, "exited with code 1", by_reboot)

    def restart_agent(self):
        """Lets a stopped agent exit, and the next one become ready."""
        if isinstance(self.chat.agent, Stopping):
            self.exit_agent()
        assert isinstance(self.chat.agent, Starting)
        self.hear(READY)

    def fire(self, name):
        """Moves the clock to a timer and fires it. Returns the seconds that passed."""
        started, self.now = self.now, self.chat.timers[name].due
        self.run(transitions.on_timer, name)
        return (self.now - started) / 1000

    def records(self, kind):
        return [msg for _, _, each_kind, _, msg in self._records if each_kind == kind]

    def commands_of(self, kind):
        return [command for command in self.commands if isinstance(command, kind)]

    @property
    def running(self):
        """The ids of the prompts in the running turn."""
        return list(self.chat.turn.carried) if self.chat.turn else []

    @property
    def waiting(self):
        """The id and the hold of each waiting prompt, in order."""
        return [(prompt.id, prompt.held) for prompt in self.queue]

    @property
    def pending(self):
        """The kinds of the chat's rows in `acpmuxctl pending`."""
        rows = list_pending(self.context.host, [(self.chat, self.queue)], None, lambda _: self.chat)
        return [row["kind"] for row in rows]
