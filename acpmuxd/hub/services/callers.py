"""Identifying a connection's caller: by what the kernel says of its process, and by token."""

import hmac
from dataclasses import dataclass

from acpmuxd.core.access import authorization
from acpmuxd.core.access.authorization import Caller
from acpmuxd.hub.jobs.job_registry import JobRegistry
from acpmuxd.store.database import Database


@dataclass(repr=False, eq=False)
class CallerService:
    _database: Database
    _jobs: JobRegistry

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
        return Caller("agent", known.chat_id) if known and known.chat_id else Caller("person")

    def by_token(self, caller: Caller, chat_id: str, token: str) -> Caller:
        table = self._database.chats
        real = table.secrets(chat_id).token if table.with_id(chat_id) else ""
        is_valid = bool(real) and hmac.compare_digest(real.encode(), token.encode())
        return authorization.with_token(caller, chat_id, is_valid)

    def note_login(self, caller: Caller, pid: int) -> None:
        """Lets jobs follow the ssh-agent of the person's newest login."""
        if caller.is_person and pid:
            self._jobs.ssh_agents.person_connected(pid)
