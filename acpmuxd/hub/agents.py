"""Starts each chat's agent, carries the rules' orders to it, and its words back."""

import asyncio
from dataclasses import replace
from functools import partial

from acpmuxd import journal
from acpmuxd.agents import dialects
from acpmuxd.config import Config
from acpmuxd.core import lifecycle
from acpmuxd.core.chat import Asleep, Chat, Live, Starting
from acpmuxd.core.errors import Refusal
from acpmuxd.core.events import Failure
from acpmuxd.core.exits import Exit, describe_agent_exit
from acpmuxd.core.step import StartAgent, Step, StopAgent
from acpmuxd.hub import environment
from acpmuxd.hub.agent_link import AgentLink
from acpmuxd.hub.chats import Chats
from acpmuxd.hub.jobs import Jobs, KnownJob
from acpmuxd.hub.pacing import Pacer
from acpmuxd.hub.trash import Trash
from acpmuxd.hub.writer import RETRY_SECS, Batch, Writer
from acpmuxd.process.job import Spec
from acpmuxd.process.runner.family import Lineage, children
from acpmuxd.process.spools import AgentSpools
from acpmuxd.store.database import Database

TRICKLE_BYTES = 16 * 1024


class Agents:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        config: Config,
        chats: Chats,
        jobs: Jobs,
        trash: Trash,
        home: environment.Home,
    ) -> None:
        self._database = database
        self._writer = writer
        self._config = config
        self._chats = chats
        self._jobs = jobs
        self._trash = trash
        self._home = home
        self._links: dict[str, AgentLink] = {}
        self._resending: set[str] = set()
        self._loop = asyncio.get_running_loop()
        self._pacer = Pacer(
            lambda id: writer.persist(partial(self._read, id), key=("read", id)),
            jobs.supervisor.listen_to_output,
        )

    def agent_is_gone(self, chat: Chat) -> bool:
        """The rules hear of it only after its last words, and must not hand it a prompt before."""
        known = self._jobs.agent_of(chat)
        return known is not None and known.exit is not None

    def has_detached_processes(self, chat: Chat) -> bool:
        """The runner adopts every orphan, so those are the agent's only siblings."""
        known = self._jobs.agent_of(chat)
        try:
            return bool(known and known.pid and len(children(Lineage(known.pid).parent)) > 1)
        except OSError:
            return True  # Sleep cannot be undone, so a doubt puts it off.

    def link(self, chat: Chat) -> AgentLink | None:
        if not isinstance(chat.agent, Starting | Live):
            return None
        if chat.id not in self._links:
            job_id = chat.agent.job_id
            if (row := self._database.jobs.link(job_id)) is None:
                return None
            secrets = self._database.chats.secrets(self._chats.get(chat.id).key)
            setup = environment.setup_for(self._home, chat, secrets)
            self._links[chat.id] = AgentLink(
                job_id,
                row.dialect,
                dialects.open_translator(row.dialect, setup, row.translator),
                AgentSpools(self._jobs.known[job_id].job.folder),
                row.output_offset,
                row.input_offset,
                bytearray(row.input),
            )
        link = self._links[chat.id]
        setup, denies_all = link.translator.setup, chat.policy == "deny-all"
        must_ask, asks = chat.must_ask, chat.asks_every_command
        known = (setup.must_ask, setup.asks_every_command, setup.denies_all)
        if known != (must_ask, asks, denies_all):
            link.translator.setup = replace(
                setup, must_ask=must_ask, asks_every_command=asks, denies_all=denies_all
            )
        return link

    def forget(self, chat_id: str) -> None:
        if link := self._links.pop(chat_id, None):
            link.spools.close()

    def carry_out_orders(self, step: Step) -> None:
        while step.orders:
            order = step.orders.pop(0)
            if isinstance(order, StartAgent):
                self._start(step, order.job_id)
            elif isinstance(order, StopAgent):
                self._stop(step, order.job_id)
            elif link := self.link(step.chat):
                link.translator.carry_out(order)
                link.pass_on(step)

    def save(self, step: Step, batch: Batch) -> None:
        if link := self.link(step.chat):
            self._database.jobs.save_link(link.job_id, link.row())
            input_end = link.input_offset + len(link.unsent)
            batch.after.append(
                partial(self._sync, step.chat.id, link, input_end, link.output_offset)
            )

    def on_output(self, known: KnownJob) -> None:
        self._pacer.wake(known.job.id)

    def settle(self, known: KnownJob, exit: Exit) -> None:
        assert known.chat_id is not None
        if self._read(known.job.id):
            self._loop.call_soon(self._jobs.settle, known.job.id)
            return
        self._pacer.forget(known.job.id)
        with self._writer.change():
            if self._chats.find(known.chat_id):
                with self._chats.step(known.chat_id) as step:
                    self._take_last_words(step, exit)
            self._jobs.remove(known)
            self._trash.add(known.job.folder)
        self._keep_context(known.chat_id)

    def keep_contexts(self) -> None:
        for ref in self._database.chats.not_closed():
            self._keep_context(ref.id)

    def _keep_context(self, chat_id: str) -> None:
        opened = self._chats.find(chat_id)
        if opened is None or opened.chat.context_id is None or opened.chat.is_finished_run:
            return
        chat, secrets = opened.chat, self._database.chats.secrets(opened.key)
        if harness := self._config.harnesses.get(chat.harness):
            env = environment.of_agent(self._home.socket, chat, secrets, harness)
            try:
                dialects.keep_context(
                    harness, environment.setup_for(self._home, chat, secrets), env
                )
            except OSError as error:
                message = f"{chat.name}: the context has no spare copy: {error.strerror}"
                journal.event("agent", message, warning=True, session_name=chat.name)

    def _take_last_words(self, step: Step, exit: Exit) -> None:
        stderr = b""
        if link := self.link(step.chat):
            link.feed(step, b"\n")
            stderr = link.spools.stderr_tail()
        lifecycle.agent_exited(step, describe_agent_exit(exit, stderr), exit.by_shutdown)
        step.orders.clear()
        self.forget(step.chat.id)

    def _start(self, step: Step, job_id: str) -> None:
        chat = step.chat
        if not isinstance(chat.agent, Starting):
            return  # It was stopped in the same step.
        secrets = self._database.chats.secrets(self._chats.get(chat.id).key)
        self._config.refresh()
        try:
            environment.check_chat_folder(chat.cwd)
            if not self._config.ever_good:
                self._config.require_good()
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
        description = f"acpmux agent of {chat.name}"
        known = self._jobs.launch(job_id, "agent", chat.id, f"agents/{job_id}", description, spec)
        translator = dialects.open_translator(harness.kind, setup, launch.first_state)
        link = AgentLink(job_id, harness.kind, translator, AgentSpools(known.job.folder))
        self._links[chat.id] = link
        translator.begin()
        link.pass_on(step)

    def _stop(self, step: Step, job_id: str) -> None:
        self.forget(step.chat.id)
        if job_id in self._jobs.known:
            self._jobs.stop(job_id)
        else:
            step.chat.agent = Asleep()

    def _read(self, job_id: str) -> bool:
        """One step's worth of output. Returns whether there is more."""
        known = self._jobs.known.get(job_id)
        opened = self._chats.find(known.chat_id) if known and known.chat_id else None
        link = self.link(opened.chat) if opened else None
        data, more = link.read() if link else (b"", False)
        if opened and link and data:
            with self._chats.step(opened.chat.id) as step:
                link.feed(step, data)
            trickle = step.streamed == len(step.records) and len(data) < TRICKLE_BYTES
            self._pacer.was_read(job_id, trickle and not more, more)
        return more

    def _sync(self, chat_id: str, link: AgentLink, input_end: int, output_offset: int) -> None:
        if self._links.get(chat_id) is not link:
            # A later step failed or stopped the agent. This one's input is in the database.
            self._resend_after(0, chat_id)
            return
        link.spools.release(output_offset)
        try:
            link.send_through(input_end)
        except OSError:
            self._resend_after(RETRY_SECS, chat_id)

    def _resend_after(self, seconds: float, chat_id: str) -> None:
        if chat_id not in self._resending:
            self._resending.add(chat_id)
            self._loop.call_later(seconds, self._resend, chat_id)

    def _resend(self, chat_id: str) -> None:
        self._resending.remove(chat_id)
        self._writer.flush()
        opened = self._chats.find(chat_id)
        if opened and (link := self.link(opened.chat)):
            self._sync(chat_id, link, link.input_offset + len(link.unsent), link.output_offset)
