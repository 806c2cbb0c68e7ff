"""Identifying a connection's caller: by what the kernel says of its process, and by token."""

import hmac
from dataclasses import dataclass

from acpmuxd.core.access import authorization
from acpmuxd.core.access.authorization import Caller
from acpmuxd.core.limits import loops
from acpmuxd.core.limits.counters import Hops
from acpmuxd.hub import clock
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.jobs.agent_output import AgentOutput
from acpmuxd.hub.jobs.job_registry import JobRegistry
from acpmuxd.store.database import Database


@dataclass(repr=False, eq=False)
class CallerService:
    _database: Database
    _steps: Steps
    _jobs: JobRegistry
    _output: AgentOutput

    def by_process(self, pid: int) -> Caller:
        """Returns the agent whose job the process runs under, or else the person."""
        # A process in a PID namespace that the hub cannot see into has pid 0.
        if not pid:
            return Caller("unproven")
        try:
            known = self._jobs.owner_of(pid)
        except ProcessLookupError:
            return Caller("unproven")
        # Only the person can start a task that belongs to no chat.
        if known is None or known.chat_id is None:
            return Caller("person")
        task_id = known.job.id if known.job.kind == "task" else None
        return Caller("agent", known.chat_id, task_id=task_id)

    def by_token(self, caller: Caller, chat_id: str, token: str) -> Caller:
        table = self._database.chats
        real = table.secrets(chat_id).token if table.with_id(chat_id) else ""
        is_valid = bool(real) and hmac.compare_digest(real.encode(), token.encode())
        return authorization.with_token(caller, chat_id, is_valid)

    def hops(self, caller: Caller) -> Hops:
        """Returns the loop counters of a message or a task that the caller causes now."""
        if caller.chat_id is None:
            return Hops()
        if caller.task_id:
            for task in self._database.tasks.with_id_prefix(caller.task_id):
                return loops.after_task(task.hops, clock.now() - task.started_at)
        # The agent's output may hold work that came before this request.
        self._output.catch_up(caller.chat_id)
        return loops.caused_by(self._steps.get(caller.chat_id).chat)

    def note_login(self, caller: Caller, pid: int) -> None:
        """Lets jobs follow the ssh-agent of the person's newest login."""
        if caller.is_person and pid:
            self._jobs.ssh_agents.person_connected(pid)
