"""Starting and stopping each chat's agent, and sending it the rules' commands."""

import asyncio
from dataclasses import replace
from functools import partial

from acpmuxd import journal
from acpmuxd.agents import dialects
from acpmuxd.common.errors import Refusal
from acpmuxd.config import Config
from acpmuxd.core.agent import lifecycle
from acpmuxd.core.agent.events import Failure
from acpmuxd.core.chat import Asleep, Chat, Live, Starting
from acpmuxd.core.step import AnyCommand, StartAgent, Step, StopAgent
from acpmuxd.hub.engine.transactions import RETRY_SECS, Batch, Transactions
from acpmuxd.hub.jobs import environment
from acpmuxd.hub.jobs.agent_channel import AgentChannel
from acpmuxd.hub.jobs.job_registry import JobRegistry
from acpmuxd.hub.places import Home
from acpmuxd.process.job_spec import Spec
from acpmuxd.process.runner.process_tree import ProcessStat, children
from acpmuxd.process.spools import AgentSpools
from acpmuxd.store.database import Database


class Agents:
    """The `AgentDriver` of a real hub."""

    def __init__(
        self,
        database: Database,
        transactions: Transactions,
        config: Config,
        jobs: JobRegistry,
        home: Home,
    ) -> None:
        self._database = database
        self._transactions = transactions
        self._config = config
        self._jobs = jobs
        self._home = home
        self._channels: dict[str, AgentChannel] = {}
        self._resending: set[str] = set()

    def has_exited(self, chat: Chat) -> bool:
        """True if the agent has exited but its output is not yet read. No turn may start then."""
        known = self._jobs.agent_of(chat)
        return known is not None and known.exit is not None

    def has_detached_processes(self, chat: Chat) -> bool:
        """True if a process that the agent left behind still runs. Its runner has adopted those."""
        known = self._jobs.agent_of(chat)
        try:
            return bool(known and known.pid and len(children(ProcessStat(known.pid).parent)) > 1)
        except OSError:
            return True  # Sleep cannot be undone, so a doubt puts it off.

    def credentials(self, chat: Chat) -> str:
        return environment.credentials(self._database.chats.secrets(chat.id).env)

    def channel(self, chat: Chat) -> AgentChannel | None:
        """Returns the channel of a starting or live agent, with its translator's setup current."""
        if not isinstance(chat.agent, Starting | Live):
            return None
        channel = self._channels.get(chat.id) or self._load_channel(chat, chat.agent.job_id)
        if channel is None:
            return None
        setup, denies_all = channel.translator.setup, chat.policy == "deny-all"
        must_ask, asks = chat.must_ask, chat.asks_every_command
        known = (setup.must_ask, setup.asks_every_command, setup.denies_all)
        if known != (must_ask, asks, denies_all):
            channel.translator.setup = replace(
                setup, must_ask=must_ask, asks_every_command=asks, denies_all=denies_all
            )
        return channel

    def _load_channel(self, chat: Chat, job_id: str) -> AgentChannel | None:
        if (row := self._database.jobs.channel(job_id)) is None:
            return None
        setup = environment.setup_for(self._home, chat, self._database.chats.secrets(chat.id))
        channel = self._channels[chat.id] = AgentChannel(
            job_id,
            row.dialect,
            dialects.open_translator(row.dialect, setup, row.translator),
            AgentSpools(self._jobs.known[job_id].job.folder),
            row.output_offset,
            row.input_offset,
            bytearray(row.input),
        )
        return channel

    def forget(self, chat_id: str) -> None:
        """Drops the chat's channel from memory."""
        if channel := self._channels.pop(chat_id, None):
            channel.spools.close()

    def run_command(self, step: Step, command: AnyCommand) -> None:
        if isinstance(command, StartAgent):
            self._start(step, command.job_id)
        elif isinstance(command, StopAgent):
            self._stop(step, command.job_id)
        elif channel := self.channel(step.chat):
            channel.translator.run_command(command)
            channel.drain_translator(step)

    def save(self, step: Step, batch: Batch) -> None:
        """Stores the channel with the step. The agent gets its new input after the commit."""
        if channel := self.channel(step.chat):
            self._database.jobs.save_channel(channel.job_id, channel.row())
            ends = channel.input_end, channel.output_offset
            batch.after.append(partial(self._write_input, step.chat.id, channel, *ends))

    def keep_contexts(self) -> None:
        for ref in self._database.chats.not_closed():
            if row := self._database.chats.load(ref.id):
                self.keep_context(row.chat)

    def keep_context(self, chat: Chat) -> None:
        """Lets the harness protect the chat's context from the agent's own clean-up."""
        harness = self._config.harnesses.get(chat.harness)
        if harness is None or chat.context_id is None or chat.is_finished_run:
            return
        secrets = self._database.chats.secrets(chat.id)
        env = environment.of_agent(self._home.socket, chat, secrets, harness)
        try:
            dialects.keep_context(harness, environment.setup_for(self._home, chat, secrets), env)
        except OSError as error:
            message = f"{chat.name}: the context has no spare copy: {error.strerror}"
            journal.event("agent", message, warning=True, session_name=chat.name)

    def _start(self, step: Step, job_id: str) -> None:
        chat = step.chat
        if not isinstance(chat.agent, Starting):
            return  # It was stopped in the same step.
        secrets = self._database.chats.secrets(chat.id)
        self._config.refresh()
        try:
            environment.check_chat_folder(chat.cwd)
            if not self._config.was_ever_valid:
                self._config.require_valid()
            harness = self._config.harness(chat.harness)
            chat.asking_mode = harness.asking_mode
            setup = environment.setup_for(self._home, chat, secrets)
            environment.check_program(chat.harness, harness, secrets.env, chat.cwd)
            env = environment.of_agent(self._home.socket, chat, secrets, harness)
            launch = dialects.launch(harness, setup, env)
        except Refusal as refusal:
            failure = Failure("startup", f"{refusal.message}. {refusal.hint}")
            lifecycle.start_failed(step, failure, refusal.reason)
            return
        lifecycle.agent_launched(step, launch.lacks_gate, launch.left_out)
        spec = Spec(launch.argv, chat.cwd, launch.env, self._home.socket, umask=secrets.umask)
        folder, description = self._home.agent_folder(job_id), f"acpmux agent of {chat.name}"
        self._jobs.launch(job_id, "agent", chat.id, folder, description, spec)
        translator = dialects.open_translator(harness.kind, setup, launch.first_state)
        channel = AgentChannel(job_id, harness.kind, translator, AgentSpools(folder))
        self._channels[chat.id] = channel
        translator.begin()
        channel.drain_translator(step)

    def _stop(self, step: Step, job_id: str) -> None:
        self.forget(step.chat.id)
        if job_id in self._jobs.known:
            self._jobs.stop(job_id)
        else:
            step.chat.agent = Asleep()

    def _write_input(
        self, chat_id: str, channel: AgentChannel, input_end: int, output_offset: int
    ) -> None:
        """Gives the agent its committed input, and frees the output that has been stored."""
        if self._channels.get(chat_id) is not channel:
            # A later step failed or stopped the agent. This one's input is in the database.
            self._resend_after(0, chat_id)
            return
        channel.spools.release(output_offset)
        try:
            channel.send_through(input_end)
        except OSError:
            self._resend_after(RETRY_SECS, chat_id)

    def _resend_after(self, seconds: float, chat_id: str) -> None:
        if chat_id not in self._resending:
            self._resending.add(chat_id)
            asyncio.get_running_loop().call_later(seconds, self._resend, chat_id)

    def _resend(self, chat_id: str) -> None:
        self._resending.remove(chat_id)
        self._transactions.flush()
        row = self._database.chats.load(chat_id)
        if row and (channel := self.channel(row.chat)):
            self._write_input(chat_id, channel, channel.input_end, channel.output_offset)
