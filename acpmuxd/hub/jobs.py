"""Agents and tasks as processes: each is on disk before it is launched or stopped."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from acpmuxd import paths
from acpmuxd.config import Launcher
from acpmuxd.core.chat import Asleep, Chat
from acpmuxd.core.errors import Refusal
from acpmuxd.core.exits import Exit
from acpmuxd.hub.environment import Home
from acpmuxd.hub.writer import Writer
from acpmuxd.process.job import Job, Spec, boot_id
from acpmuxd.process.ssh_agent import SshAgentLinks, link_folder
from acpmuxd.process.supervisor import Supervisor
from acpmuxd.process.unattended import unattended
from acpmuxd.store.database import Database
from acpmuxd.store.jobs import JobRow


@dataclass(slots=True)
class KnownJob:
    job: Job
    chat_id: str | None
    has_pid: asyncio.Event = field(default_factory=asyncio.Event)
    """Also set when the job has ended without one."""
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    pid: int | None = None
    handed_over: asyncio.Future[None] | None = None
    exit: Exit | None = None
    """Known from its end on, which may be well before it is settled."""


class Jobs:
    on_output: Callable[[KnownJob], None]

    def __init__(
        self,
        database: Database,
        writer: Writer,
        home: Home,
        launcher: Launcher,
        shutdown_suspected: Callable[[bool], None],
    ) -> None:
        self.known: dict[str, KnownJob] = {}
        self.settlers: dict[str, Callable[[KnownJob, Exit], None]] = {}
        """By kind of job. Each calls `remove`, or has `settle` called again."""
        self.supervisor = Supervisor(launcher, home.run_by_systemd, self, shutdown_suspected)
        self.ssh_agents = SshAgentLinks(
            link_folder(home.state_dir, paths.from_address(home.socket))
        )
        self._database = database
        self._writer = writer
        self._state_dir = home.state_dir

    def pick_up(self) -> None:
        for row in self._database.jobs.all():
            known = self.known[row.id] = self._know(row)
            load_spec = partial(self._stored_spec, row.id)
            known.handed_over = self.supervisor.supervise(known.job, load_spec, row.stopping)
        self.ssh_agents.pick_up(in_use=bool(self.known))

    def close(self) -> None:
        self.supervisor.close()
        self.ssh_agents.close()

    def launch(
        self,
        job_id: str,
        kind: Literal["task", "agent"],
        chat_id: str | None,
        folder: str,
        description: str,
        spec: Spec,
    ) -> KnownJob:
        """`folder` is within the state folder."""
        row = JobRow(job_id, kind, chat_id, folder, boot_id(), description)
        known = self._know(row)
        wake_socket = paths.from_address(spec.wake_socket)
        env = self.ssh_agents.linked(unattended(spec.env))
        spec = replace(spec, env=env, wake_socket=wake_socket)

        def supervise() -> None:
            known.handed_over = self.supervisor.supervise(known.job, lambda: spec)

        with self._writer.change() as batch:
            self._database.jobs.add(row, spec.to_bytes())
            self.known[job_id] = known
            batch.undo.append(partial(self.known.pop, job_id, None))
            batch.after.append(supervise)
        return known

    def stop(self, job_id: str) -> None:
        with self._writer.change() as batch:
            self._database.jobs.mark_stopping(job_id)
            batch.after.append(partial(self.supervisor.stop, job_id))

    async def stop_even_on_a_full_disk(self, job_id: str) -> None:
        """The job may be what fills it. Its runner records the stop, and needs no room for that."""
        try:
            self.stop(job_id)
            await self._writer.stored()
        except Refusal as refusal:
            if refusal.reason != "storage.full":
                raise
            self.supervisor.stop(job_id)
            message = "it was told to stop, but the disk is too full to record its end"
            raise Refusal("storage.full", message, "Free some space; the rest follows.") from None

    def remove(self, known: KnownJob) -> None:
        with self._writer.change() as batch:
            self._database.jobs.remove(known.job.id)
            del self.known[known.job.id]
            batch.undo.append(partial(self.known.__setitem__, known.job.id, known))
            batch.after += [known.has_pid.set, known.settled.set]

    def agent_of(self, chat: Chat) -> KnownJob | None:
        return None if isinstance(chat.agent, Asleep) else self.known.get(chat.agent.job_id)

    def of_chat(self, chat_id: str) -> list[KnownJob]:
        return [known for known in self.known.values() if known.chat_id == chat_id]

    def owner_of(self, pid: int) -> KnownJob | None:
        """Raises ProcessLookupError if the process cannot be identified."""
        job_id = self.supervisor.owner_of(pid)
        return None if job_id is None else self.known[job_id]

    def started(self, job: Job, pid: int) -> None:
        self.known[job.id].pid = pid
        self.known[job.id].has_pid.set()
        self._writer.persist(partial(self._forget_spec, job.id))

    def _forget_spec(self, job_id: str) -> None:
        """Without it, the command cannot run twice even if someone deletes its folder."""
        with self._writer.change(sync=False):
            self._database.jobs.clear_spec(job_id)

    def output_ready(self, job: Job) -> None:
        self.on_output(self.known[job.id])

    def ended(self, job: Job, exit: Exit) -> None:
        self.known[job.id].exit = exit
        self.settle(job.id)

    def settle(self, job_id: str) -> None:
        self._writer.persist(partial(self._settle, job_id), key=("settle", job_id))

    def _settle(self, job_id: str) -> None:
        if (known := self.known.get(job_id)) and known.exit:
            self.settlers[known.job.kind](known, known.exit)

    def _know(self, row: JobRow) -> KnownJob:
        folder = os.path.join(self._state_dir, row.folder)
        job = Job(row.id, row.kind, folder, row.boot_id, row.description)
        return KnownJob(job, row.chat_id)

    def _stored_spec(self, job_id: str) -> Spec:
        if not (stored := self._database.jobs.spec(job_id)):
            raise ValueError("it had started, but its folder is gone")
        return Spec.from_bytes(stored)
