"""Starts each chat's agent, carries the rules' orders to it, and its words back."""

import asyncio
from dataclasses import replace
from functools import partial

from acpmuxd.agents import dialects
from acpmuxd.config import Config
from acpmuxd.core import lifecycle
from acpmuxd.core.chat import Asleep, Chat, Live, Starting
from acpmuxd.core.errors import Refusal
from acpmuxd.core.events import Failure
from acpmuxd.core.exits import Exit
from acpmuxd.core.step import StartAgent, Step, StopAgent
from acpmuxd.core.text import as_last_seen, one_line
from acpmuxd.hub import environment
from acpmuxd.hub.agent_link import AgentLink
from acpmuxd.hub.chats import Chats
from acpmuxd.hub.jobs import Jobs, KnownJob
from acpmuxd.hub.pacing import Pacer
from acpmuxd.hub.trash import Trash
from acpmuxd.hub.writer import RETRY_SECS, Batch, Writer
from acpmuxd.process.job import Spec
from acpmuxd.process.spools import AgentSpools
from acpmuxd.store.database import Database

TRICKLE_BYTES = 16 * 1024


def _how_it_ended(exit: Exit, stderr: bytes) -> str:
    how = {
        None: f"exited with code {exit.code}",
        "signal": f"was killed by signal {exit.signal}",
        "oom": "ran out of memory",
        "start_failed": f"could not be run: {exit.detail}",
        "runner_died": "was lost when its runner was killed",
        "reboot": "was lost when the host rebooted",
    }.get(exit.reason, "was stopped")
    last_words = one_line(as_last_seen(stderr).rstrip()[-400:], 400)
    return f"{how}: {last_words}" if last_words and exit.reason is None else how


class Agents:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        config: Config,
        chats: Chats,
        jobs: Jobs,
        trash: Trash,
        socket: str,
    ) -> None:
        self._database = database
        self._writer = writer
        self._config = config
        self._chats = chats
        self._jobs = jobs
        self._trash = trash
        self._socket = socket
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

    def link(self, chat: Chat) -> AgentLink | None:
        if not isinstance(chat.agent, Starting | Live):
            return None
        if chat.id not in self._links:
            job_id = chat.agent.job_id
            if (row := self._database.jobs.link(job_id)) is None:
                return None
            secrets = self._database.chats.secrets(self._chats.get(chat.id).key)
            setup = environment.setup_for(self._socket, chat, secrets)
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
        translator, asks = link.translator, chat.asks_every_command
        if translator.setup.asks_every_command != asks:
            translator.setup = replace(translator.setup, asks_every_command=asks)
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

    def _take_last_words(self, step: Step, exit: Exit) -> None:
        stderr = b""
        if link := self.link(step.chat):
            link.feed(step, b"\n")
            stderr = link.spools.stderr_tail()
        lifecycle.agent_exited(step, _how_it_ended(exit, stderr), exit.reason == "reboot")
        step.orders.clear()
        self.forget(step.chat.id)

    def _start(self, step: Step, job_id: str) -> None:
        chat = step.chat
        secrets = self._database.chats.secrets(self._chats.get(chat.id).key)
        self._config.refresh()
        try:
            environment.check_chat_folder(chat.cwd)
            if not self._config.ever_good:
                self._config.require_good()
            harness = self._config.harness(chat.harness)
            environment.check_program(chat.harness, harness, secrets.env, chat.cwd)
            env = environment.of_agent(self._socket, chat, secrets, harness)
        except Refusal as refusal:
            failure = Failure("startup", f"{refusal.message}. {refusal.hint}")
            lifecycle.start_failed(step, failure, refusal.reason)
            return
        setup = environment.setup_for(self._socket, chat, secrets)
        if harness.runs_codex and not chat.asks_every_command and isinstance(chat.agent, Starting):
            chat.agent = replace(chat.agent, lacks_gate=True)
        argv = dialects.agent_argv(harness.kind, harness.argv, setup)
        spec = Spec(argv, chat.cwd, env, self._socket)
        description = f"acpmux agent of {chat.name}"
        known = self._jobs.launch(job_id, "agent", chat.id, f"agents/{job_id}", description, spec)
        translator = dialects.open_translator(harness.kind, setup, None)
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
            return
        link.spools.release(output_offset)
        try:
            link.send_through(input_end)
        except OSError:
            if chat_id not in self._resending:
                self._resending.add(chat_id)
                self._loop.call_later(RETRY_SECS, self._resend, chat_id)

    def _resend(self, chat_id: str) -> None:
        self._resending.remove(chat_id)
        self._writer.flush()
        opened = self._chats.find(chat_id)
        if opened and (link := self.link(opened.chat)):
            self._sync(chat_id, link, link.input_offset + len(link.unsent), link.output_offset)
