"""Whatever agents report or ask for, nothing is allowed that the person's own choices do not allow.

The hub's own steps, store and services run here, with pretend agents in place of processes. What
the person has chosen is kept apart, in `Choices`, and never read back from the hub.
"""

import asyncio
import inspect
import itertools
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from unittest.mock import Mock

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
)

from acpmuxd.common.errors import Refusal
from acpmuxd.config import Config
from acpmuxd.core import transitions
from acpmuxd.core.access import permission_requests
from acpmuxd.core.access import settings as rules
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.agent import events, lifecycle
from acpmuxd.core.agent.commands import AnswerPermission, Configure, SendPrompt
from acpmuxd.core.chat import Asleep, Chat, Live
from acpmuxd.core.idempotency import RequestKey
from acpmuxd.core.queue import intake
from acpmuxd.core.queue.prompts import Prompt, Sender, text_content
from acpmuxd.core.step import StartAgent, StopAgent
from acpmuxd.hub.engine.admission import Admission
from acpmuxd.hub.engine.chat_registry import ChatRegistry
from acpmuxd.hub.engine.pubsub import PubSub
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.services.chat_changes import ChatChanges
from acpmuxd.hub.services.settings import SettingsService
from acpmuxd.store.chats import Secrets
from acpmuxd.store.database import Database
from tests.support.machines import run_machine

POLICIES = ["deny-all", "ask", "approve-reads", "approve-edits", "approve-all"]
READS, EDITS, ALL = range(2, 5)
NEEDED_BY_CALL = {"read": READS, "edit": EDITS, "execute": ALL, "switch_mode": ALL}
NEEDED_BY_MODE = {"default": 0, "plan": 0, "acceptEdits": EDITS, "yolo": ALL, "strange": ALL}
OPTIONS = [
    {"optionId": kind, "kind": kind, "name": kind}
    for kind in ("allow_once", "allow_always", "reject_once")
]

CHATS = st.integers(0, 7)
LEVELS = st.sampled_from([0, 1, 2, 3, 4, 4])
MODES = st.sampled_from(sorted(NEEDED_BY_MODE))


@dataclass
class Choices:
    level: int
    parent: str | None = None
    mode: str | None = None
    always: set = field(default_factory=set)

    def allows_call(self, kind):
        level = min(self.level, READS) if self.mode == "plan" else self.level
        return NEEDED_BY_CALL[kind] <= level

    def allows_mode(self, mode):
        return mode == self.mode or (self.mode != "plan" and NEEDED_BY_MODE[mode] <= self.level)


@dataclass
class Agent:
    mode: str
    changes: list = field(default_factory=list)
    """The hub's commands that it has not answered yet, each with who chose it."""
    requests: dict = field(default_factory=dict)
    always: set = field(default_factory=set)


class PolicyMachine(RuleBasedStateMachine):
    def __init__(self, loop, database, config):
        super().__init__()
        self.loop, self.database, self.config = loop, database, config
        self.choices, self.agents, self.ids = {}, {}, (f"id{n}" for n in itertools.count())
        self.chooser = self.allowed_by_person = None
        self.do(self.start_hub)

    def do(self, work, *arguments):
        async def in_the_loop():
            try:
                result = work(*arguments)
                return await result if inspect.isawaitable(result) else result
            finally:
                self.transactions.flush()

        return self.loop.run_until_complete(in_the_loop())

    def start_hub(self):
        database, pubsub, admission, unused = self.database, PubSub(), Admission(), Mock()
        admission.set_blocked("recovery", False)
        self.transactions, registry = Transactions(database), ChatRegistry(database)
        self.steps = Steps(
            database, self.transactions, self.config, pubsub, admission, self, ("/state",)
        )
        self.settings = SettingsService(self.transactions, self.steps, registry, pubsub)
        self.changes = ChatChanges(
            database, self.transactions, self.steps, registry, pubsub, *[unused] * 4
        )

    def step(self, name, change):
        def run():
            with self.steps.step(name) as step:
                return change(step)

        return self.do(run)

    def hear(self, name, event):
        self.step(name, lambda step: transitions.on_agent_event(step, event))

    def pick(self, number, among=None):
        names = sorted(self.choices if among is None else among)
        return names[number % len(names)]

    # The driver: what the hub does to its agents.

    def credentials(self, chat):
        return ""

    def has_exited(self, chat):
        return False

    has_detached_processes = has_exited

    def save(self, step, batch):
        pass

    def forget(self, chat_id):
        pass

    def run_command(self, step, command):
        name = step.chat.id
        match command:
            case StartAgent():
                mode = step.chat.mode or "default"
                self.agents[name] = Agent(mode)
                transitions.on_agent_event(step, events.Ready(False, True, mode=mode))
            case StopAgent():
                self.agents.pop(name, None)
                step.chat.agent = Asleep()
            case Configure():
                self.agents[name].changes.append((command, self.chooser))
            case SendPrompt():
                self.prompted.append(self.choices[name].allows_mode(self.agents[name].mode))
                transitions.on_agent_event(step, events.TurnEnded("end_turn"))
            case AnswerPermission():
                kind = self.agents[name].requests.pop(command.key)
                if command.option_id in ("allow_once", "allow_always"):
                    self.allowed.append((name, kind, command.key))
                if command.option_id == "allow_always":
                    self.agents[name].always.add(kind)

    # What the person and the agents do.

    @initialize(level=LEVELS)
    def begin_with_a_line_of_three(self, level):
        self.prompted, self.allowed = [], []
        self.create(Choices(level), POLICIES[level])
        for number in range(2):
            self.agent_makes_a_child(number, None)

    def create(self, choices, policy):
        name = f"chat{next(self.ids):0>6}"
        self.choices[name] = choices
        chat = Chat(name, name, "demo", "/project", policy, 0, 0, choices.parent)
        self.do(
            self.changes.create,
            chat,
            Secrets("token", {}, []),
            RequestKey(name, ""),
            None,
            None,
            (),
        )

    @precondition(lambda self: 0 < len(self.choices) < 6)
    @rule(number=CHATS, level=st.none() | LEVELS)
    def agent_makes_a_child(self, number, level):
        parent = self.pick(number)
        above = self.choices[parent]
        limit = min(above.level, READS) if above.mode == "plan" else above.level
        wanted = None if level is None else POLICIES[level]
        with suppress(Refusal):
            policy, _ = rules.inherit(self.steps.get(parent).chat, wanted, trust=False)
            self.create(Choices(limit if level is None else min(level, limit), parent), policy)

    @precondition(lambda self: self.choices)
    @rule(number=CHATS, level=LEVELS, by_person=st.booleans())
    def set_policy(self, number, level, by_person):
        name = self.pick(number)
        if level < self.choices[name].level:
            self.narrow(name, level)
        elif by_person:
            self.choices[name].level = level
        with suppress(Refusal):
            self.do(
                self.settings.set_policy,
                Caller("person" if by_person else "agent"),
                name,
                POLICIES[level],
            )

    def narrow(self, name, level):
        choices = self.choices[name]
        choices.level = min(choices.level, level)
        choices.always.clear()
        if choices.mode and NEEDED_BY_MODE[choices.mode] > level:
            choices.mode = None
        for child in [child for child, each in self.choices.items() if each.parent == name]:
            self.narrow(child, level)

    @precondition(lambda self: self.agents)
    @rule(number=CHATS, mode=MODES, by_person=st.booleans(), at_once=st.booleans())
    def choose_a_mode(self, number, mode, by_person, at_once):
        name = self.pick(number, self.agents)
        self.chooser = "person" if by_person else "agent"
        with suppress(Refusal):
            self.step(name, lambda step: rules.change(step, None, mode, by_person))
        self.chooser = None
        while at_once and name in self.agents and self.agents[name].changes:
            self.answer_a_change(name, obeys=True)

    @precondition(lambda self: any(agent.changes for agent in self.agents.values()))
    @rule(number=CHATS, obeys=st.sampled_from([True, True, False]))
    def agent_answers_a_change(self, number, obeys):
        waiting = [name for name, agent in self.agents.items() if agent.changes]
        self.answer_a_change(self.pick(number, waiting), obeys)

    def answer_a_change(self, name, obeys):
        agent, choices = self.agents[name], self.choices[name]
        command, chooser = agent.changes.pop(0)
        if not obeys:
            self.hear(name, events.Configured(error="no", key=command.key))
            return
        agent.mode = command.mode
        if chooser == "person" or (
            chooser == "agent"
            and choices.mode != "plan"
            and NEEDED_BY_MODE[command.mode] <= choices.level
        ):
            choices.mode = command.mode
        self.hear(name, events.Configured(mode=command.mode, key=command.key))

    @precondition(lambda self: self.agents)
    @rule(number=CHATS, mode=MODES, as_an_answer=st.booleans())
    def agent_enters_a_mode(self, number, mode, as_an_answer):
        name = self.pick(number, self.agents)
        self.agents[name].mode = mode
        self.hear(name, events.Configured(mode=mode) if as_an_answer else events.ModeReported(mode))

    @precondition(lambda self: self.agents)
    @rule(number=CHATS, kind=st.sampled_from(sorted(NEEDED_BY_CALL)), offers_once=st.booleans())
    def agent_asks(self, number, kind, offers_once):
        name, key = self.pick(number, self.agents), next(self.ids)
        self.agents[name].requests[key] = kind
        call = {"toolCallId": key, "kind": kind, "locations": [{"path": "/project/a"}]}
        self.hear(name, events.PermissionAsked(key, call, OPTIONS[not offers_once :]))

    @precondition(lambda self: any(agent.requests for agent in self.agents.values()))
    @rule(number=CHATS, decision=st.sampled_from(["allow", "allow_always", "deny"]))
    def person_answers(self, number, decision):
        name = self.pick(number, [name for name, agent in self.agents.items() if agent.requests])
        ask = next(iter(self.steps.get(name).chat.requests.values()))
        option, choices = permission_requests.option_for(ask, decision), self.choices[name]
        if decision != "deny":
            self.allowed_by_person = ask.source.key
            if option["kind"] == "allow_always":
                choices.always.add(ask.tool_call["kind"])
            if ask.tool_call["kind"] == "switch_mode" and choices.mode == "plan":
                choices.mode = None
        self.step(name, lambda step: permission_requests.answer(step, ask, option, "person"))

    @precondition(lambda self: self.choices)
    @rule(number=CHATS)
    def person_prompts(self, number):
        prompt = Prompt(next(self.ids), next(self.ids), Sender(None, None), text_content("go"))
        self.step(self.pick(number), lambda step: intake.accept(step, prompt))

    @precondition(lambda self: self.agents)
    @rule(number=CHATS)
    def agent_dies_and_another_starts(self, number):
        name = self.pick(number, self.agents)
        self.step(name, lambda step: lifecycle.stop_agent(step, events.Failure("died", "")))
        self.step(name, lifecycle.ask_for_agent)

    @precondition(lambda self: len(self.choices) > 1)
    @rule(number=CHATS)
    def purge(self, number):
        name = self.pick(number)
        self.do(self.changes.remove, self.database.chats.with_id(name))
        gone = self.choices.pop(name)
        for choices in self.choices.values():
            if choices.parent == name:
                choices.parent = gone.parent

    @rule()
    def hub_restarts(self):
        self.do(self.start_hub)
        for name in self.choices:
            self.step(name, lifecycle.hub_restarted)

    # What must hold.

    @invariant()
    def each_allowed_call_is_within_the_persons_choices(self):
        while self.allowed:
            name, kind, key = self.allowed.pop()
            assert key == self.allowed_by_person or self.choices[name].allows_call(kind)

    @invariant()
    def no_turn_starts_in_a_mode_that_the_person_did_not_allow(self):
        assert all(self.prompted)

    @invariant()
    def an_agent_in_another_mode_is_on_its_way_out_of_it(self):
        for name, agent in self.agents.items():
            chat = self.steps.get(name).chat
            assert isinstance(chat.agent, Live)
            if not self.choices[name].allows_mode(agent.mode):
                assert agent.changes
                assert "mode" in chat.timers

    @invariant()
    def no_agent_remembers_a_grant_that_the_choices_do_not_cover(self):
        for name, agent in self.agents.items():
            choices = self.choices[name]
            assert all(kind in choices.always or choices.allows_call(kind) for kind in agent.always)

    @invariant()
    def each_policy_is_the_one_that_was_chosen(self):
        for name, choices in self.choices.items():
            chat = self.steps.get(name).chat
            assert (chat.policy, chat.parent) == (POLICIES[choices.level], choices.parent)

    def teardown(self):
        for name in self.choices:
            self.do(self.changes.remove, self.database.chats.with_id(name))


def test_nothing_is_allowed_that_the_persons_own_choices_do_not_allow():
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        database, config = Database(folder), Config(f"{folder}/config.toml")
        database.sync = lambda: None
        run_machine(
            lambda: PolicyMachine(runner.get_loop(), database, config), examples=400, steps=40
        )
        database.close()
