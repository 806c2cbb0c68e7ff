"""Steps: loading a chat, running the rules on it, and storing all that came of them at once."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import orjson

from acpmuxd.common.errors import Refusal, chat_not_found
from acpmuxd.config import Config
from acpmuxd.core import step_loop
from acpmuxd.core.agent import lifecycle
from acpmuxd.core.chat import Chat, ChatRef
from acpmuxd.core.limits.host import Host, Limits
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.queue.prompts import Prompt
from acpmuxd.core.step import Outgoing, Step
from acpmuxd.core.team import follow_up
from acpmuxd.core.view.records import Record
from acpmuxd.core.view.summary import summarise
from acpmuxd.hub import clock
from acpmuxd.hub.engine.admission import Admission
from acpmuxd.hub.engine.pubsub import CommittedStep, PubSub
from acpmuxd.hub.engine.step_context import AgentDriver, LoadedChat, StepContexts
from acpmuxd.hub.engine.transactions import Batch, Transactions
from acpmuxd.store.chats import UnreadableRow
from acpmuxd.store.database import Database
from acpmuxd.store.deferred_work import PingRow


class Steps:
    def __init__(
        self,
        database: Database,
        transactions: Transactions,
        config: Config,
        pubsub: PubSub,
        admission: Admission,
        agents: AgentDriver,
        private_paths: tuple[str, ...],
    ) -> None:
        self.active: dict[str, LoadedChat] = {}
        """By id, the chats that stay in memory. Any other is read from the database when needed."""
        self._database = database
        self._transactions = transactions
        self._config = config
        self._pubsub = pubsub
        self._admission = admission
        self._agents = agents
        self.contexts = StepContexts(database, config, pubsub, agents, private_paths)
        admission.subscribe(partial(transactions.retry_until_committed, self._wake_all))
        self._host: Host | None = None
        self._awaiting: Counter[str] = Counter()
        loop = asyncio.get_running_loop()
        config.listeners.append(partial(loop.call_soon, self._on_new_limits))

    @property
    def host(self) -> Host:
        """The state that chats share. Like a chat, it is read again after a change has failed."""
        if self._host is None:
            host = Host(self._awaiting)
            self._database.brakes.load(host)
            for ref in self._database.chats.active():
                with suppress(UnreadableRow):  # A damaged chat fails alone.
                    host.count(self.get(ref.id).chat, is_active=True)
            host.wake_all()
            self._host = host
        return self._host

    @property
    def limits(self) -> Limits:
        """The config's limits. A typo in it must not lift them, even across a restart."""
        host, configured = self.host, self._config.values.limits
        if self._config.was_ever_valid:
            host.set_limits(configured)
        return host.limits or configured

    def find(self, chat_id: str) -> LoadedChat | None:
        """Returns a chat with changes that may not be committed yet. Keep it across no `await`."""
        if chat_id in self.active:
            return self.active[chat_id]
        if (row := self._database.chats.load(chat_id)) is None:
            return None
        key, is_active, chat = row
        queue = Queue(self._database.prompts.unanswered(key))
        loaded = LoadedChat(key, chat, queue, (chat.name, is_active))
        if is_active:
            self.active[chat_id] = loaded
        return loaded

    def get(self, chat_id: str) -> LoadedChat:
        if loaded := self.find(chat_id):
            return loaded
        raise chat_not_found(chat_id)

    def committed(self, chat_id: str) -> LoadedChat:
        """Returns a chat for a client to see: it holds nothing that is not on disk."""
        self._transactions.flush()
        return self.get(chat_id)

    def find_prompt(self, chat_id: str, prompt_id: str) -> Prompt | None:
        loaded = self.get(chat_id)
        unanswered = loaded.queue.unanswered.get(prompt_id)
        return unanswered or self._database.prompts.find(loaded.key, prompt_id)

    def draft(self, loaded: LoadedChat) -> Step:
        """Returns a step that is never stored, for rules that change nothing."""
        now = clock.now()
        context = self.contexts.build(loaded, now, self.host, self.limits, self._find_chat)
        return Step(loaded.chat, loaded.queue, now, context)

    @contextmanager
    def step(self, chat_id: str) -> Iterator[Step]:
        """Gives a step for the block to run rules on, then finishes it and adds it to the batch.

        A rule refuses before it changes anything. After any other exception the chat is read again.
        """
        loaded = self.get(chat_id)
        step = self.draft(loaded)
        try:
            yield step
        except Refusal:
            raise
        except BaseException:
            self.forget(chat_id)
            raise
        try:
            with self._transactions.change(sync=False) as batch:
                batch.undo.append(partial(self.forget, chat_id))
                has_exited = self._agents.has_exited(step.chat)
                blocked_by = step_loop.admit(self._admission.blocked_by, has_exited)
                outbox = step_loop.finish_step(step, blocked_by, self._agents.run_command)
                self._save(loaded, step, batch)
                for outgoing in outbox:
                    self._deliver(outgoing)
        except Refusal:
            self.forget(chat_id)
            raise

    def forget(self, chat_id: str) -> None:
        """Drops a chat from memory, with the shared state that it may have changed."""
        self._host = None
        self.active.pop(chat_id, None)
        self._agents.forget(chat_id)

    @contextmanager
    def changing_host(self) -> Iterator[Host]:
        """Gives the shared state to a block that changes it outside any chat's step."""
        with self._transactions.change() as batch:
            batch.undo.append(partial(setattr, self, "_host", None))
            yield self.host
            self._save_host(self.host, batch)

    @contextmanager
    def awaiting_another_chat(self, chat_id: str | None) -> Iterator[None]:
        """Frees the slot of an agent's turn while the block waits. None is the person."""
        if chat_id is None:
            yield
            return
        self.host.note_awaiting(chat_id, True)
        try:
            self._wake_waiting()
            yield
        finally:
            self.host.note_awaiting(chat_id, False)

    def _on_new_limits(self) -> None:
        self.host.wake_all()
        self._wake_waiting()

    def _wake_waiting(self) -> None:
        """Gives a step to each chat that a change of the shared state concerns."""
        if self._host is None or self._host.has_wakes:
            for chat_id in self.host.take_wakes(self.limits):
                wake = partial(self._wake, chat_id, restarted=False)
                self._transactions.retry_until_committed(wake, key=("wake", chat_id))

    def recover(self) -> None:
        """Tells each active chat that the hub has restarted."""
        self._wake_all(restarted=True)

    def _wake_all(self, restarted: bool = False) -> None:
        for ref in self._database.chats.active():
            self._transactions.retry_until_committed(partial(self._wake, ref.id, restarted))

    def _wake(self, chat_id: str, restarted: bool) -> None:
        """Runs a step with no input, in which the chat starts whatever it now may."""
        if self.find(chat_id):
            with self.step(chat_id) as step:
                if restarted:
                    lifecycle.hub_restarted(step)

    def _deliver(self, outgoing: Outgoing) -> None:
        if self.find(outgoing.to):
            with self.step(outgoing.to) as step:
                follow_up.receive(step, outgoing)

    def _find_chat(self, chat_id: str) -> Chat | None:
        loaded = self.find(chat_id)
        return loaded.chat if loaded else None

    def _save(self, loaded: LoadedChat, step: Step, batch: Batch) -> None:
        chat, database, changed = step.chat, self._database, step.changed_prompts
        self._agents.save(step, batch)
        now, dumps = step.now, orjson.dumps
        records: list[Record] = [
            (seq, now, direction, kind, turn_id, dumps(msg))
            for seq, direction, kind, turn_id, msg in step.records
        ]
        if records:
            chat.updated_at = now
            database.records.append(loaded.key, records)
        if changed:
            database.prompts.save(loaded.key, changed.values())
        summary = dumps(summarise(chat, step.queue))
        database.chats.save(loaded.key, chat, summary)
        self._index(loaded, step.is_active)
        if step.usage:
            own = ChatRef(loaded.key, chat.id, chat.name, chat.parent)
            database.ledger.add(now, [own, *database.chats.ancestors(chat)], step.usage)
        self._save_host(step.context.host, batch)
        pings = self._save_pings(step)

        batch.needs_sync |= step.streamed < len(records) or bool(pings)
        only_streamed = step.streamed == len(records) > 0 and not (
            changed or step.configured or step.usage
        )
        states = {prompt_id: prompt.state for prompt_id, prompt in changed.items()}
        timers = dict(chat.timers)
        committed = CommittedStep(step, records, states, timers, summary, only_streamed, pings)
        batch.after.extend(partial(listener, committed) for listener in self._pubsub.step_listeners)

    def _save_host(self, host: Host, batch: Batch) -> None:
        self._database.brakes.save_changes(host)
        if host.has_wakes and not batch.before:
            batch.before.append(self._wake_waiting)

    def _save_pings(self, step: Step) -> list[PingRow]:
        if not step.pings:
            return []
        self._config.refresh()
        if self._config.was_ever_valid and not self._config.values.notify_command:
            return []
        rows = [
            PingRow(clock.new_id(), name or step.chat.name, event, text, step.now)
            for event, text, name in step.pings
        ]
        for row in rows:
            self._database.pings.add(row)
        return rows

    def _index(self, loaded: LoadedChat, is_active: bool) -> None:
        chat = loaded.chat
        if loaded.indexed_as != (chat.name, is_active):
            loaded.indexed_as = (chat.name, is_active)
            self._database.chats.save_index(loaded.key, chat.name, is_active)
        if is_active:
            self.active[chat.id] = loaded
        else:
            self.active.pop(chat.id, None)
