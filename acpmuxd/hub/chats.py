"""Runs the rules on a chat, and stores each step whole."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import orjson

from acpmuxd.config import Config
from acpmuxd.core import admission, reactions, tasks
from acpmuxd.core.call_paths import FileSystem
from acpmuxd.core.chat import Asleep, Chat, Timer, TimerName
from acpmuxd.core.errors import Refusal
from acpmuxd.core.prompts import Prompt, State
from acpmuxd.core.queue import Queue
from acpmuxd.core.scrub import OwnSecrets
from acpmuxd.core.step import Step, Surroundings
from acpmuxd.core.summary import summarise
from acpmuxd.hub import clock
from acpmuxd.hub.writer import Batch, Writer
from acpmuxd.store.database import Database
from acpmuxd.store.pings import PingRow
from acpmuxd.store.records import Record


@dataclass(slots=True)
class OpenChat:
    key: int
    chat: Chat
    queue: Queue
    indexed_as: tuple[str, bool]
    own_secrets: OwnSecrets | None = None

    @property
    def is_live(self) -> bool:
        """Whether it may have something to do or to show with no client asking."""
        chat = self.chat
        has_work = self.queue.live or chat.timers or chat.trouble or chat.asks or chat.alerts
        return bool(has_work or chat.running_tasks) or not isinstance(chat.agent, Asleep)


@dataclass(slots=True)
class Stored:
    """A step that is on disk. Later steps may have changed `step.chat` since."""

    step: Step
    records: list[Record]
    states: dict[str, State]
    timers: dict[TimerName, Timer]
    summary: bytes
    only_streamed: bool
    pings: list[PingRow]


class Watchers(Protocol):
    def person_looks(self, chat_id: str, prompt_ids: Iterable[str] | None) -> bool: ...
    def sender_waits(self, chat_id: str, prompt_id: str) -> bool: ...


class Driver(Protocol):
    def agent_is_gone(self, chat: Chat) -> bool: ...
    def has_detached_processes(self, chat: Chat) -> bool: ...
    def carry_out_orders(self, step: Step) -> None: ...
    def save(self, step: Step, batch: Batch) -> None: ...
    def forget(self, chat_id: str) -> None: ...


def not_found(name: str, hint: str = "List the chats with: acpmuxctl ls") -> Refusal:
    return Refusal("session.not_found", f"there is no chat {name}", hint)


class Chats:
    driver: Driver

    def __init__(
        self,
        database: Database,
        writer: Writer,
        config: Config,
        watchers: Watchers,
        private_paths: tuple[str, ...],
    ) -> None:
        self.open: dict[str, OpenChat] = {}
        self.listeners: list[Callable[[Stored], None]] = []
        self.paused = True
        """No turn or agent starts: the hub is still learning what happened while it was down."""
        self._database = database
        self._writer = writer
        self._config = config
        self._watchers = watchers
        self._files = FileSystem(os.path.realpath, private_paths)

    def find(self, chat_id: str) -> OpenChat | None:
        """Only live chats stay in memory, so the result must not be kept across an `await`."""
        if chat_id in self.open:
            return self.open[chat_id]
        if (row := self._database.chats.load(chat_id)) is None:
            return None
        key, live, chat = row
        opened = OpenChat(key, chat, Queue(self._database.prompts.live(key)), (chat.name, live))
        if live:
            self.open[chat_id] = opened
        return opened

    def get(self, chat_id: str) -> OpenChat:
        if opened := self.find(chat_id):
            return opened
        raise not_found(chat_id)

    def find_prompt(self, chat_id: str, prompt_id: str) -> Prompt | None:
        opened = self.get(chat_id)
        live = opened.queue.live.get(prompt_id)
        return live or self._database.prompts.find(opened.key, prompt_id)

    def draft(self, opened: OpenChat) -> Step:
        """A step that is not stored, for rules that only look."""
        values = self._config.values
        around = Surroundings(
            clock.new_id,
            values.auto_digest_at,
            values.idle_agent_secs,
            self._watchers.person_looks,
            self._watchers.sender_waits,
            self.driver.has_detached_processes,
            partial(self._own_secrets, opened),
            self._files,
        )
        return Step(opened.chat, opened.queue, clock.now(), around)

    def _own_secrets(self, opened: OpenChat) -> OwnSecrets:
        if opened.own_secrets is None:
            secrets = self._database.chats.secrets(opened.key)
            pairs = frozenset(
                (pair["name"], pair["value"])
                for server in secrets.mcp_servers
                for pair in (*server.get("env", ()), *server.get("headers", ()))
            )
            opened.own_secrets = OwnSecrets(secrets.token, pairs)
        return opened.own_secrets

    @contextmanager
    def step(self, chat_id: str) -> Iterator[Step]:
        opened = self.get(chat_id)
        step = self.draft(opened)
        try:
            yield step
        except Refusal:
            raise
        except BaseException:
            self.forget(chat_id)
            raise
        try:
            with self._writer.change(sync=False) as batch:
                batch.undo.append(partial(self.forget, chat_id))
                self._finish(opened, step, batch)
        except Refusal:
            self.forget(chat_id)
            raise
        if step.for_parent and step.chat.parent:
            self._tell_parent(step.chat.parent, step)

    def forget(self, chat_id: str) -> None:
        self.open.pop(chat_id, None)
        self.driver.forget(chat_id)

    def _finish(self, opened: OpenChat, step: Step, batch: Batch) -> None:
        chat, database = step.chat, self._database
        while True:
            if not (self.paused or self.driver.agent_is_gone(chat)):
                reactions.advance(step)
            if not step.orders:
                break
            self.driver.carry_out_orders(step)
        self.driver.save(step, batch)
        now, dumps = step.now, orjson.dumps
        records: list[Record] = [
            (seq, now, direction, kind, turn_id, dumps(msg))
            for seq, direction, kind, turn_id, msg in step.records
        ]
        if records:
            chat.updated_at = now
            database.records.append(opened.key, records)
        if step.touched:
            database.prompts.save(opened.key, step.touched.values())
        summary = dumps(summarise(chat, step.queue))
        database.chats.save(opened.key, chat, summary)
        self._index(opened)

        only_streamed = step.streamed == len(records) > 0 and not (step.touched or step.configured)
        batch.needs_sync |= step.streamed < len(records)
        states = {prompt_id: prompt.state for prompt_id, prompt in step.touched.items()}
        pings = self._store_pings(step)
        stored = Stored(step, records, states, dict(chat.timers), summary, only_streamed, pings)
        batch.needs_sync |= bool(pings)
        batch.after.extend(partial(listener, stored) for listener in self.listeners)

    def _store_pings(self, step: Step) -> list[PingRow]:
        if not step.pings:
            return []
        self._config.refresh()
        if self._config.ever_good and not self._config.values.notify_command:
            return []
        rows = [PingRow(clock.new_id(), step.chat.name, *ping, step.now) for ping in step.pings]
        for row in rows:
            self._database.pings.add(row)
        return rows

    def _index(self, opened: OpenChat) -> None:
        chat, live = opened.chat, opened.is_live
        if opened.indexed_as != (chat.name, live):
            opened.indexed_as = (chat.name, live)
            self._database.chats.index(opened.key, chat.name, live)
        if live:
            self.open[chat.id] = opened
        else:
            self.open.pop(chat.id, None)

    def _tell_parent(self, parent_id: str, child: Step) -> None:
        parent = self.find(parent_id)
        if parent is None or parent.chat.closed:
            return
        with self.step(parent_id) as step:
            for what in child.for_parent:
                ids = f"child-died-{clock.new_id()}", clock.new_id()
                admission.accept(step, tasks.word_of_child(*ids, child.chat.name, what))
