"""The jobs that have not finished: agents and tasks, each on disk before it starts or stops."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

from acpmuxd.common import paths
from acpmuxd.common.errors import Refusal
from acpmuxd.config import Launcher
from acpmuxd.core.chat import Asleep, Chat
from acpmuxd.core.exits import Exit
from acpmuxd.hub.engine.admission import Admission
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.places import Home
from acpmuxd.process.job_spec import Job, Spec, boot_id
from acpmuxd.process.non_interactive import non_interactive_env
from acpmuxd.process.ssh_agent import SshAgentLinks, link_folder
from acpmuxd.process.supervisor import Supervisor
from acpmuxd.store.database import Database
from acpmuxd.store.jobs import JobRow

JobKind = Literal["task", "agent"]


@dataclass(slots=True)
class KnownJob:
    job: Job
    chat_id: str | None
    has_pid: asyncio.Event = field(default_factory=asyncio.Event)
    """Also set when the job has ended without a pid."""
    finished: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the job's end is committed."""
    pid: int | None = None
    handed_over: asyncio.Future[None] | None = None
    """Resolves once the launcher has the job."""
    exit: Exit | None = None
    """Known from the process's end on, which may be well before the job has finished."""


class JobOwner(NamedTuple):
    """The callbacks for one kind of job."""

    finish: Callable[[KnownJob, Exit], None]
    """Stores the job's end and calls `remove`, or has `finish` called again."""
    on_output: Callable[[KnownJob], None] = lambda _: None


class JobRegistry:
    def __init__(
        self,
        database: Database,
        transactions: Transactions,
        admission: Admission,
        home: Home,
        launcher: Launcher,
    ) -> None:
        self.known: dict[str, KnownJob] = {}
        shutdown_suspected = partial(admission.set_blocked, "shutdown")
        self.supervisor = Supervisor(launcher, home.run_by_systemd, self, shutdown_suspected)
        self.ssh_agents = SshAgentLinks(
            link_folder(home.state_dir, paths.from_address(home.socket))
        )
        self._owners: dict[JobKind, JobOwner] = {}
        self._database = database
        self._transactions = transactions
        self._state_dir = home.state_dir

    def subscribe(self, kind: JobKind, owner: JobOwner) -> None:
        self._owners[kind] = owner

    def recover(self) -> None:
        """Supervises each job that an earlier hub left."""
        for row in self._database.jobs.all():
            known = self.known[row.id] = self._know(row)
            load_spec = partial(self._stored_spec, row.id)
            known.handed_over = self.supervisor.supervise(known.job, load_spec, row.stopping)
        self.ssh_agents.recover(in_use=bool(self.known))

    def close(self) -> None:
        self.supervisor.close()
        self.ssh_agents.close()

    def launch(
        self,
        job_id: str,
        kind: JobKind,
        chat_id: str | None,
        folder: str,
        description: str,
        spec: Spec,
    ) -> KnownJob:
        """Stores a job, and launches it once that has committed."""
        folder = os.path.relpath(folder, self._state_dir)
        row = JobRow(job_id, kind, chat_id, folder, boot_id(), description)
        known = self._know(row)
        wake_socket = paths.from_address(spec.wake_socket)
        env = self.ssh_agents.with_link(non_interactive_env(spec.env))
        spec = replace(spec, env=env, wake_socket=wake_socket)

        def supervise() -> None:
            known.handed_over = self.supervisor.supervise(known.job, lambda: spec)

        with self._transactions.change() as batch:
            self._database.jobs.add(row, spec.to_bytes())
            self.known[job_id] = known
            batch.undo.append(partial(self.known.pop, job_id, None))
            batch.after.append(supervise)
        return known

    def stop(self, job_id: str) -> None:
        with self._transactions.change() as batch:
            self._database.jobs.mark_stopping(job_id)
            batch.after.append(partial(self.supervisor.stop, job_id))

    async def stop_even_on_a_full_disk(self, job_id: str) -> None:
        """Stops a job, stored or not. It may be what fills the disk; its runner needs no room."""
        try:
            self.stop(job_id)
            await self._transactions.committed()
        except Refusal as refusal:
            if refusal.reason != "storage.full":
                raise
            self.supervisor.stop(job_id)
            message = "it was told to stop, but the disk is too full to record its end"
            raise Refusal("storage.full", message, "Free some space; the rest follows.") from None

    def remove(self, known: KnownJob) -> None:
        with self._transactions.change() as batch:
            self._database.jobs.remove(known.job.id)
            del self.known[known.job.id]
            batch.undo.append(partial(self.known.__setitem__, known.job.id, known))
            batch.after += [known.has_pid.set, known.finished.set]

    def of_kind(self, kind: JobKind) -> list[KnownJob]:
        return [known for known in self.known.values() if known.job.kind == kind]

    def agent_of(self, chat: Chat) -> KnownJob | None:
        return None if isinstance(chat.agent, Asleep) else self.known.get(chat.agent.job_id)

    def of_chat(self, chat_id: str) -> list[KnownJob]:
        return [known for known in self.known.values() if known.chat_id == chat_id]

    def owner_of(self, pid: int) -> KnownJob | None:
        """Returns the job that a process runs under. Raises ProcessLookupError if unknown."""
        job_id = self.supervisor.owner_of(pid)
        return None if job_id is None else self.known[job_id]

    def started(self, job: Job, pid: int) -> None:
        self.known[job.id].pid = pid
        self.known[job.id].has_pid.set()
        self._transactions.retry_until_committed(partial(self._forget_spec, job.id))

    def _forget_spec(self, job_id: str) -> None:
        """Drops the stored command, which then cannot run twice even if its folder is deleted."""
        with self._transactions.change(sync=False):
            self._database.jobs.clear_spec(job_id)

    def output_ready(self, job: Job) -> None:
        self._owners[job.kind].on_output(self.known[job.id])

    def ended(self, job: Job, exit: Exit) -> None:
        self.known[job.id].exit = exit
        self.finish(job.id)

    def finish(self, job_id: str) -> None:
        self._transactions.retry_until_committed(
            partial(self._finish, job_id), key=("finish", job_id)
        )

    def _finish(self, job_id: str) -> None:
        if (known := self.known.get(job_id)) and known.exit:
            self._owners[known.job.kind].finish(known, known.exit)

    def _know(self, row: JobRow) -> KnownJob:
        folder = os.path.join(self._state_dir, row.folder)
        job = Job(row.id, row.kind, folder, row.boot_id, row.description)
        return KnownJob(job, row.chat_id)

    def _stored_spec(self, job_id: str) -> Spec:
        if not (stored := self._database.jobs.spec(job_id)):
            raise ValueError("it had started, but its folder is gone")
        return Spec.from_bytes(stored)
