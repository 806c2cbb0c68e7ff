"""What a step is given from outside the rules: settings, other chats, and stored facts."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from acpmuxd.config import Config
from acpmuxd.core.access.call_paths import FileSystem
from acpmuxd.core.access.redact import OwnSecrets
from acpmuxd.core.chat import Chat
from acpmuxd.core.limits.host import Host, Limits
from acpmuxd.core.queue.order import Queue
from acpmuxd.core.step import AnyCommand, Step, StepContext
from acpmuxd.core.team.briefing_text import Facts, OpenTask
from acpmuxd.core.view.records import Record
from acpmuxd.hub import clock
from acpmuxd.hub.engine.pubsub import PubSub
from acpmuxd.hub.engine.transactions import Batch
from acpmuxd.store.database import Database

MAX_CHUNKS = 20_000


@dataclass(slots=True)
class LoadedChat:
    key: int
    chat: Chat
    queue: Queue
    indexed_as: tuple[str, bool]
    """The name and `is_active` as the database's index has them."""
    own_secrets: OwnSecrets | None = None


class AgentDriver(Protocol):
    """What a step needs of the agents' processes."""

    def has_exited(self, chat: Chat) -> bool: ...
    def has_detached_processes(self, chat: Chat) -> bool: ...
    def credentials(self, chat: Chat) -> str: ...
    def run_command(self, step: Step, command: AnyCommand) -> None: ...
    def save(self, step: Step, batch: Batch) -> None: ...
    def forget(self, chat_id: str) -> None: ...


class StepContexts:
    def __init__(
        self,
        database: Database,
        config: Config,
        pubsub: PubSub,
        agents: AgentDriver,
        private_paths: tuple[str, ...],
    ) -> None:
        self._database = database
        self._config = config
        self._pubsub = pubsub
        self._agents = agents
        self._files = FileSystem(os.path.realpath, private_paths)

    def build(
        self,
        loaded: LoadedChat,
        now: int,
        host: Host,
        limits: Limits,
        find_chat: Callable[[str], Chat | None],
    ) -> StepContext:
        values, pubsub, database = self._config.values, self._pubsub, self._database
        return StepContext(
            clock.new_id,
            values.auto_digest_at,
            values.idle_agent_secs,
            pubsub.person_is_looking,
            pubsub.sender_waits,
            self._agents.has_detached_processes,
            partial(self._own_secrets, loaded),
            self._files,
            host,
            limits,
            self._agents.credentials,
            find_chat,
            database.chats.descendants,
            partial(self._message_chunks, loaded.key),
            database.chats.ancestors,
            partial(database.ledger.today, now),
            pubsub.person_waits_for_idle,
            self.briefing_facts,
        )

    def briefing_facts(self, chat: Chat) -> Facts:
        database = self._database
        tasks = database.tasks.unfinished_of(chat.id)
        return Facts(
            database.briefs.effective(chat.id),
            database.chats.count_open_in_family(chat),
            database.chats.open_children(chat.id),
            [OpenTask(task.id, task.state, task.description or task.command) for task in tasks],
        )

    def _message_chunks(self, key: int, after: int, through: int) -> tuple[list[Record], bool]:
        return self._database.records.page(key, after, through, MAX_CHUNKS, ["agent_message_chunk"])

    def _own_secrets(self, loaded: LoadedChat) -> OwnSecrets:
        if loaded.own_secrets is None:
            secrets = self._database.chats.secrets(loaded.chat.id)
            pairs = frozenset(
                (pair["name"], pair["value"])
                for server in secrets.mcp_servers
                for pair in (*server.get("env", ()), *server.get("headers", ()))
            )
            loaded.own_secrets = OwnSecrets(secrets.token, pairs)
        return loaded.own_secrets
